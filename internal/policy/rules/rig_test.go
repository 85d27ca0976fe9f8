package rules

import (
	"cmp"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/weirtest"
)

// rig is an engine on a fake clock.
type rig struct {
	*Engine
	t      testing.TB
	clock  *weirtest.Clock
	store  store.Store
	counts map[string]*countingMeter
}

type countingMeter struct{ admitted, refused, wouldRefuse int }

func (m *countingMeter) Admitted() { m.admitted++ }

func (m *countingMeter) Refused(_ string, shadow bool) {
	if shadow {
		m.wouldRefuse++
	} else {
		m.refused++
	}
}

func newRig(t testing.TB, policy string) *rig {
	t.Helper()
	r := &rig{t: t, clock: weirtest.NewClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), counts: map[string]*countingMeter{}}
	r.store = memory.New(memory.Options{Clock: r.clock})
	r.load(policy)
	return r
}

func (r *rig) load(policy string) {
	r.t.Helper()
	settings, err := config.Parse("weir.yaml", []byte(policy))
	if err == nil {
		r.Engine, err = New(settings, r.store, Options{Previous: r.Engine, Meter: func(limit string) Meter {
			r.counts[limit] = &countingMeter{}
			return r.counts[limit]
		}})
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

// request reads "METHOD host/path?query", whose first two parts are optional, and lines
// that are headers, or with a lower-case name the from, user, tier or body.
func request(line string, more ...string) Request {
	r := Request{Method: http.MethodGet, Header: http.Header{}, Addr: netip.MustParseAddr("192.0.2.1")}
	if method, rest, ok := strings.Cut(line, " "); ok {
		r.Method, line = method, rest
	}
	slash := strings.Index(line, "/")
	r.Host = cmp.Or(line[:slash], "example.com")
	r.Path, r.Query, _ = strings.Cut(line[slash:], "?")
	for _, line := range more {
		switch name, value, _ := strings.Cut(line, ": "); name {
		case "from":
			r.Addr = netip.MustParseAddr(value)
		case "user":
			r.User = value
		case "tier":
			r.Tier = value
		case "body":
			r.Body = new(io.NopCloser(strings.NewReader(value)))
		default:
			r.Header.Add(name, value)
		}
	}
	return r
}

// open decides a request, and leaves it in flight.
func (r *rig) open(request Request) (*Ticket, int) {
	ticket := r.Begin()
	ticket.Request = request
	switch err := ticket.Decide(r.t.Context()); {
	case err != nil:
		return ticket, Problem(err).Status
	case !ticket.Admitted:
		return ticket, ticket.Refusal().Status
	}
	return ticket, http.StatusOK
}

// want sends the same request once for each status.
func (r *rig) want(request Request, statuses ...int) {
	r.t.Helper()
	for i, want := range statuses {
		ticket, got := r.open(request)
		ticket.Close()
		if got != want {
			r.t.Errorf("%s %s %v as %q, call %d: got %d, want %d", request.Method, request.Path, request.Header, request.User, i+1, got, want)
		}
	}
}

// planned returns "limit=key" for each step, or the error's status.
func (r *rig) planned(request Request) string {
	ticket := r.Begin()
	defer ticket.Close()
	ticket.Request = request
	if err := ticket.Plan(); err != nil {
		return http.StatusText(Problem(err).Status)
	}
	var steps []string
	for i, op := range ticket.Ops {
		steps = append(steps, ticket.Limits[i].Name+"="+op.Key)
	}
	return strings.Join(steps, " ")
}

func (r *rig) wantLeft(limit, text string, want int64) {
	r.t.Helper()
	key, err := r.Limit(limit).StoredKey(text)
	if err != nil {
		r.t.Fatal(err)
	}
	ops := []store.Op{{Limit: r.Limit(limit).AllowanceOf(key, "").Rate, Key: key, Verb: store.Peek}}
	if _, err = store.Apply(r.t.Context(), ops); err != nil || ops[0].Remaining != want {
		r.t.Errorf("%s has %d left for %s (%v), want %d", limit, ops[0].Remaining, text, err, want)
	}
}
