package operator_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/internal/logins/operator"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/login"
	"github.com/weir/weir/redisstore"
	"github.com/weir/weir/weirtest"
)

var home = netip.MustParseAddr("192.0.2.1")

// rig is the one login of a policy, with its operator's calls.
type rig struct {
	*testing.T
	clock *weirtest.Clock
	set   *registry.Set
	entry *registry.Entry
	log   strings.Builder
	// saveErr is what saving the state gives.
	saveErr error
}

func newRig(t *testing.T, entry string, st weir.Store) *rig {
	r := &rig{T: t, clock: weirtest.NewClock(time.Now())}
	if st == nil {
		st = weir.NewMemoryStore(r.clock)
	}
	settings, err := config.Parse("weir.yaml", []byte("logins: ["+entry+"]"))
	r.must(err)
	r.set, err = registry.New(t.Context(), settings, registry.Options{Store: st, Secret: make([]byte, 32), Observer: telemetry.New(&r.log, settings.Log)})
	r.must(err)
	r.entry = r.set.All()[0]
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// try makes an attempt, and reports the outcome if it is allowed.
func (r *rig) try(request login.Request, outcome login.Outcome) (d login.Decision, device string) {
	r.Helper()
	attempt, err := r.entry.Begin(r.Context(), request)
	r.must(err)
	if attempt.Verdict != login.Allow {
		return attempt.Decision, ""
	}
	result, err := r.entry.Finish(r.Context(), attempt, outcome)
	r.must(err)
	return attempt.Decision, result.Device
}

func (r *rig) failFiveTimes(request login.Request) {
	for range 5 {
		r.try(request, login.Failure)
		r.clock.Advance(time.Minute)
	}
}

func (r *rig) call(action, body string, answer any) (status int) {
	w := httptest.NewRecorder()
	handler := operator.NewHandler(func() *registry.Set { return r.set }, func() error { return r.saveErr })
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, operator.Prefix+action, strings.NewReader(body)))
	if answer != nil {
		r.must(json.Unmarshal(w.Body.Bytes(), answer))
	}
	return w.Code
}

func (r *rig) explain(body string) (s operator.Standing, printed string) {
	r.Helper()
	if status := r.call("explain", body, &s); status != http.StatusOK {
		r.Fatalf("explaining %s gave %d", body, status)
	}
	var text strings.Builder
	r.must(s.Print(&text))
	return s, text.String()
}

func TestExplainFindsThePersonWhoIsHeldAndAResetFreesHer(t *testing.T) {
	for _, onKnownDevice := range []bool{false, true} {
		r := newRig(t, "{name: app}", nil)
		person := login.Request{Account: "Alice", Address: home}
		if onKnownDevice {
			_, person.Device = r.try(person, login.Success)
		}
		r.failFiveTimes(person)
		for _, query := range []string{`{"account":"alice"}`, `{"account":"Alice","address":"ip:192.0.2.1"}`} {
			s, printed := r.explain(query)
			if s.Verdict != login.Challenge || s.RetryAfter != 14*60 || !s.Resettable || len(s.Clients) != 1 || s.Clients[0].Device != onKnownDevice {
				t.Errorf("%s: %+v", query, s)
			}
			if !strings.Contains(printed, "must solve a challenge, or wait 14 minutes") || !strings.Contains(printed, `"Alice"`) {
				t.Error(printed)
			}
		}
		if d, _ := r.try(person, login.Success); d.Verdict != login.Challenge || d.RetryAfter != 14*time.Minute {
			t.Errorf("the guard itself says %+v", d)
		}

		r.call("reset", `{"account":"alice"}`, nil)
		if s, _ := r.explain(`{"account":"Alice"}`); s.Verdict != login.Allow || s.Resettable || len(s.Clients) > 0 {
			t.Errorf("after the reset: %+v", s)
		}
		if d, _ := r.try(person, login.Success); d.Verdict != login.Allow {
			t.Errorf("after the reset, the guard says %+v", d)
		}
	}
}

func TestExplainFindsThePersonWhoIsHeldAtTheCode(t *testing.T) {
	r := newRig(t, "{name: app}", nil)
	code := func() login.Decision {
		attempt, err := r.entry.BeginCode(t.Context(), login.Request{Account: "Bob", Address: home})
		r.must(err)
		return attempt.Decision
	}
	for range 10 {
		code()
	}
	s, printed := r.explain(`{"account":"bob"}`)
	if s.Verdict != login.Wait || s.RetryAfter != 3600 || code().RetryAfter != time.Hour || !s.Resettable || !strings.Contains(printed, "codes is spent") {
		t.Errorf("%+v\n%s", s, printed)
	}
	r.call("reset", `{"account":"bob"}`, nil)
	if s, _ := r.explain(`{"account":"bob"}`); s.Verdict != login.Allow || code().Verdict != login.Allow {
		t.Errorf("after the reset: %+v", s)
	}
}

