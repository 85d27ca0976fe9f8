package rules

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/internal/store"
)

// Ticket follows one request: Route, then Decide, then Settle when the response's headers
// are known, then Close. It belongs to one goroutine at a time, and nothing in it may be
// used after Close.
type Ticket struct {
	Request
	store.Outcome
	RouteName string // empty until Route has found one
	Decided   bool   // Decide has ended without an error

	// Ops are the steps of the decision, and Limits[i] is the limit behind Ops[i].
	Ops    []store.Op
	Limits []*Limit

	engine  *Engine
	places  []place
	settles bool // some limit waits for the response

	// Worked out at most once a request.
	address string
	body    *fields.Body
	bodyErr error
	hidden  hiddenMethods

	hits   []hit
	keys   []string
	names  []string
	buffer [128]byte
}

// place is a request's claim on a cap of requests in flight.
type place struct {
	limit      *Limit
	key        string
	most       int64
	held, full bool
	alone      bool // the limit has no rate, so no step speaks for it
}

// inFlightWait is the Retry-After for a cap on requests in flight, whose end nobody knows.
const inFlightWait = time.Second

// Plan fills in Ops and Limits, in the policy's order, and changes nothing in the store.
func (t *Ticket) Plan() error {
	e := t.engine
	t.Ops, t.Limits, t.places = t.Ops[:0], t.Limits[:0], t.places[:0]
	exempt := e.exempt.cover(&t.Request)
	if exempt && !t.mayHideMethod() {
		return nil
	}
	t.hits = e.matches.find(t.hits[:0], &t.Request)
	if t.path.tooMixed && !exempt {
		return errAmbiguousPath
	}
	slices.SortFunc(t.hits, func(a, b hit) int { return a.id - b.id })
	for i, h := range t.hits {
		if i > 0 && t.hits[i-1].id == h.id {
			continue
		}
		l := e.limits[h.id]
		if l.needs&t.Lacks != 0 || t.AuthFailed && l.needs&config.NeedsBody != 0 {
			continue
		}
		if (exempt || l.exempt.cover(&t.Request)) && !t.bodyVoidsExemptions(l) || h.byBody && !t.bodyMayName(h.Methods) {
			continue
		}
		// A shadow limit refuses nothing, and a failed authentication has its own answer.
		byAddress, err := t.findKeys(l)
		if err != nil && !l.Shadow && !t.AuthFailed {
			return err
		}
		if err == nil && (byAddress || !t.AuthFailed) {
			t.plan(l)
		}
	}
	return nil
}

func (t *Ticket) plan(l *Limit) {
	settles := l.needs&(config.NeedsStatus|config.NeedsResponseHeader) != 0
	for _, key := range t.keys {
		allowance := l.AllowanceOf(key, t.Tier)
		if allowance.Rate != nil {
			// Where the whole cost comes afterwards, one unit is held meanwhile.
			t.Ops = append(t.Ops, store.Op{})
			op := &t.Ops[len(t.Ops)-1] // filled in place, since it is too large to copy quickly
			op.Limit, op.Key, op.Verb, op.Cost, op.Final = allowance.Rate, key, l.Verb(), max(l.Cost, 1), !settles
			t.Limits = append(t.Limits, l)
			t.settles = t.settles || settles
		}
		if allowance.InFlight > 0 && t.Lacks&config.NeedsEnd == 0 {
			t.places = append(t.places, place{limit: l, key: key, most: allowance.InFlight, alone: allowance.Rate == nil})
		}
	}
}

// Decide applies every limit that matches, all or nothing, and sets the Outcome.
// Problem gives the answer for its error.
func (t *Ticket) Decide(ctx context.Context) (err error) {
	if err := t.Plan(); err != nil {
		return err
	}
	roomy := t.takePlaces()
	if !roomy { // the rates are still asked, since one of them may have the longer wait
		t.onlyPeek()
	}
	t.Outcome, err = store.Apply(ctx, t.Ops)
	if t.Admitted = t.Admitted && roomy && err == nil; !t.Admitted {
		t.leavePlaces()
	}
	if t.Decided = err == nil; t.Decided {
		t.count()
	} else if cause, ok := errors.AsType[*store.LimitError](err); ok && t.engine.byName[cause.Name] != nil {
		t.engine.byName[cause.Name].Meter.Refused("", false)
	}
	return err
}

