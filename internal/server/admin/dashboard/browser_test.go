package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/testutil/browsertest"
)

const policy = `
listen: 127.0.0.1:0
admin: {listen: "127.0.0.1:0"}
routes: [{path: /, upstream: "$UPSTREAM"}]
limits:
  - {name: per-address, rate: 10000/hour, key: ip}
  - {name: api, match: {path: /api}, key: "query:user", rate: 3/hour}
  - {name: search, match: {path: /search}, key: ip, rate: 2/day, algorithm: token-bucket, shadow: true}
  - {name: pages, match: {path: /pages}, key: [ip, path], rate: 5/hour}
`

// site is a real server, and a browser for its dashboard.
type site struct {
	*server.Server
	*browsertest.Browser
	t      *testing.T
	url    string
	reload chan os.Signal // each reload is rejected
	stop   func()
}

func start(t *testing.T, more string) *site {
	t.Parallel()
	s := &site{t: t, reload: make(chan os.Signal, 1)}
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(upstream.Close)
	text := strings.Replace(policy, "$UPSTREAM", upstream.URL, 1) + more
	settings, err := config.Parse("weir.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.Server, err = server.Start(ctx, settings, server.Options{
		StateDir: t.TempDir(), Log: io.Discard, Version: "v1.0.0", Reload: s.reload,
		Load: func() (*config.Settings, error) { return nil, errors.New(`weir.yaml:7:3: unknown setting "<i>rat"`) },
	})
	if s.stop = cancel; err != nil {
		t.Fatal(err)
	}
	s.url = "http://" + s.Addr.Admin + "/"
	t.Cleanup(func() {
		cancel()
		_ = s.Wait() // the test is over
	})
	s.Browser = browsertest.Open(t) // last, so that it closes first and the server need not wait for it
	return s
}

// send makes n requests, which are posts if there is a form, and returns the last status.
func (s *site) send(n int, path string, form url.Values) (status int) {
	s.t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	for range n {
		request, err := http.NewRequest(method, "http://"+s.Addr.Gateway+path, strings.NewReader(form.Encode()))
		if err != nil {
			s.t.Fatal(err)
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			s.t.Fatal(err)
		}
		answer.Body.Close()
		status = answer.StatusCode
	}
	return status
}

const (
	apiKey       = "key_0123456789abcdefghij"
	hostile      = "<img src=x onerror=alert(1)>\u202e\n"
	hostileShown = `<img src=x onerror=alert(1)>\u{202e}\u{a}`
)

func TestWatchingAndResettingACaller(t *testing.T) {
	s := start(t, "")
	if status := s.Visit(s.url); status != http.StatusUnauthorized {
		t.Errorf("without the token, the status is %d", status)
	}
	s.Type("#token", "wrong\n")
	s.WaitText("#sign-in-error", "not accepted")
	s.CheckLooks("dashboard-sign-in")
	s.Type("#token", " "+s.AdminToken()+" \n")
	s.WaitText("#health", "Healthy")
	s.CheckLooks("dashboard-quiet")

	mallory := "/api?user=" + url.QueryEscape(hostile)
	s.send(12, mallory, nil)
	s.send(7, "/api?user="+apiKey, nil)
	s.send(5, "/search", nil)
	s.send(4, "/api?user="+strings.Repeat("long+", 100), nil)
	s.WaitText("#limits tr:nth-child(2)", "14 in all")
	s.WaitText("#limits tr:nth-child(2)", "9 in all")
	s.WaitText("#limits tr:nth-child(3)", "would refuse 3")
	s.WaitText("#callers tr:nth-child(4)", "long…\napi\n\t1")
	s.WaitText("#callers tr:nth-child(3)", "ip:127.0.0.1\nsearch\n\t3\nin shadow")
	s.WaitText("#callers tr:nth-child(2)", "query:key_01…ghij\napi\n\t4")
	s.WaitText("#callers tr:nth-child(1)", hostileShown+"\napi\n\t9")

	s.Click("#callers button")
	s.WaitText("#findings h3", hostileShown+" Refused")
	s.WaitText("#findings", "The limit api allows 3/hour, with 0 of 3 left. It has room in ")
	s.CheckLooks("dashboard")
	if s.Count("main img") > 0 {
		t.Error("a caller's key became an element")
	}
	s.Click("#findings .reset")
	s.WaitText("#findings h3", "Passes")
	if freed, other := s.send(1, mallory, nil), s.send(1, "/api?user="+apiKey, nil); freed != http.StatusOK || other != http.StatusTooManyRequests {
		t.Errorf("after the reset, that caller gets %d and another %d", freed, other)
	}

	s.Type("#name", "127.0.0.1\n")
	s.WaitText("#findings", "Would be refused")
	s.Type("#name", "nobody\n")
	s.WaitText("#findings", "No limit has any use on record")
	s.WaitText("#findings", "have several parts: pages.")
	s.send(1, "/pages", nil)
	s.Type("#name", "127.0.0.1,/pages\n")
	s.WaitText("#findings", "The limit pages allows 5/hour, with 4 of 5 left.")
	s.Click("#pause")
	s.WaitText("#liveness", "Paused")
	s.Click("#sign-out")
	s.WaitText("body:has(#sign-in:not([hidden]))", "Admin token")
}

