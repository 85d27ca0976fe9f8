package gate_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/internal/logins/gate"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/login"
	"github.com/weir/weir/redisstore"
	"github.com/weir/weir/weirtest"
)

const (
	right     = "correct horse"
	rightCode = "123456"
	formType  = "application/x-www-form-urlencoded"
	secret    = "a secret for the tests alone"
)

// appLogin guards app. Further fields of the entry can follow it.
const appLogin = `
logins:
  - name: app
    match: {method: POST, path: /session}
    account: "field:username"
    password: "field:password"
    success: {status: [302, 303], sets_cookie: session}
    second_factor: {match: {method: POST, path: /code}}
    basic: {match: {path: [/private, /public]}}
    challenge: {work: 1000}
`

// app has the users alice, Alice and bob, who all have the right password. Bob also needs a code.
type app struct {
	checked  atomic.Int64 // passwords and codes
	sessions sync.Map     // id -> name
}

func (a *app) accepts(name, password string) bool {
	a.checked.Add(1)
	return password == right && (name == "alice" || name == "Alice" || name == "bob")
}

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	renew := func(name, next string) {
		id := rand.Text()
		a.sessions.Store(id, name)
		http.SetCookie(w, &http.Cookie{Name: "session", Value: id, Path: "/"})
		http.Redirect(w, r, next, http.StatusSeeOther)
	}
	var user any
	if cookie, err := r.Cookie("session"); err == nil {
		user, _ = a.sessions.Load(cookie.Value)
	}
	sent := struct{ Username, Password string }{r.FormValue("username"), r.FormValue("password")}
	if r.Header.Get("Content-Type") == "application/json" {
		_ = json.NewDecoder(r.Body).Decode(&sent)
	}
	name, password, hasBasic := r.BasicAuth()
	switch path := strings.ToLower(r.URL.Path); {
	case strings.HasPrefix(path, "/private") && user == nil && (!hasBasic || !a.accepts(name, password)):
		w.WriteHeader(http.StatusUnauthorized)
	case path == "/private/missing":
		w.WriteHeader(http.StatusNotFound)
	case r.Method != http.MethodPost:
		fmt.Fprint(w, "a page")
	case path == "/code":
		if a.checked.Add(1); user == nil || r.FormValue("code") != rightCode {
			fmt.Fprint(w, "wrong code")
			return
		}
		renew(user.(string), "/home")
	case !a.accepts(sent.Username, sent.Password):
		fmt.Fprint(w, "Wrong username or password")
	case sent.Username == "bob":
		renew(sent.Username, "/code")
	default:
		renew(sent.Username, "/home")
	}
}

// site is two gates that share a store and a fake clock, and take requests in turn.
type site struct {
	*testing.T
	app
	handler http.Handler  // the app, unless a test replaces it
	failure *gate.Failure // if set, there is no answer
	clock   *weirtest.Clock
	redis   *redistest.Node // nil in memory
	log     logBuffer

	sets  [2]*registry.Set
	gates [2]*gate.Gate
	turn  atomic.Int64
	last  netip.Addr
}

// upstream hands the gate's requests to the site's handler.
type upstream struct{ *site }

func (u upstream) Probe(w http.ResponseWriter, r *http.Request) *gate.Failure { return u.Forward(w, r) }

func (upstream) BodyProblem() (httpreply.Problem, bool) { return httpreply.Problem{}, false }

func (u upstream) Forward(w http.ResponseWriter, r *http.Request) *gate.Failure {
	if u.failure == nil {
		u.handler.ServeHTTP(w, r)
	}
	return u.failure
}

type logBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

func onBothStores(t *testing.T, policy string, test func(s *site)) {
	t.Run("memory", func(t *testing.T) { test(newSite(t, policy, nil)) })
	t.Run("redis", func(t *testing.T) { test(newSite(t, policy, redistest.Start(t))) })
}

func newSite(t *testing.T, policy string, redis *redistest.Node) *site {
	t.Helper()
	s := &site{T: t, clock: weirtest.NewClock(time.Now()), redis: redis, last: netip.MustParseAddr("198.18.0.0")}
	s.handler = &s.app
	settings, err := config.Parse("weir.yaml", []byte(policy))
	s.must(err)
	var st store.Store = memory.New(memory.Options{Clock: s.clock})
	for i := range s.gates {
		observer := telemetry.New(&s.log, settings.Log)
		if redis != nil {
			shared, err := redisstore.Open(t.Context(), redis.URL(), redisstore.WithClock(s.clock),
				redisstore.WithTimeout(time.Minute), redisstore.WithOutage(redisstore.Allow), redisstore.WithLogger(observer.Logger))
			s.must(err)
			t.Cleanup(func() { shared.Close() })
			st = shared
		}
		s.sets[i], err = registry.New(t.Context(), settings, registry.Options{Store: st, Secret: []byte(secret), Observer: observer, Now: s.clock.Now})
		s.must(err)
		s.gates[i], err = gate.New(s.sets[i], settings)
		s.must(err)
	}
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) entry() *registry.Entry { return s.sets[0].All()[0] }

