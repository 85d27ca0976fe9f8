package lab

import (
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testutil/browsertest"
)

// catchClipboard has the page put what it copies in the variable clipped.
func (b tab) catchClipboard() {
	browsertest.Eval[chromedp.Void](b.Browser, "window.clipped = ''; void (navigator.clipboard.writeText = async text => { clipped = text })")
}

func copying(b tab) {
	b.open(twoRequests + "&step=2")
	b.catchClipboard()
	b.Click("#copy-policy")
	b.WaitText("#copied", "Policy copied")
	b.want("clipped", "limits:\n  - name: per-address\n    key: ip\n    rate: 1/s\n    algorithm: fixed\n")
	b.Click("#copy-command")
	b.WaitText("#copied", "Command copied")
	b.want("clipped", "weir serve --upstream http://127.0.0.1:3000 --limit 1/s --algorithm fixed")
	b.Click("#copy-link")
	b.WaitText("#copied", "Link copied")
	b.Visit(browsertest.Eval[string](b.Browser, "sessionStorage.clear(), clipped"))
	b.WaitText("#lesson", "Request 2 of 2, at 1.2 s")
	b.WaitText("#policy", "algorithm: fixed")
}

func copyingWhileHung(b tab) {
	b.open(twoRequests)
	b.catchClipboard()
	resume := b.hang()
	b.Type("#rate", "77/min")
	b.Click("#copy-policy")
	b.WaitText("#copied", "Nothing is copied")
	b.want("clipped", "")
	resume()
	b.WaitText("#copied", "Policy copied")
	b.want("clipped.includes('rate: 77/min')", "true")

	b.hang()
	browsertest.Eval[chromedp.Void](b.Browser, "{ const timeout = AbortSignal.timeout; void (AbortSignal.timeout = () => timeout.call(AbortSignal, 50)) }")
	b.Type("#rate", "88/min")
	b.WaitText("#mistake", "The lab does not answer")
	b.want("enforcing.checkVisibility()", "false")
}

func linkText(b tab) {
	b.Visit(b.url + "?rate=<img src=x onerror=alert(1)>&algorithm=<b>&step=x&__proto__=1")
	b.WaitText("#mistake", `Rate "<img src=x onerror=alert(1)>": write a count and a time, such as 5/s`)
	if browsertest.Eval[bool](b.Browser, "enforcing.checkVisibility() || results.checkVisibility()") {
		b.t.Error("settings with a mistake have results, or a policy to copy")
	}
	b.Type("#rate", "5/s")
	b.wantLane("sliding", 0, 0, 0)
	if b.Count("main img, main b, #mistake:not([hidden])") > 0 {
		b.t.Error("the link's text became elements, or its mistake is still shown")
	}
}
