package lab

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testutil/browsertest"
)

// TestInABrowser runs every case in one browser, since starting it takes longer than
// any of them. Each has a server of its own, and so nothing stored by another.
func TestInABrowser(t *testing.T) {
	current := &struct{ testing.TB }{t} // the test that the browser reports to
	browser := browsertest.Open(current)
	for _, c := range []struct {
		name string
		run  func(tab)
	}{
		{"presets and settings", presetsAndSettings},
		{"typed numbers", typedNumbers},
		{"the Timeline field and the axis", timelineField},
		{"sentences", sentences},
		{"expired hits", expiredHits},
		{"long windows", longWindows},
		{"repeated clicks on Next", repeatedNext},
		{"stepping on a phone", steppingOnAPhone},
		{"mouse", mouseEditing},
		{"stray clicks", strayClicks},
		{"touch", touchEditing},
		{"keyboard", keyboardEditing},
		{"clicks on old results", clicksOnOldResults},
		{"copying", copying},
		{"copying with the server hung", copyingWhileHung},
		{"a link's text", linkText},
		{"switching views", switchingViews},
		{"logins", loginTotals},
		{"the owner's waits", ownersWaits},
	} {
		t.Run(c.name, func(t *testing.T) {
			current.TB = t
			c.run(openLab(t, browser))
		})
		current.TB = t
	}
}

// tab is the lab in a browser, mounted under a prefix as the demo mounts it.
type tab struct {
	*browsertest.Browser
	t    *testing.T
	url  string
	hung *sync.RWMutex
}

func openLab(t *testing.T, browser *browsertest.Browser) tab {
	b := tab{Browser: browser, t: t, hung: new(sync.RWMutex)}
	lab := http.StripPrefix("/lab", Handler())
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.hung.RLock()
		defer b.hung.RUnlock()
		lab.ServeHTTP(w, r)
	}))
	t.Cleanup(site.Close)
	b.url = site.URL + "/lab/"
	b.do("resizing", chromedp.EmulateViewport(1200, 800))
	return b
}

// open visits an address below the lab's, and waits for its results.
func (b tab) open(address string) {
	b.t.Helper()
	b.Visit(b.url + address)
	b.settle()
}

func (b tab) settle() {
	b.t.Helper()
	b.Text("#results[aria-busy=false]")
}

// hang keeps the server from answering until resume is called.
func (b tab) hang() (resume func()) {
	b.hung.Lock()
	resume = sync.OnceFunc(b.hung.Unlock)
	b.t.Cleanup(resume)
	return resume
}

func (b tab) usePhone() {
	b.do("changing to a phone", chromedp.EmulateViewport(375, 667, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

func (b tab) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	browsertest.Run(b.Browser, what, chromedp.Steps(steps...))
}

// want checks the value of a JavaScript expression, as text.
func (b tab) want(expression, want string) {
	b.t.Helper()
	if got := browsertest.Eval[string](b.Browser, "String("+expression+")"); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

type box struct{ X, Y, Width, Height float64 }

func (b tab) boxOf(selector string) box {
	b.t.Helper()
	return browsertest.Eval[box](b.Browser, fmt.Sprintf(
		"(r => ({X: r.x, Y: r.y, Width: r.width, Height: r.height}))(document.querySelector(%q).getBoundingClientRect())", selector))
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