func (s *site) explain(account, address string) login.Explanation {
	s.Helper()
	from, _ := netip.ParseAddr(address)
	e, err := s.entry().Guard.Explain(s.Context(), login.Request{Account: account, Address: from})
	s.must(err)
	return e
}

func (s *site) wantFailures(account string, want int) {
	s.Helper()
	if got := s.explain(account, "").Failures; got != want {
		s.Errorf("%q has %d failures, want %d", account, got, want)
	}
}

func (s *site) wantChecked(want int64) {
	s.Helper()
	if got := s.checked.Load(); got != want {
		s.Errorf("the app checked %d passwords and codes, want %d", got, want)
	}
}

// exhaust spends the strangers' whole budget at an account, challenges and all.
func (s *site) exhaust(account string) {
	s.Helper()
	for i := range 20 {
		s.clock.Advance(15 * time.Second)
		guesser := s.stranger()
		if reply := guesser.login(account, "guess"); i >= 10 {
			guesser.solve(reply)
			guesser.login(account, "guess").want(http.StatusOK)
		}
	}
	s.clock.Advance(time.Minute)
}

// client keeps cookies, and adds its header to every request.
type client struct {
	site    *site
	address string
	cookies map[string]string
	header  http.Header
	ctx     context.Context
}

// stranger returns a client at an address that has not been used.
func (s *site) stranger() *client {
	s.last = s.last.Next()
	return &client{s, s.last.String(), map[string]string{}, http.Header{}, s.Context()}
}

func (c *client) clone() *client {
	return &client{c.site, c.address, maps.Clone(c.cookies), c.header.Clone(), c.ctx}
}

// moved returns the same browser on another network.
func (c *client) moved() *client {
	elsewhere := c.clone()
	elsewhere.address = c.site.stranger().address
	return elsewhere
}

type reply struct {
	*httptest.ResponseRecorder
	t *testing.T
}

func (c *client) send(method, target, kind, body string) reply {
	r := httptest.NewRequestWithContext(c.ctx, method, target, strings.NewReader(body))
	r.RemoteAddr, r.Header = c.address+":4000", c.header.Clone()
	if kind != "" {
		r.Header.Set("Content-Type", kind)
	}
	for name, value := range c.cookies {
		r.AddCookie(&http.Cookie{Name: name, Value: value})
	}
	w, s := httptest.NewRecorder(), c.site
	request := rules.Request{Method: method, Host: r.Host, Path: r.URL.EscapedPath(), Header: r.Header, Addr: netip.MustParseAddr(c.address)}
	s.gates[s.turn.Add(1)%2].Handle(w, r, &request, upstream{s})
	for _, line := range w.Header()["Set-Cookie"] {
		if cookie, err := http.ParseSetCookie(line); err == nil {
			c.cookies[cookie.Name] = cookie.Value
		}
	}
	return reply{w, s.T}
}

func credentials(name, password string) string {
	return url.Values{"username": {name}, "password": {password}}.Encode()
}

func (c *client) login(name, password string) reply {
	return c.send(http.MethodPost, "/session", formType, credentials(name, password))
}

func (c *client) code(code string) reply {
	return c.send(http.MethodPost, "/code", formType, "code="+code)
}

func (c *client) basic(path, name, password string) reply {
	once := *c
	once.header = c.header.Clone()
	(&http.Request{Header: once.header}).SetBasicAuth(name, password)
	return once.send(http.MethodGet, path, "", "")
}

// solve answers a challenge as a program does, with its further requests.
func (c *client) solve(r reply) {
	c.site.Helper()
	r.wantVerdict(login.Challenge)
	answer, err := challenge.Solve(r.problem().Challenge)
	c.site.must(err)
	c.header.Set("X-Weir-Challenge", answer)
}

func (r reply) problem() (p struct {
	Verdict   login.Verdict
	Challenge challenge.Challenge
},
) {
	_ = json.Unmarshal(r.Body.Bytes(), &p)
	return p
}

func (r reply) want(status int) reply {
	r.t.Helper()
	if r.Code != status {
		r.t.Fatalf("status %d, want %d: %.300s", r.Code, status, r.Body)
	}
	return r
}

func (r reply) wantVerdict(verdict login.Verdict) reply {
	r.t.Helper()
	if r.want(http.StatusTooManyRequests); r.problem().Verdict != verdict {
		r.t.Fatalf("want the verdict %s: %s", verdict, r.Body)
	}
	return r
}

func (r reply) wait() time.Duration {
	seconds, _ := strconv.Atoi(r.Header().Get("Retry-After"))
	return time.Duration(seconds) * time.Second
}

// deviceCookie returns the Set-Cookie line that makes a device known, or "".
func (r reply) deviceCookie() string {
	for _, line := range r.Header()["Set-Cookie"] {
		if strings.HasPrefix(line, "weir_device_") {
			return line
		}
	}
	return ""
}

// atOnce runs n calls together, and counts the statuses that they return.
func atOnce(n int, call func(i int) int) map[int]int {
	var group sync.WaitGroup
	statuses := make([]int, n)
	for i := range n {
		group.Go(func() { statuses[i] = call(i) })
	}
	group.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	return counts
}
