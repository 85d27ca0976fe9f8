package admission_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store/memory"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var errOwn = errors.New("the front end has answered")

// frontEnd answers /own itself, and counts the decisions that it is told of.
type frontEnd struct{ decided int }

func (f *frontEnd) Decided(*rules.Ticket, error) { f.decided++ }

func (f *frontEnd) Routed(t *rules.Ticket, _ rules.Routing) error {
	if t.Path == "/own" {
		return errOwn
	}
	return nil
}

func TestTheOrderOfTheSteps(t *testing.T) {
	key := func(user, org string) string {
		return fmt.Sprintf(`{user: %s, claims: {org: %s}, hash: "sha256:%x"}`, user, org, sha256.Sum256([]byte(user)))
	}
	settings := must(config.Parse("weir.yaml", []byte(`
api: {listen: 127.0.0.1:8081}
deny: [192.0.2.9]
auth: {api_keys: [`+key("alice", "acme")+`, `+key("bob", "acme")+`, `+key("mallory", "evil")+`]}
routes: [{path: /api, auth: api-key}, {path: /api, method: POST}]
limits:
  - {name: address, rate: 4/hour}
  - {name: member, key: user, rate: 1/hour, match: {path: /api, method: GET}}
  - {name: org, key: "claim:org", rate: 1/hour, match: {path: /api, method: GET}}`)))
	st, front := memory.New(memory.Options{}), &frontEnd{}
	bans := must(controls.New(st, controls.Options{}))
	if err := bans.AddBan(t.Context(), controls.Ban{Target: "user:mallory", Term: bans.NewTerm(0, "")}); err != nil {
		t.Fatal(err)
	}
	engine := must(rules.New(settings, st, rules.Options{Controls: bans}))
	controller := admission.Controller{Auth: must(auth.New(settings.Auth, slog.New(slog.DiscardHandler), nil)), Observer: front}

	const stopped = 0
	for _, c := range []struct {
		from, path, key, body string
		want                  int
	}{
		{"192.0.2.9", "/own", "", "", 403},
		{"192.0.2.1", "/own", "", "", stopped},
		{"192.0.2.1", "/api", "mallory", "", 403},
		// A stale credential spends only the address's limit, and that refusal comes first.
		{"192.0.2.1", "/api", "stale", "", 401},
		{"192.0.2.1", "/api", "stale", "", 401},
		{"192.0.2.1", "/api", "stale", "", 401},
		{"192.0.2.1", "/api", "alice", "", 200},
		{"192.0.2.1", "/api", "stale", "", 429},
		{"192.0.2.1", "/api", "", "_method=DELETE", 429},
		{"192.0.2.2", "/api", "bob", "", 429},
		{"192.0.2.2", "/api", "", "_method=DELETE", 401},
		{"192.0.2.2", "/api", "", "name=bob", 200},
		{"192.0.2.2", "/no-route", "", "", 200},
	} {
		ticket, before := engine.Begin(), front.decided
		ticket.Request = rules.Request{Method: "GET", Path: c.path, Addr: netip.MustParseAddr(c.from), Header: http.Header{"X-Api-Key": {c.key}}}
		if c.body != "" {
			ticket.Method, ticket.Body = "POST", new(io.NopCloser(strings.NewReader(c.body)))
		}
		got := http.StatusOK
		if err := controller.Admit(t.Context(), ticket, front); errors.Is(err, errOwn) {
			got = stopped
		} else if err != nil {
			got = admission.Refusal(ticket, err, http.Header{}).Status
		}
		if told := front.decided - before; got != c.want || told != min(got, 1) {
			t.Errorf("%+v: got %d, and the observer was told %d times", c, got, told)
		}
		ticket.Close()
	}
}
