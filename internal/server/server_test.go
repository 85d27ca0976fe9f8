package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/net/http2"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is a server with every listener, and the app behind it.
type site struct {
	*Server
	stop     func() error
	dir, app string
	// appConns counts the open connections to the app.
	appConns atomic.Int64
}

// settings returns a policy with more in it.
func (s *site) settings(timeout, more string) *config.Settings {
	return must(config.Parse(filepath.Join(s.dir, "weir.yaml"), fmt.Appendf(nil, `
listen: 127.0.0.1:0
api: {listen: "127.0.0.1:0"}
admin: {listen: "127.0.0.1:0"}
envoy: {listen: "127.0.0.1:0", descriptors: edge.yaml}
routes: [{upstream: %q, timeout: %s}]
%s`, s.app, timeout, more)))
}

func startSite(t *testing.T, more string) *site {
	s := &site{dir: t.TempDir()}
	app := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	app.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		s.appConns.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	app.Start()
	t.Cleanup(app.Close)
	s.app = app.URL
	const descriptors = "domain: edge\ndescriptors: [{key: last, rate_limit: {unit: minute, requests_per_unit: 5}}]\n"
	if err := os.WriteFile(filepath.Join(s.dir, "edge.yaml"), []byte(descriptors), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	s.Server = must(Start(ctx, s.settings("1min", more), Options{StateDir: filepath.Join(s.dir, "state"), Log: io.Discard}))
	s.stop = func() error {
		cancel()
		return s.Wait()
	}
	t.Cleanup(func() { _ = s.stop() })
	return s
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// ask returns the status and the stated limits of a request through the gateway.
func (s *site) ask(path, body string) string {
	answer := must(client.Post("http://"+s.Addr.Gateway+path, "text/plain", strings.NewReader(body))) //nolint:bodyclose // closed below
	defer answer.Body.Close()
	return fmt.Sprint(answer.StatusCode, " ", answer.Header.Get("RateLimit-Policy"))
}

func TestAStopLeavesNoGoroutineAndNoClaim(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	s := startSite(t, "server: {h2c: true, shutdown_timeout: 100ms}\nlimits: [{name: few, in_flight: 100}]")
	const get, post = "GET / HTTP/1.1\r\nHost: localhost\r\n", "POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n\r\n{"
	for _, addr := range []string{s.Addr.Gateway, s.Addr.API, s.Addr.Admin, s.Addr.Envoy} {
		for _, sent := range []string{"", get, get + "\r\n", post, "GET / HTTP/1.0\r\n", http2.ClientPreface + "\x00\x00\x00\x04\x00\x00\x00\x00\x00"} {
			conn := must(net.Dial("tcp", addr))
			defer conn.Close()
			fmt.Fprint(conn, sent)
		}
	}
	s.ask("/", "")
	began := time.Now()
	if err := s.stop(); err != nil || time.Since(began) > 9*time.Second { // a silent client has ten for its handshake
		t.Errorf("the stop took %v and gave %v", time.Since(began), err)
	}
	testenv.Eventually(t, "every claim and connection to end", func() bool { return s.memory.Used() == 0 && s.appConns.Load() == 0 })
}

func TestReloadsCloseTheConnectionsOfOldRoutes(t *testing.T) {
	s := startSite(t, "")
	for i := range 20 {
		if err := s.adopt(t.Context(), s.settings(fmt.Sprint(100+i, "s"), "")); err != nil {
			t.Fatal(err)
		}
		s.ask("/", "")
		s.ask("/", strings.Repeat("x", 100<<10)) // a streamed body has another pool
	}
	testenv.Eventually(t, "only the last route's connections to be open", func() bool { return s.appConns.Load() <= 2 })
}

// failingStore refuses its nth Bind.
type failingStore struct {
	store.Store
	n int
}

var errBind = errors.New("the limit cannot be bound")

func (f *failingStore) Bind(spec store.Spec) (*store.Limit, error) {
	if f.n--; f.n == 0 {
		return nil, errBind
	}
	return f.Store.Bind(spec)
}

// The new policy would switch, widen and shorten the limits. It fails at each of its tables in turn.
func TestAReloadThatFailsHalfWayChangesNoLiveTable(t *testing.T) {
	const policy = `
limits:
  - {name: a, match: {path: /a}, rate: %s}
  - {name: b, match: {path: /b}, rate: %s}
  - {name: c, match: {path: /c}, rate: %s}
logins: [{name: app, match: {method: POST, path: /session}, account: "field:user", password: "field:password", success: {status: 302}}]`
	s := startSite(t, fmt.Sprintf(policy, "1/hour", "1/hour", "1/hour"))
	next := s.settings("5s", fmt.Sprintf(policy, "9/hour, algorithm: token-bucket", "9/hour", "1/1ms"))
	expect := func(status int) {
		t.Helper()
		for _, name := range []string{"a", "b", "c"} {
			if got, want := s.ask("/"+name, ""), fmt.Sprintf("%d %q;q=1;w=3600", status, name); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
	expect(http.StatusOK)
	live, sound, failures := s.policy.Load(), s.storage.store, 0
	for ; ; failures++ {
		s.storage.store = &failingStore{sound, failures + 1}
		err := s.adopt(t.Context(), next)
		if err == nil {
			break
		}
		if !strings.Contains(err.Error(), errBind.Error()) || s.policy.Load() != live {
			t.Fatalf("after %v, the policy in force is %p, want %p", err, s.policy.Load(), live)
		}
		expect(http.StatusTooManyRequests)
	}
	if got := s.ask("/b", ""); failures < 3 || got != `200 "b";q=9;w=3600` {
		t.Errorf("after %d failures, the new policy gave %s", failures, got)
	}
}

func TestThePageSaysWhichFieldsTakeARestart(t *testing.T) {
	parse := func(server string) *config.Settings {
		return must(config.Parse("weir.yaml", []byte("api: {listen: 8081}\nserver: {"+server+"}")))
	}
	_, table, _ := strings.Cut(docstest.Text(t, "docs/listeners.md"), "## The server section")
	rows := 0
	for line := range strings.Lines(table) {
		cells := strings.Split(line, "`")
		if !strings.HasPrefix(line, "| `") || cells[1] == "h2c" {
			continue
		}
		rows++
		field, standard := cells[1], cells[3]
		if stated := parse(field + ": " + standard); stated.Server != parse("").Server {
			t.Errorf("the default of %s is not %s", field, standard)
		}
		other := strings.Replace("1"+standard, "1true", "false", 1)
		if restart := needsRestart(parse(""), parse(field+": "+other)) != nil; restart != strings.HasSuffix(line, "a restart |\n") {
			t.Errorf("for %s, whether a change takes a restart is %v", field, restart)
		}
	}
	if rows < 12 {
		t.Errorf("the table has %d rows", rows)
	}
}

func TestThePagesPoliciesLoad(t *testing.T) {
	for _, policy := range docstest.Blocks(t, "docs/listeners.md", "yaml") {
		_, err := config.Parse("weir.yaml", []byte(policy))
		if needsFiles := strings.Contains(policy, "site.pem"); (err != nil) != needsFiles || needsFiles && !strings.Contains(err.Error(), "site.pem") {
			t.Errorf("%s\ngave %v", policy, err)
		}
	}
}
