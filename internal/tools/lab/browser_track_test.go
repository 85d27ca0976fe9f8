package lab

import (
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/internal/testutil/browsertest"
)

// twoRequests has a timeline of 2 s.
const twoRequests = "?rate=1/s&at=0.503,1.2&algorithm=fixed"

// onTrack returns the place of a time on the track of twoRequests.
func (b tab) onTrack(at float64) (x, y float64) {
	track := b.boxOf("#track")
	return track.X + track.Width*at/2, track.Y + 16
}

func (b tab) drag(fromX, fromY, toX, toY float64) {
	b.t.Helper()
	b.do("dragging",
		chromedp.MouseEvent(chromedp.MousePressed, fromX, fromY, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(chromedp.MouseMoved, toX, toY, chromedp.ButtonType(input.MouseButtonLeft)),
		chromedp.MouseEvent(chromedp.MouseReleased, toX, toY, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

func mouseEditing(b tab) {
	b.open(twoRequests)
	fromX, y := b.onTrack(0.503)
	toX, _ := b.onTrack(1.7)
	b.drag(fromX, y, toX, y)
	b.want("at.value", "1.2,1.7")
	b.wantLane("fixed", 1, 1, 1)
	b.do("adding a request", chromedp.MouseClickXY(b.onTrack(0.2)))
	b.want("at.value", "0.2,1.2,1.7")
	b.wantLane("sliding", 2, 1, 1)
	b.Click("#remove")
	b.want("at.value", "1.2,1.7")
}

func strayClicks(b tab) {
	b.open(twoRequests)
	x, y := b.onTrack(0.9)
	lesson := b.boxOf("#lesson")
	b.drag(lesson.X+2, lesson.Y+lesson.Height/2, x, y)
	b.want("getSelection().isCollapsed", "false")
	b.drag(x, y, x+60, y)
	b.want("at.value", "0.503,1.2")

	dotX, _ := b.onTrack(0.503)
	b.drag(dotX, y, dotX+2, y+1)
	b.WaitText("#lesson", "Request 1 of 2")
	b.want("at.value", "0.503,1.2")

	// This is out of reach of the dot that the first click adds.
	b.do("double-clicking", chromedp.MouseClickXY(x, y+14), chromedp.MouseClickXY(x, y+14, chromedp.ClickCount(2)))
	b.want("at.value", "0.503,0.9,1.2")
}

func touchEditing(b tab) {
	b.usePhone()
	b.open(twoRequests)
	browsertest.Eval[chromedp.Void](b.Browser, "track.scrollIntoView({block: 'center'})")
	b.do("tapping the row", chromedp.TapXY(b.onTrack(1.8)))
	b.WaitText("#lesson", "Request 3 of 3, at 1.8 s")
	b.do("tapping a request", chromedp.TapXY(b.onTrack(0.55)))
	b.WaitText("#lesson", "Request 1 of 3, at 0.503 s")
}

func keyboardEditing(b tab) {
	b.open("?rate=1/s&at=0.2,0.5,1.2")
	for _, c := range []struct{ keys, want string }{
		{kb.ArrowRight + kb.ArrowRight, "Request 2 of 3, at 0.5 s"},
		{kb.End + kb.ArrowRight, "Request 3 of 3, at 1.2 s"},
		{kb.Escape, "None chosen"},
		{kb.End + kb.ArrowLeft, "Request 2 of 3, at 0.5 s"},
		{kb.Home + kb.ArrowLeft, "Request 1 of 3, at 0.2 s"},
	} {
		b.Type("#track", c.keys)
		b.want("track.ariaValueText", c.want)
	}
	b.want("at.value", "0.2,0.5,1.2")
	b.want("document.querySelector('#key-hint').checkVisibility()", "true")
	b.Type("#track", kb.Enter)
	b.do("moving a request", chromedp.KeyEvent(kb.ArrowRight, chromedp.KeyModifiers(chromedp.ModifierShift)))
	b.Type("#track", kb.ArrowRight+kb.Delete)
	b.want("at.value", "0.2,0.21,1.2")
	b.wantLane("sliding", 2, 1, 1)
}

func clicksOnOldResults(b tab) {
	b.open(twoRequests)
	click := func() { b.do("clicking the row", chromedp.MouseClickXY(b.onTrack(0.9))) }
	b.Type("#rate", "fast")
	b.settle()
	b.WaitText("#mistake", `"fast"`)
	click()
	b.want("at.value", "0.503,1.2")
	b.CheckLooks("lab-mistake")

	b.Type("#rate", "1/s")
	b.Type("#at", "0.1, 1.5, x")
	b.WaitText("#mistake", `"x"`)
	click()
	b.want("at.value", "0.1, 1.5, x")

	// A list whose answer has yet to come is as safe.
	b.open(twoRequests)
	resume := b.hang()
	b.Type("#at", "0.1, 1.5")
	click()
	resume()
	b.wantLane("sliding", 2, 0, 1)
	b.want("at.value", "0.1, 1.5")
}