func TestAnAddressHeldAcrossAccountsIsListedExplainedAndFreed(t *testing.T) {
	for address, typed := range map[string]string{"192.0.2.1": " ip:192.0.2.1", "2001:db8:1:2::3": "ip:2001:db8:1:2::/64"} {
		r := newRig(t, "{name: app}", nil)
		from := netip.MustParseAddr(address)
		for i := range 21 {
			r.try(login.Request{Account: fmt.Sprint("user", i), Address: from}, login.Failure)
		}
		var held operator.Held
		if r.call("addresses", `{}`, &held); len(held.Addresses) != 1 || held.Addresses[0].Address != from || held.Addresses[0].Verdict != login.Challenge {
			t.Errorf("the list: %+v", held)
		}
		query := fmt.Sprintf(`{"address":%q}`, typed)
		if s, _ := r.explain(query); s.Verdict != login.Challenge || s.Reason != login.SourceSpent || s.RetryAfter != 60 || !s.Resettable {
			t.Errorf("%s: %+v", query, s)
		}
		r.call("reset", query, nil)
		if r.call("addresses", `{}`, &held); len(held.Addresses) != 0 {
			t.Errorf("the list after the reset: %+v", held)
		}
		if d, _ := r.try(login.Request{Account: "alice", Address: from}, login.Success); d.Verdict != login.Allow {
			t.Errorf("after the reset, the guard says %+v", d)
		}
	}
}

func TestAShadowLoginReportsNoRefusal(t *testing.T) {
	r := newRig(t, "{name: app, shadow: true}", nil)
	var ranking guesses
	r.set.Observer.Watch(&ranking)
	for range 5 {
		r.try(login.Request{Account: "alice", Address: home}, login.Failure)
	}
	if s, printed := r.explain(`{"account":"alice"}`); s.Verdict != login.Allow || s.Shadowed != login.Wait || strings.Contains(printed, "must") {
		t.Errorf("%+v\n%s", s, printed)
	}
	if log := r.log.String(); ranking.failed != 5 || ranking.refused != 0 || strings.Contains(log, "refused") || !strings.Contains(log, "would refuse") {
		t.Errorf("the dashboard was told %+v, and the log has %s", ranking, log)
	}
}

// guesses counts what the dashboard is told.
type guesses struct {
	telemetry.Watcher
	failed, refused int
}

func (g *guesses) Guessed(_, _ string, refused bool) {
	if refused {
		g.refused++
	} else {
		g.failed++
	}
}

func TestAResetFailsWhileRedisIsOut(t *testing.T) {
	node := redistest.Start(t)
	st, err := redisstore.Open(t.Context(), node.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	r := newRig(t, "{name: app}", st)
	node.Kill()
	for _, query := range []string{`{"account":"alice"}`, `{"address":"192.0.2.1"}`} {
		if status := r.call("reset", query, nil); status != http.StatusServiceUnavailable || strings.Contains(r.log.String(), "operator's action") {
			t.Errorf("%s gave %d, and the log has %s", query, status, &r.log)
		}
	}
}

func TestAResetThatCannotBeSavedSaysSo(t *testing.T) {
	r := newRig(t, "{name: app}", nil)
	r.failFiveTimes(login.Request{Account: "alice", Address: home})
	r.saveErr = errors.New("the disk is full")
	var problem struct{ Detail string }
	if status := r.call("reset", `{"account":"alice"}`, &problem); status != http.StatusServiceUnavailable ||
		!strings.Contains(problem.Detail, "in force") || !strings.Contains(problem.Detail, "the disk is full") {
		t.Errorf("got %d: %s", status, problem.Detail)
	}
	if s, _ := r.explain(`{"account":"alice"}`); s.Verdict != login.Allow {
		t.Errorf("the reset is not in force: %+v", s)
	}
}

func TestBadQueries(t *testing.T) {
	r := newRig(t, "{name: app}", nil)
	for _, c := range [][2]string{
		{"explain", `{}`}, {"reset", `{"address":"192.0.2.0/24"}`}, {"reset", `{"account":"alice","address":"nowhere"}`},
		{"pass", `{"address":"192.0.2.1"}`}, {"revoke", `{"login":"other","account":"alice"}`}, {"addresses", `[`},
	} {
		if status := r.call(c[0], c[1], nil); status != http.StatusBadRequest {
			t.Errorf("%s %s gave %d", c[0], c[1], status)
		}
	}
}

func TestAProvidersErrorIsLoggedWithoutTheSecret(t *testing.T) {
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"success":false,"error-codes":["invalid-input-secret"]}`)
	}))
	defer standIn.Close()
	r := newRig(t, fmt.Sprintf("{name: app, challenge: {provider: turnstile, site_key: a, secret: hush, verify_url: %q}}", standIn.URL), nil)
	_, err := r.entry.CheckAnswer(t.Context(), challenge.Answer{Account: "alice", Text: "token"})
	if log := r.log.String(); err == nil || !strings.Contains(log, "WARN") || !strings.Contains(log, "invalid-input-secret") || strings.Contains(log, "hush") {
		t.Errorf("got %v, and the log has %s", err, log)
	}
}