func TestWatchingAndResettingAnAccount(t *testing.T) {
	s := start(t, `
logins:
  - name: app
    match: {method: POST, path: /session}
    account: "field:username"
    password: "field:password"
    success: {status: [302], sets_cookie: session}
    policy: {backoff: {first: 1h}}
`)
	const account = "<img/src=x/onerror=alert(1)>"
	for i := range 20 {
		s.send(1, "/session", url.Values{"username": {account}, "password": {strconv.Itoa(i)}})
	}
	s.Visit(s.url + "#token=" + s.AdminToken())
	s.WaitText("#accounts", account+"\napp\n\t3\t17")
	s.Click("#accounts button")
	s.WaitText("#findings", "3 failures at the login app")
	s.WaitText("#findings table", "Strangers\t")

	s.Type("#scope", "A") // for "Accounts of app"
	s.Type("#name", account)
	s.Type("#address", "127.0.0.1\n")
	s.WaitText("#findings", "Someone on a new device at 127.0.0.1 must wait until ")
	s.WaitText("#findings", "failures from there at this account have earned a delay")
	s.CheckLooks("dashboard-account")
	if s.Count("main img") > 0 {
		t.Error("an account's name became an element")
	}
	s.Click("#findings .reset")
	s.WaitText("#findings", "0 failures at the login app")
	s.WaitText("#findings", "Someone on a new device at 127.0.0.1 may try now.")
}

func TestOfManyLimitsTheBusiestAreShown(t *testing.T) {
	var more strings.Builder
	for i := range 100 {
		fmt.Fprintf(&more, "  - {name: limit-%d, match: {path: /%d}, key: ip, rate: 1/hour}\n", i, i)
	}
	s := start(t, more.String())
	s.send(3, "/99", nil) // before the page opens
	s.open()
	s.WaitText("#limits-left-out", "20 busiest of 104 limits")
	s.WaitText("#limits tr:nth-child(20)", "limit-99")
	s.send(3, "/77", nil)
	s.WaitText("#limits tr:nth-child(19)", "limit-77")
}

func TestLossesAtTheMemoryCapAreShown(t *testing.T) {
	s := start(t, `
  - {name: forgetful, match: {path: /flood}, key: "query:user", rate: 5/day, memory_cap: 64KiB}
  - {name: strict, match: {path: /flood}, key: "query:user", rate: 5/day, memory_cap: 64KiB, when_full: refuse, shadow: true}
`)
	const callers = 3500 // about half as many again as 64 KiB holds
	for i := range callers {
		s.send(1, "/flood?user="+strconv.Itoa(i), nil)
	}
	s.Visit(s.url + "#token=" + s.AdminToken())
	evicted := strings.Fields(s.Text("#health .warn dd"))[0]
	full := strings.Fields(s.Text("#health .bad dd"))[0]
	s.WaitText("#health", "Evictions\n"+evicted+"\n")
	s.WaitText("#health", "Table full\n"+full+"\n")
	s.WaitText("#limits tr:nth-child(5)", "memory_cap: "+evicted+" keys evicted")
	s.WaitText("#limits tr:nth-child(6)", "memory_cap: no room for "+full+" new keys")
	if marked := s.Count("#limits .overflow"); marked != 2 {
		t.Errorf("%d limits are said to have reached their cap, want 2", marked)
	}
	s.CheckLooks("dashboard-full")
}

func TestTroubleIsShown(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0") // a Redis that never answers
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	s := start(t, "store: redis://"+silent.Addr().String())
	s.Visit(s.url + "#token=" + s.AdminToken())
	s.send(1, "/", nil)
	s.WaitText("#store-alert", "Each instance counts alone")
	if address := browsertest.Eval[string](s.Browser, "location.href"); address != s.url {
		t.Errorf("the address bar holds %s", address)
	}
	s.reload <- os.Interrupt
	s.WaitText("#policy-alert", `unknown setting "<i>rat"`)
	s.Type("#name", "127.0.0.1\n")
	s.WaitText("#findings", "this instance alone")
	s.CheckLooks("dashboard-trouble")
	s.stop()
	s.WaitText("#liveness", "No answer")
}
