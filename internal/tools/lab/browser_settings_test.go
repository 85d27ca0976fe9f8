package lab

import (
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/internal/testutil/browsertest"
)

func presetsAndSettings(b tab) {
	b.open("")
	b.wantLane("fixed", 14, 0, 10)
	b.wantLane("sliding", 9, 5, 5)
	b.wantLane("token-bucket", 10, 4, 6)
	b.WaitText("#plot-fixed .peak", "10 within 0.38 s")
	b.WaitText("#lesson", "10 requests pass within 0.4 s")
	if edges := b.Count("#plot-fixed .edge"); edges != 4 {
		b.t.Errorf("%d window edges in 3 s, want 4", edges)
	}
	b.CheckLooks("lab")

	b.Click("[value=refill]")
	b.wantLane("token-bucket", 19, 5, 8)
	b.Click("[value=burst]")
	b.wantLane("token-bucket", 5, 5, 5)
	b.CheckLooks("lab-burst")
	b.Type("#rate", "2 per second")
	b.Type("#burst", "8")
	b.wantLane("token-bucket", 8, 2, 8)
	b.wantLane("sliding", 2, 8, 2)
	b.WaitText("#policy", "rate: 2/s\n    algorithm: token-bucket\n    burst: 8")
	b.Click("[value=fixed]")
	b.WaitText("#command", "--limit 2/s --algorithm fixed")
	b.WaitText("#enforce", "Enforce the fixed window")
}

func typedNumbers(b tab) {
	b.open("?rate=5/s&algorithm=token-bucket")
	b.Type("#burst", "1,000")
	b.Type("#at", "0.8 s, 90 ms 2")
	b.wantLane("token-bucket", 3, 0, 2)
	b.WaitText("#policy", "burst: 1000")
	b.WaitText("#plot-sliding .peak", "2 within 0.71 s")

	b.open("logins")
	b.Type("#addresses", "1,5")
	b.WaitText("#mistake", `Addresses "1,5": use a whole number`)
	b.Type("#addresses", "10,000")
	b.WaitText(".chip[aria-pressed=true]", "10,000")
}

func timelineField(b tab) {
	wantField := func(value, axisEnd string) {
		b.t.Helper()
		b.settle()
		b.want("document.querySelector('#length').value", value)
		b.want("document.querySelector('#length').placeholder", axisEnd)
		b.want("[...track.querySelectorAll('text')].at(-1).textContent", axisEnd)
	}
	b.open("?rate=1/s&at=9&length=2")
	wantField("", "10 s")
	b.Type("#length", "13.7 s")
	wantField("13.7 s", "13.7 s")
	b.Type("#at", "9,20")
	wantField("", "21 s")

	b.Type("#length", "5")
	wantField("5", "21 s")
	b.WaitText("#lesson", "too short, so the axis runs to 21 s")
	b.do("leaving the field", chromedp.KeyEvent(kb.Tab))
	wantField("", "21 s")
}

func switchingViews(b tab) {
	b.open("")
	b.Type("#rate", "1/s")
	b.Type("#at", "0.1,0.2,7")
	b.settle()
	b.Click("#next")
	b.Click("#views a[href=logins]")
	b.Type("#addresses", "7")
	b.WaitText("#per_address", "50,400")
	b.Click("#views a[href='./']")
	b.wantLane("sliding", 2, 1, 1)
	b.WaitText("#lesson", "Request 1 of 3, at 0.1 s")

	b.Type("#at", "3,4,")
	b.Click("#views a[href=logins]")
	b.WaitText("#per_address", "50,400")
	browsertest.Eval[chromedp.Void](b.Browser, "void setTimeout(() => history.back())")
	b.wantLane("sliding", 2, 0, 1)
	b.want("at.value", "3,4,")
}