func (t *Ticket) onlyPeek() {
	kept := 0
	for i, l := range t.Limits {
		if !l.Shadow {
			t.Ops[kept], t.Limits[kept] = t.Ops[i], l
			t.Ops[kept].Verb = store.Peek
			kept++
		}
	}
	t.Ops, t.Limits = t.Ops[:kept], t.Limits[:kept]
}

func (t *Ticket) takePlaces() (roomy bool) {
	roomy = true
	for i := range t.places {
		p := &t.places[i]
		p.held = p.limit.flights.enter(p.key, p.most)
		p.full = !p.held
		roomy = roomy && (p.held || p.limit.Shadow)
	}
	return roomy
}

func (t *Ticket) leavePlaces() {
	for i := range t.places {
		if p := &t.places[i]; p.held {
			p.held = false
			p.limit.flights.leave(p.key)
		}
	}
}

// count tells each limit's meter once for each key. A limit that had room for a request
// that another refused counts nothing.
func (t *Ticket) count() {
	for i, l := range t.Limits {
		switch op := &t.Ops[i]; {
		case len(t.places) > 0 && t.crowded(l):
		case !op.Allowed:
			l.Meter.Refused(op.Key, l.Shadow)
		case t.Admitted:
			l.Meter.Admitted()
		}
	}
	for _, p := range t.places {
		if p.full {
			p.limit.Meter.Refused(p.key, p.limit.Shadow)
		} else if p.alone && t.Admitted {
			p.limit.Meter.Admitted()
		}
	}
}

func (t *Ticket) crowded(l *Limit) bool {
	return slices.ContainsFunc(t.places, func(p place) bool { return p.full && p.limit == l })
}

// Refuser names the limit that speaks for a request that was not admitted.
func (t *Ticket) Refuser() string {
	if decider := store.Decider(t.Ops); decider != nil && !decider.Allowed {
		return decider.Limit.Name
	}
	return t.Refusal().Limits[0]
}

// WouldRefuse yields the names of the shadow limits that would have refused the request.
func (t *Ticket) WouldRefuse(yield func(limit string) bool) {
	for i, l := range t.Limits {
		if l.Shadow && !t.Ops[i].Allowed && !t.crowded(l) && !yield(l.Name) {
			return
		}
	}
	for _, p := range t.places {
		if p.full && p.limit.Shadow && !yield(p.limit.Name) {
			return
		}
	}
}

// Refusal is the 429 for a request that was not admitted.
func (t *Ticket) Refusal() httpreply.Problem {
	problem := httpreply.Problem{Status: http.StatusTooManyRequests}
	if decider := store.Decider(t.Ops); decider != nil && !decider.Allowed {
		problem = httpreply.Refusal(t.Ops)
	}
	for _, p := range t.places {
		if !p.full || p.limit.Shadow {
			continue
		}
		if problem.Limits == nil {
			problem.Detail = "Too many requests are in progress at once."
		}
		if !slices.Contains(problem.Limits, p.limit.Name) {
			problem.Limits = append(problem.Limits, p.limit.Name)
		}
		problem.RetryAfter = max(problem.RetryAfter, inFlightWait)
	}
	return problem
}

// Quota is the rate limit headers of the decision, in the policy's families.
func (t *Ticket) Quota() httpreply.Quota {
	return httpreply.NewQuota(t.Ops, t.Now, t.engine.settings.Headers)
}

// Settings returns the policy that the request is decided under.
func (t *Ticket) Settings() *config.Settings { return t.engine.settings }

// Close frees the request's places in flight, and the Ticket. What was reserved and not settled stays spent.
func (t *Ticket) Close() {
	t.leavePlaces()
	t.Request, t.Outcome, t.RouteName, t.Decided = Request{}, store.Outcome{}, "", false
	t.Ops, t.Limits, t.places = t.Ops[:0], t.Limits[:0], t.places[:0]
	t.settles, t.address, t.body, t.bodyErr, t.hidden = false, "", nil, nil, hiddenMethods{}
	t.engine.tickets.Put(t)
}
