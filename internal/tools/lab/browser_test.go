package lab

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/internal/testutil/browsertest"
)

// tab is the lab in a browser, mounted under a prefix as the demo mounts it.
type tab struct {
	*browsertest.Browser
	t   *testing.T
	url string
}

func openLab(t *testing.T) tab {
	site := httptest.NewServer(http.StripPrefix("/lab", Handler()))
	t.Cleanup(site.Close)
	return tab{browsertest.Open(t), t, site.URL + "/lab/"}
}

// wantLane waits for a lane's totals, and then counts its marks.
func (b tab) wantLane(algorithm string, admitted, refused, peak int) {
	b.t.Helper()
	b.WaitText("#results[aria-busy=false] #totals-"+algorithm, fmt.Sprintf("Admitted\n%d\nRefused\n%d\nMost in any 1 s\n%d", admitted, refused, peak))
	plot := "#plot-" + algorithm
	if circles, crosses := b.Count(plot+" circle.admitted"), b.Count(plot+" path.refused"); circles != admitted || crosses != refused {
		b.t.Errorf("%s has %d circles and %d crosses, want %d and %d", plot, circles, crosses, admitted, refused)
	}
}

// onTrack returns the place of a time on a track of the given length.
func (b tab) onTrack(at, length float64) (x, y float64) {
	box := browsertest.Eval[struct{ X, Y, Width float64 }](b.Browser,
		"(({x, y, width}) => ({X: x, Y: y, Width: width}))(track.getBoundingClientRect())")
	return box.X + box.Width*at/length, box.Y + 16
}

func (b tab) wantTimes(want string) {
	b.t.Helper()
	if got := browsertest.Eval[string](b.Browser, "at.value"); got != want {
		b.t.Errorf("the requests are at %s, want %s", got, want)
	}
}

func TestPresetsSettingsAndStepping(t *testing.T) {
	b := openLab(t)
	b.Visit(b.url)
	b.wantLane("fixed", 14, 0, 10)
	b.wantLane("sliding", 9, 5, 5)
	b.wantLane("token-bucket", 10, 4, 6)
	b.WaitText("#plot-fixed .peak", "10 within 0.38 s")
	b.WaitText("#lesson", "10 requests pass within 0.4 s")
	if edges := b.Count("#plot-fixed .edge"); edges != 4 {
		t.Errorf("%d window edges in 3 s, want 4", edges)
	}
	b.CheckLooks("lab")

	for range 7 {
		b.Click("#next")
	}
	b.Click("#back")
	b.WaitText("#lesson", "Request 6 of 14, at 1.02 s")
	b.WaitText("#reason-fixed", "Admitted The counter for the window from 1 s to 2 s is now 1 of 5.")
	b.WaitText("#reason-sliding", "Refused The last 1 s already holds 5 of 5 hits; the oldest expires in 0.78 s.")
	b.WaitText("#reason-token-bucket", "leaves 0.1 of 5")
	b.CheckLooks("lab-step")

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
	b.Type("#rate", "9/day")
	b.WaitText("#totals-sliding", "Most in any 1 d\n9")
}

func TestEditingAndSharing(t *testing.T) {
	b := openLab(t)
	b.Visit(b.url + "?rate=1/s&at=0.5,1.2&algorithm=fixed")
	b.wantLane("sliding", 1, 1, 1)

	fromX, y := b.onTrack(0.5, 2)
	toX, _ := b.onTrack(1.7, 2)
	browsertest.Run(b.Browser, "dragging one request past another", chromedp.DragAndDropXY(fromX, y, toX, y))
	b.wantTimes("1.2,1.7")
	b.wantLane("fixed", 1, 1, 1)
	browsertest.Run(b.Browser, "adding a request", chromedp.MouseClickXY(b.onTrack(0.2, 2)))
	b.wantTimes("0.2,1.2,1.7")
	b.wantLane("sliding", 2, 1, 1)
	b.Type("#track", kb.ArrowRight+kb.Enter+kb.ArrowRight+kb.Enter+kb.Delete)
	b.wantTimes("0.21,0.22,1.2,1.7")
	b.wantLane("sliding", 2, 2, 1)

	browsertest.Eval[chromedp.Void](b.Browser, "navigator.clipboard.writeText = async text => { window.clipped = text }")
	b.Click("#copy-policy")
	b.WaitText("#copied", "Policy copied")
	if policy := browsertest.Eval[string](b.Browser, "clipped"); !strings.HasSuffix(policy, "    rate: 1/s\n    algorithm: fixed\n") {
		t.Errorf("copied %q", policy)
	}
	b.Click("#copy-link")
	b.WaitText("#copied", "Link copied")
	b.Visit(browsertest.Eval[string](b.Browser, "clipped"))
	b.WaitText("#lesson", "Request 3 of 4, at 1.2 s")
	b.WaitText("#policy", "algorithm: fixed")
	b.Click("#remove")
	b.wantTimes("0.21,0.22,1.7")

	// A link's text stays text.
	b.Visit(b.url + "?rate=<img src=x onerror=alert(1)>&algorithm=<b>&step=x&__proto__=1")
	b.WaitText("#mistake", `Rate "<img src=x onerror=alert(1)>": write a count and a time, such as 5/s`)
	if browsertest.Eval[bool](b.Browser, "enforcing.checkVisibility() || results.checkVisibility()") {
		t.Error("settings with a mistake have results, or a policy to copy")
	}
	b.Type("#rate", "5/s")
	b.wantLane("sliding", 0, 0, 0)
	if b.Count("main img, main b, #mistake:not([hidden])") > 0 {
		t.Error("the link's text became elements, or its mistake is still shown")
	}
}

func TestLoginView(t *testing.T) {
	b := openLab(t)
	b.Visit(b.url)
	b.Click("nav a[href=logins]")
	b.WaitText("#unlimited", "360,000\t8,640,000")
	b.WaitText("#per_address", "30,000\t720,000")
	b.WaitText("#per_account", "300\t7,200")
	b.WaitText("#guarded", "gets in at once on a known device, and with one challenge on a new one")
	b.Click("[name=solver]")
	b.WaitText("#guarded", "with a pass on a new one")
	b.CheckLooks("lab-logins")

	b.Click(".chip[value='1']")
	b.WaitText("#headline", "and 7,200 past a limit of 5 a minute")
	b.CheckLooks("lab-logins-one")
	b.Type("#addresses", "<b>many")
	b.WaitText("#mistake", `Addresses "<b>many": use a whole number`)

	b.Visit(b.url + "logins?addresses=1,000,000&solver=1")
	b.WaitText("#unlimited", "86,400,000,000")
	b.WaitText("#guarded", "with a pass on a new one")
	b.CheckLooks("lab-logins-million")
}
