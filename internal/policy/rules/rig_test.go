package rules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/weirtest"
)

// rig is an engine on a fake clock.
type rig struct {
	*Engine
	t        testing.TB
	clock    *weirtest.Clock
	store    store.Store
	counts   map[string]*countingMeter
	controls *controls.Set
	monitor  listMonitor
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// listMonitor keeps a line for each event.
type listMonitor struct {
	mu     sync.Mutex
	events []string
}

func (m *listMonitor) note(event ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events = append(m.events, strings.TrimSpace(fmt.Sprintln(event...)))
}

func (m *listMonitor) Waited(limit string, outcome WaitOutcome, took time.Duration) {
	m.note(limit, outcome, took)
}
func (m *listMonitor) CostMissing(limit string)       { m.note(limit, "has no cost") }
func (m *listMonitor) UnknownTier(limit, tier string) { m.note(limit, "lacks", tier) }
func (m *listMonitor) Warn(message string, _ ...any)  { m.note(message) }

func (r *rig) wantEvents(want ...string) {
	r.t.Helper()
	if !slices.Equal(r.monitor.events, want) {
		r.t.Errorf("the monitor was told %q, want %q", r.monitor.events, want)
	}
}

// statusOf is short for the kind of an error.
func statusOf(err error) int {
	switch {
	case errors.Is(err, ErrNoRoute):
		return http.StatusNotFound
	case errors.Is(err, fields.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, store.ErrFull), errors.Is(err, store.ErrUnavailable), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func upstreamOf(routing Routing) string {
	name, _, _ := strings.Cut(routing.Route.Upstreams[0].Host, ":")
	return name
}

type countingMeter struct{ admitted, refused, wouldRefuse int }

// countsMu lets requests that wait be counted from their own goroutines.
var countsMu sync.Mutex

func (m *countingMeter) Admitted() {
	countsMu.Lock()
	defer countsMu.Unlock()
	m.admitted++
}

func (m *countingMeter) Refused(_ string, shadow bool) {
	countsMu.Lock()
	defer countsMu.Unlock()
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
	r.controls = must(controls.New(r.store, controls.Options{Now: r.clock.Now}))
	r.load(policy)
	return r
}

func (r *rig) load(policy string) {
	r.t.Helper()
	settings, err := config.Parse("weir.yaml", []byte(policy))
	if err == nil {
		r.Engine, err = New(settings, r.store, Options{Previous: r.Engine, Clock: r.clock, Controls: r.controls, Monitor: &r.monitor, Meter: func(limit string) Meter {
			r.counts[limit] = &countingMeter{}
			return r.counts[limit]
		}})
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

// request reads "METHOD host/path?query", whose first two parts are optional, and lines
// that are headers, or with a lower-case name the from, user, tier, org or body.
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
		case "org":
			r.Claims = map[string]string{"org": value}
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
		return ticket, statusOf(err)
	case !ticket.Admitted:
		return ticket, http.StatusTooManyRequests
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
	if err := ticket.plan(false); err != nil {
		return http.StatusText(statusOf(err))
	}
	var steps []string
	for _, c := range ticket.Checks {
		steps = append(steps, c.Limit.Name+"="+c.Key)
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

// wantRefusal sends a request that must be refused.
func (r *rig) wantRefusal(request Request, reason Reason, wait time.Duration) {
	r.t.Helper()
	ticket, status := r.open(request)
	defer ticket.Close()
	if c := ticket.Decider(); status != http.StatusTooManyRequests {
		r.t.Errorf("got %d, want a refusal for %s", status, wait)
	} else if c.Reason != reason || c.Wait != wait {
		r.t.Errorf("refused with reason %d for %s, want reason %d for %s", c.Reason, c.Wait, reason, wait)
	}
}

func (r *rig) lookup(limit, text, tier string) KeyState {
	l := r.Limit(limit)
	return must(l.Lookup(r.t.Context(), must(l.StoredKey(text)), tier))
}
