package weir

import (
	"context"
	"errors"
	"sync"

	"github.com/weir/weir/internal/store"
)

// MaxChecks is the most checks that one decision takes.
const MaxChecks = store.MaxOps

// Check is a question for one limiter: a key and a cost. Its methods return a changed copy. The
// limiters of checks that are decided together must all count in memory, or all in one shared store.
type Check struct {
	limiter  *Limiter
	key      string
	cost     int
	policy   Policy // zero for the limiter's own
	result   *Result
	shadow   bool
	pausable bool
}

// Check returns the check of one request for key.
func (l *Limiter) Check(key string) Check { return Check{limiter: l, key: key, cost: 1} }

// Cost sets another cost than 1.
func (c Check) Cost(cost int) Check {
	c.cost = cost
	return c
}

// WithPolicy applies other numbers than the limiter's, such as those of a tenant's plan. The key
// keeps what it has used when its numbers change. The algorithm must be the limiter's own.
// The zero Policy means the limiter's numbers.
func (c Check) WithPolicy(policy Policy) Check {
	c.policy = policy
	return c
}

// Shadow makes the check count without ever refusing, to try a limit out. Its [Result] says whether it would have.
func (c Check) Shadow() Check {
	c.shadow = true
	return c
}

// Report has the check's own result written to result, whenever it is decided without an error.
func (c Check) Report(result *Result) Check {
	c.result = result
	return c
}

// UnlessPaused also refuses the check while [Limiter.Pause] holds its key. It counts twice towards [MaxChecks].
func (c Check) UnlessPaused() Check {
	c.pausable = true
	return c
}

// AllowAll counts a request against every check if all of them fit, and otherwise
// against none. With no checks, the request is allowed.
func AllowAll(ctx context.Context, checks ...Check) (Decision, error) {
	if len(checks) == 1 {
		if d, decided := checks[0].allowLocally(); decided {
			return d, nil
		}
	}
	return decide(ctx, store.Take, nil, checks...)
}

// batch is the steps behind some checks: one for each, in their order, and then those that look for a pause.
type batch struct {
	ops     []store.Op
	outcome store.Outcome
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (b *batch) free() {
	clear(b.ops)
	b.ops = b.ops[:0]
	batches.Put(b)
}

// decide stands behind every verb. If keep is not nil, it gets what an admitted request spent.
func decide(ctx context.Context, verb store.Verb, keep *Reservation, checks ...Check) (Decision, error) {
	b, _ := batches.Get().(*batch)
	defer b.free()
	var d Decision
	err := b.plan(verb, keep != nil, checks)
	if err == nil {
		d, err = b.run(ctx, keep, checks)
	}
	if verb == store.Take {
		b.observe(ctx, checks, err)
	}
	return d, err
}

func (b *batch) plan(verb store.Verb, kept bool, checks []Check) error {
	for i := range checks {
		c := &checks[i]
		if c.limiter == nil {
			return errors.New("a check has no limiter: make it with Limiter.Check")
		}
		limit, err := c.limiter.limitFor(&c.policy)
		if c.limiter.policy.places && !kept && (verb == store.Take || verb == store.Charge) {
			err = errors.New("a place in flight must be given back: take it with Reserve, and call Release")
		}
		if err != nil {
			return &LimitError{Name: c.limiter.Name(), Err: err}
		}
		b.ops = append(b.ops, store.Op{})
		op := &b.ops[i]
		op.Limit, op.Key, op.Verb, op.Cost, op.Final = limit, c.key, verb, int64(c.cost), !kept
		if c.shadow {
			op.Verb = store.Try
		}
	}
	return b.planPauses(checks)
}

func (b *batch) run(ctx context.Context, keep *Reservation, checks []Check) (_ Decision, err error) {
	if b.outcome, err = store.Apply(ctx, b.ops); err != nil {
		return Decision{}, namedAsLimiter(err, checks)
	}
	ops := b.ops[:len(checks)]
	for i := range ops {
		if checks[i].limiter.policy.places { // the store knows only when a lease would lapse
			ops[i].Wait, ops[i].ResetAfter = placeRetryAfter, 0
		}
	}
	b.applyPauses(checks)
	if keep != nil && b.outcome.Admitted {
		keep.hold(ops, checks)
	}
	d := Decision{Verdict: Verdict{Allowed: true, Degraded: b.outcome.Degraded}}
	decider := store.Decider(ops)
	for i := range ops {
		op, c := &ops[i], &checks[i]
		if op == decider {
			d = Decision{Verdict{op.Allowed, d.Degraded, int32(i)}, int(op.Remaining), op.RetryAfter(), op.ResetAfter}
		}
		if c.result != nil {
			c.describe(c.result, &op.Result, b.outcome)
		}
	}
	return d, nil
}

// namedAsLimiter gives an error the name of its limiter, where the store knows another.
func namedAsLimiter(err error, checks []Check) error {
	if cause, ok := errors.AsType[*LimitError](err); ok {
		for i := range checks {
			if l := checks[i].limiter; l.limit.Name == cause.Name && l.name != cause.Name {
				return &LimitError{Name: l.name, Err: cause.Err}
			}
		}
	}
	return err
}
