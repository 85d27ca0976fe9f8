package admin

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/lookup"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/weirtest"
)

const policy = `
auth:
  api_keys: [{user: alice, tier: pro, hash: "sha256:00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"}]
  jwt: {secret: 0123456789abcdef0123456789abcdef, issuer: i, audience: a}
limits:
  - {name: address, rate: 9/hour}
  - {name: api, key: user, rate: 1/min, tiers: {pro: 2/min}}
  - {name: everyone, key: global, rate: 4/day}`

type rig struct {
	t        *testing.T
	handler  http.Handler
	client   *Client
	engine   *rules.Engine
	observer *telemetry.Observer
	clock    *weirtest.Clock
	token    string
	draining bool
}

func newRig(t *testing.T, policy string) *rig {
	t.Helper()
	settings, err := config.Parse("weir.yaml", []byte(policy))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, token: "the-token", observer: telemetry.New(io.Discard, settings.Log), clock: weirtest.NewClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))}
	st := memory.New(memory.Options{Clock: r.clock})
	set, err := controls.New(st, controls.Options{Now: r.clock.Now})
	if err != nil {
		t.Fatal(err)
	}
	if r.engine, err = rules.New(settings, st, rules.Options{Meter: r.observer.Meter, Controls: set, Clock: r.clock}); err != nil {
		t.Fatal(err)
	}
	r.handler = New(Options{
		Token: func() string { return r.token }, Policy: func() lookup.Service { return lookup.Service{Engine: r.engine, Controls: set} }, Observer: r.observer,
		Waits:    r.observer.MonitorLimits(func() *rules.Engine { return r.engine }).Waits,
		Draining: func() bool { return r.draining }, Logins: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
	})
	server := httptest.NewServer(r.handler)
	t.Cleanup(server.Close)
	r.client = &Client{Address: server.URL, Token: r.token}
	return r
}

func (r *rig) send(user, tier string, want bool) {
	r.t.Helper()
	ticket := r.engine.Begin()
	defer ticket.Close()
	ticket.Request = rules.Request{Addr: netip.MustParseAddr("192.0.2.1"), User: user, Tier: tier}
	if err := ticket.Decide(r.t.Context()); err != nil || ticket.Admitted != want {
		r.t.Errorf("%q: admitted %t (%v), want %t", user, ticket.Admitted, err, want)
	}
}

// wantKey compares what the command would print, or the error, with runs of spaces as one.
func (r *rig) wantKey(action string, query lookup.Query, want ...string) {
	r.t.Helper()
	var report lookup.Report
	var out strings.Builder
	if err := r.client.Do(r.t.Context(), http.MethodPost, "/v1/keys/"+action, query, &report); err != nil {
		out.WriteString(err.Error())
	} else if err := PrintReport(report, &out, action == "reset"); err != nil {
		r.t.Fatal(err)
	}
	got := strings.TrimPrefix(strings.Join(strings.Fields(out.String()), " "), "LIMIT KEY ALLOWS LEFT NEXT REQUEST ")
	if got != strings.Join(want, " ") {
		r.t.Errorf("%s %+v:\ngot  %s\nwant %s", action, query, got, strings.Join(want, " "))
	}
}

func (r *rig) call(line, authorization, body string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request, w := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	r.handler.ServeHTTP(w, request)
	return w
}

func TestOnlyHealthAndMetricsNeedNoToken(t *testing.T) {
	r := newRig(t, policy)
	for line, open := range map[string]bool{
		"GET /healthz": true, "GET /metrics": true, "GET /": false, "GET /v1/status": false, "GET /v1/dashboard": false,
		"POST /v1/keys/show": false, "POST /v1/keys/reset": false, "POST /v1/logins/pass": false, "GET /v1/bans": false, "GET /v1/overrides": false,
	} {
		for authorization, right := range map[string]bool{"Bearer the-token": true, "": false, "Bearer ": false, "Bearer the-toke": false, "the-token": false} {
			want := http.StatusUnauthorized
			if open || right {
				want = http.StatusOK
			}
			if got := r.call(line, authorization, `{"key":"a"}`).Code; got != want {
				t.Errorf("%s with %q: got %d, want %d", line, authorization, got, want)
			}
		}
	}
	if r.token = ""; r.call("GET /v1/status", "Bearer ", "").Code != http.StatusUnauthorized {
		t.Error("an empty token admitted a caller")
	}
}

func TestHealth(t *testing.T) {
	r := newRig(t, policy)
	r.observer.WatchStore(func() telemetry.StoreHealth { return telemetry.StoreHealth{Kind: "redis"} })
	if w := r.call("GET /healthz", "", ""); w.Code != http.StatusOK || w.Body.String() != "degraded\n" {
		t.Errorf("in an outage: %d %s", w.Code, w.Body)
	}
	if r.draining = true; r.call("GET /healthz", "", "").Code != http.StatusServiceUnavailable {
		t.Error("a stopping server is healthy")
	}
}

