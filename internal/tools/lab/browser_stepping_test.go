package lab

import (
	"fmt"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testutil/browsertest"
)

func sentences(b tab) {
	b.open("")
	for range 7 {
		b.Click("#next")
	}
	b.Click("#back")
	b.WaitText("#lesson", "Request 6 of 14, at 1.02 s")
	b.WaitText("#reason-fixed", "Admitted The counter for the window from 1 s to 2 s is now 1 of 5.")
	b.WaitText("#reason-sliding", "Refused The last 1 s already holds 5 of 5 hits; the oldest expires in 0.78 s.")
	b.WaitText("#reason-token-bucket", "leaves 0.1 of 5")
	b.CheckLooks("lab-step")
}

func expiredHits(b tab) {
	b.open("?rate=5/s&at=0,0.2,0.4,0.6,0.8,1,1.1&step=6")
	b.WaitText("#reason-sliding", "holds 5 of 5")
	b.WaitText("#reason-fixed", "is now 1 of 5")
	b.WaitText(".legend", "No longer counted")
	const solid = `[...document.querySelectorAll("#plot-%s .admitted")].map(getComputedStyle)
		.map(s => +(s.opacity == 1 && s.fill == getComputedStyle(document.querySelector(".legend .admitted")).fill)).join("")`
	for algorithm, want := range map[string]string{"sliding": "011111", "fixed": "0000010", "token-bucket": "1111110"} {
		b.want(fmt.Sprintf(solid, algorithm), want)
	}
	b.CheckLooks("lab-expired")
}

func longWindows(b tab) {
	b.open("?rate=2/day&at=0,5400,72000&step=3")
	b.WaitText("#lesson", "Request 3 of 3, at 20 h")
	b.WaitText("#reason-sliding", "The last 1 d already holds 2 of 2 hits; the oldest expires in 4 h.")
	b.WaitText("#totals-sliding", "Most in any 1 d\n2")
	b.WaitText("#plot-sliding .peak", "2 within 1 h 30 min")
	b.CheckLooks("lab-day")
}

// stepToTheEnd presses one spot, near the left edge of Step through, until the steps are over.
func stepToTheEnd(b tab, press func(x, y float64) chromedp.Action[chromedp.Void], eachStep func()) {
	b.t.Helper()
	button := b.boxOf("#next")
	for step := 1; step <= 15; step++ {
		b.do("pressing Next", press(button.X+8, button.Y+button.Height/2))
		if step <= 14 {
			b.WaitText("#lesson", fmt.Sprintf("Request %d of 14", step))
			eachStep()
		}
		if now := b.boxOf("#next"); now != button {
			b.t.Fatalf("at step %d the button has moved from %v to %v", step, button, now)
		}
	}
	b.WaitText("#next", "Step through")
}

func repeatedNext(b tab) {
	b.open("")
	stepToTheEnd(b, func(x, y float64) chromedp.Action[chromedp.Void] { return chromedp.MouseClickXY(x, y) }, func() {})
}

func steppingOnAPhone(b tab) {
	b.usePhone()
	b.open("")
	onScreen := func() {
		for _, selector := range []string{"#next", "#summary-fixed", "#summary-sliding", "#summary-token-bucket"} {
			if at := b.boxOf(selector); at.Height == 0 || at.Y < 0 || at.Y+at.Height > 667 {
				b.t.Fatalf("%s is off the screen, at %v", selector, at)
			}
		}
	}
	browsertest.Eval[chromedp.Void](b.Browser, "next.scrollIntoView({block: 'center'})")
	stepToTheEnd(b, chromedp.TapXY, onScreen)

	b.open("?rate=1/s&at=0,0.5&step=2")
	b.WaitText("#summary-sliding", "Sliding window Refused The last 1 s already holds 1 of 1")
	browsertest.Eval[chromedp.Void](b.Browser, "document.querySelector('#lane-token-bucket').scrollIntoView({block: 'end'})")
	onScreen()
}
