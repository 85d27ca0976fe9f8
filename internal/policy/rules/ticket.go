package rules

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/internal/policy/usage"
)

// Ticket follows one request: Route and RequiredAuth, then Decide; if it is admitted, Settle
// when the answer's header is known, Relay for its body and Finish at its end; and always
// Close. It belongs to one goroutine at a time, and nothing in it may be used after Close.
type Ticket struct {
	Request
	Batch
	progress

	engine          *Engine
	routeHits, hits []hit
	keys, names     []string
	buffer          [128]byte
}

// progress is the part of a Ticket that starts empty for each request.
type progress struct {
	RouteName string // empty until Route has found one
	Decided   bool   // the limits have admitted or refused the request
	ForLLM    bool   // a limit with cost_from: llm applies
	// MayWait lets the request wait in the queue of a limit with max_wait.
	MayWait bool
	// TimedOut says that the upstream got the request and did not answer in time, so it may have done the work.
	TimedOut bool

	// Of the checks: some may wait, take a place, or have a cost that depends on the answer.
	queues, places, settles bool
	answer                  *answer

	defersBody, wantsBody bool
	// Worked out at most once a request.
	address string
	body    *fields.Body
	bodyErr error
	hidden  hiddenMethods
	prompt  *usage.Prompt
}

// Engine returns the policy that the request is decided under.
func (t *Ticket) Engine() *Engine { return t.engine }

// Decide applies every limit that matches, all or nothing, and sets the Outcome. If a rule
// needs the body, the other limits are asked first, and a request that they refuse is not read.
func (t *Ticket) Decide(ctx context.Context) error {
	t.defersBody = true
	err := t.plan(false)
	if t.defersBody = false; err == nil && t.wantsBody {
		if err = t.screen(ctx); err != nil || t.Decided {
			return err
		}
		err = t.plan(false)
	}
	if err != nil {
		return err
	}
	if t.Tier != "" {
		t.NoteTier(t.Tier)
	}
	if t.queues {
		err = t.takeInTurn(ctx)
	} else {
		err = t.take(ctx)
	}
	err = t.conclude(ctx, err)
	t.Decided = err == nil
	return err
}

func (t *Ticket) take(ctx context.Context) error {
	err := t.run(ctx, take)
	if t.places && err == nil && t.Admitted {
		t.holdPlaces()
	}
	return err
}

// screen decides the request if the checks so far refuse it. It spends nothing.
func (t *Ticket) screen(ctx context.Context) error {
	err := t.run(ctx, preview)
	if err == nil && (t.Admitted || t.nextQueue(t.engine.now()) != nil) {
		return nil
	}
	err = t.conclude(ctx, err)
	t.Decided = err == nil
	return err
}

// screenAnonymous screens a request before its authentication.
func (t *Ticket) screenAnonymous(ctx context.Context) error {
	t.defersBody = true
	err := t.plan(true)
	if t.defersBody = false; err != nil {
		return nil //nolint:nilerr // Decide reports it, unless the authentication fails
	}
	return t.screen(ctx)
}

// plan lists the checks, in the policy's order. While the body is deferred, it leaves out those
// that depend on it. With anonymous, it leaves out those that authentication could change.
func (t *Ticket) plan(anonymous bool) error {
	e := t.engine
	t.Reset()
	t.queues, t.places, t.settles, t.wantsBody = false, false, false, false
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
		l := e.limits[h.id]
		switch {
		case i > 0 && t.hits[i-1].id == h.id:
		case l.needs&t.Lacks != 0, t.AuthFailed && !l.byAddress, anonymous && l.dependsOnCaller:
		case (exempt || l.exempt.cover(&t.Request)) && !t.bodyVoidsExemptions(l):
		case h.byBody && !t.bodyMayName(h.Methods):
		default:
			// A shadow limit refuses nothing, and a failed authentication has its own answer.
			if err := t.planLimit(l); err != nil && !errors.Is(err, errBodyDeferred) && !l.Shadow && !t.AuthFailed {
				return err
			}
		}
	}
	return nil
}

func (t *Ticket) planLimit(l *Limit) error {
	var caller string
	if l.FairBy != nil {
		if err := t.findKeys(l, l.FairBy); err != nil {
			return err
		}
		caller = t.keys[0]
	}
	err := t.prepareCost(l)
	if err == nil {
		err = t.findKeys(l, l.Key)
	}
	if err != nil {
		return err
	}
	for _, key := range t.keys {
		c := t.Add(l, key, t.Tier)
		c.Cost, c.caller, c.reserves = t.reservation(c), caller, l.settles && c.Rate != nil
		c.Refundable = c.reserves
		if t.Lacks&config.NeedsEnd != 0 {
			c.InFlight = 0
		}
		if l.CostFrom.LLM && c.Rate != nil && c.Cost > c.Rate.Rule.Capacity && !l.Shadow {
			return errNeverFits(c)
		}
		t.places, t.settles, t.queues = t.places || c.InFlight > 0, t.settles || c.reserves, t.queues || t.mayQueue(c)
	}
	return nil
}

// Close frees the request's places in flight, and the Ticket. What was reserved and not settled stays spent.
func (t *Ticket) Close() {
	if t.places || t.settles {
		t.Finish(false, nil)
	}
	t.Request, t.progress = Request{}, progress{}
	t.Reset()
	t.engine.tickets.Put(t)
}
