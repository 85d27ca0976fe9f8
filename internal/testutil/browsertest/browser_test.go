package browsertest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"

	"github.com/weir/weir/internal/testutil/testenv"
)

func TestFaultsInAPageAreNoticed(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "style-src 'none'")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, `<!doctype html><style>p{}</style><script>console.error("logged"); throw new Error("thrown")</script>`)
	}))
	defer site.Close()
	b := Open(t)
	if status := b.Visit(strings.Replace(site.URL, "127.0.0.1", "site.test", 1)); status != http.StatusTooManyRequests {
		t.Errorf("status %d", status)
	}
	if Eval[bool](b, "isSecureContext") {
		t.Error("a .test name made a secure context")
	}
	testenv.Eventually(t, "three faults", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		all := strings.Join(b.faults, "\n")
		seen := strings.Contains(all, "logged") && strings.Contains(all, "thrown") && strings.Contains(all, "style-src")
		if seen {
			b.faults = nil
		}
		return seen
	})
}

func TestOutsideRequestsAreFaults(t *testing.T) {
	for address, outside := range map[string]bool{
		"https://fonts.example/a.woff": true,
		"http://192.0.2.1/":            true,
		"http://127.0.0.1:8080/":       false,
		"http://app.test:8080/":        false,
		"data:,":                       false,
	} {
		if fault := faultIn(&network.EventRequestWillBeSent{Request: &network.Request{URL: address}}); (fault != "") != outside {
			t.Errorf("%s: fault %q", address, fault)
		}
	}
}
