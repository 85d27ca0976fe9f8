package gate_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/testutil/browsertest"
)

const loginForm = `<!doctype html><title>Sign in</title><form method="post" action="/session">
<input name="username" value="alice"><input name="password" type="password"><button>Sign in</button></form>`

// serve puts the site on plain HTTP for a browser, and returns its address.
func (s *site) serve(host string) string {
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			fmt.Fprint(w, loginForm)
		} else {
			s.ServeHTTP(w, r)
		}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := rules.Request{Method: r.Method, Host: r.Host, Path: r.URL.EscapedPath(), Header: r.Header, Addr: netip.MustParseAddr("127.0.0.1")}
		s.gates[0].Handle(w, r, &request, upstream{s})
	}))
	s.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", host, 1)
}

func TestPagesInABrowser(t *testing.T) {
	t.Parallel()
	b := browsertest.Open(t)
	// start returns a new site's form, after a failure that brings a wait of a second and then a challenge.
	start := func(host string) *site {
		s := newSite(t, appLogin+"    form_page: /login\n    policy: {backoff: {after: 1}, challenge_after: 1}", nil)
		b.Visit(s.serve(host) + "/login")
		typist := s.stranger()
		typist.address = "127.0.0.1"
		typist.login("alice", "typo").want(http.StatusOK)
		return s
	}
	signIn := func() { b.Type("[name=password]", right+"\n") }

	s := start("wait.test") // the challenge is solved during the wait, so the next password is checked
	signIn()
	b.WaitText("#check", "The check passed.")
	b.WaitText(".countdown", "You can try again now.")
	s.clock.Advance(time.Second)
	b.Click("#back")
	signIn()
	b.WaitText("body", "a page")
	s.wantChecked(2)

	s = start("challenge.test") // after the wait, the challenge has a page of its own
	s.clock.Advance(time.Second)
	signIn()
	b.WaitText("h1", "A quick check first")
	b.WaitText("button", "Sign in")
	signIn()
	b.WaitText("body", "a page")
	s.wantChecked(2)

	s = start("noscript.test")
	browsertest.Run(b, "turning JavaScript off", func(ctx context.Context, target *chromedp.Target) (any, error) {
		return cdp.Call(ctx, target, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	})
	for _, want := range []string{"Without it, the whole wait is 15 minutes.", "The check needs JavaScript."} {
		signIn()
		if text := b.WaitText("main", want); strings.Contains(text, "Your browser") {
			t.Errorf("without JavaScript, the page says: %s", text)
		}
		s.clock.Advance(time.Second)
		b.Click(`a[href="/login"]`)
	}
}