func TestShowSaysWhyAndUntilWhenAndResetEndsIt(t *testing.T) {
	r := newRig(t, policy)
	r.send("alice", "pro", true)
	r.wantKey("show", lookup.Query{Key: "alice"}, "api user:alice 2/min (tier pro) 1 of 2 passes", byAddress)
	r.send("alice", "pro", true)
	r.send("", "", true)
	r.clock.Advance(1500 * time.Millisecond)
	const refused = "refused for 59 seconds, until 2030-01-01T00:01:00Z"
	r.wantKey("show", lookup.Query{Limit: "api", Stored: "user:alice"}, "api user:alice 2/min (tier pro) 0 of 2", refused)
	r.wantKey("show", lookup.Query{Key: "192.0.2.1"}, "address ip:192.0.2.1 9/hour 6 of 9 passes", "api ip:192.0.2.1 1/min 0 of 1", refused)
	r.wantKey("show", lookup.Query{Key: "bob"}, "No use was found on record for this caller.", byAddress)
	r.wantKey("show", lookup.Query{Limit: "api", Key: "\x1b[2J", Tier: "free"}, `api "user:\x1b[2J" 1/min 1 of 1 passes`)

	r.send("alice", "pro", false)
	r.wantKey("reset", lookup.Query{Key: "alice"}, "Reset api for user:alice.")
	r.send("alice", "pro", true)

	// A global limit explains anyone's refusal, but is reset only by name.
	r.wantKey("show", lookup.Query{Key: "bob"}, "everyone global: 4/day 0 of 4 refused for 24 hours, until 2030-01-02T00:00:00Z", byAddress)
	r.wantKey("reset", lookup.Query{Key: "bob"}, "No use was found on record for this caller.")
	r.send("bob", "", false)
	r.wantKey("reset", lookup.Query{Limit: "everyone"}, "Reset everyone for global:.")
	r.send("bob", "", true)
}

func TestAUserWhoseTierIsInATokenIsShownInEach(t *testing.T) {
	r := newRig(t, policy)
	r.send("carol", "pro", true)
	r.wantKey("show", lookup.Query{Key: "carol"},
		"api user:carol 1/min 0 of 1 refused for 60 seconds, until 2030-01-01T00:01:00Z", "api user:carol 2/min (tier pro) 1 of 2 passes", byAddress)
	r.wantKey("show", lookup.Query{Key: "carol", Tier: "pro"}, "api user:carol 2/min (tier pro) 1 of 2 passes", byAddress)
	r.wantKey("reset", lookup.Query{Key: "carol"}, "Reset api for user:carol.")
}

func TestAKeyOfSeveralPartsIsNamedWhenItCannotBeChecked(t *testing.T) {
	r := newRig(t, "limits: [{name: pair, key: [ip, user], rate: 2/min}]")
	r.send("bob", "", true)
	r.wantKey("show", lookup.Query{Key: "bob"}, "No use was found on record for this caller.",
		"Not checked, as their keys have several parts: pair. Name the limit, and give each part with commas between.")
	r.wantKey("show", lookup.Query{Limit: "pair", Key: "192.0.2.1,bob"}, "pair ip:192.0.2.1|user:bob 2/min 1 of 2 passes")
}

func TestBadQueries(t *testing.T) {
	r := newRig(t, policy)
	r.wantKey("show", lookup.Query{}, "name a caller, such as 192.0.2.7 or alice")
	r.wantKey("reset", lookup.Query{Limit: "apo", Key: "a"}, `no limit is named "apo": use one such as address, api, everyone`)
	r.wantKey("show", lookup.Query{Limit: "address", Key: "a"}, `limit "address": "a" is not an address: the key is ip, so write one such as 192.0.2.7`)
	for _, body := range []string{"", "{", `{"kye":"a"}`, `{"key":"` + strings.Repeat("a", 1<<17) + `"}`} {
		if got := r.call("POST /v1/keys/reset", "Bearer the-token", body).Code; got != http.StatusBadRequest {
			t.Errorf("%.20s: got %d", body, got)
		}
	}
	r.client.Token = "another"
	r.wantKey("show", lookup.Query{Key: "a"}, "the server refused the admin token: use its --config and --state-dir, or set WEIR_ADMIN_TOKEN")
}

func TestStatus(t *testing.T) {
	r := newRig(t, policy)
	r.send("bob", "", true)
	r.send("bob", "", false)
	var status Status
	var out strings.Builder
	if err := r.client.Do(t.Context(), http.MethodGet, "/v1/status", nil, &status); err != nil || status.Print(&out) != nil {
		t.Fatal(err)
	}
	const want = "LIMIT ALLOWS KEY ADMITTED REFUSED address 9/hour ip 1 0 api 1/min user 1 1 everyone 4/day global 1 0"
	if got := strings.Join(strings.Fields(out.String()), " "); !strings.HasSuffix(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
