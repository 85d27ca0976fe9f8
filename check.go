package weir

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
)

// Check is a question for one limiter: a key and a cost. The limiters of checks that
// are decided together must all count in memory, or all in one shared store.
type Check struct {
	limiter *Limiter
	key     string
	cost    int
}

// Check returns the check of one request for key.
func (l *Limiter) Check(key string) Check { return Check{l, key, 1} }

// Cost returns the check with another cost than 1.
func (c Check) Cost(cost int) Check {
	c.cost = cost
	return c
}

// AllowAll counts a request against every check if all of them fit, and otherwise
// against none. With no checks, the request is allowed.
func AllowAll(ctx context.Context, checks ...Check) (Decision, error) {
	if len(checks) == 1 && checks[0].limiter != nil {
		return checks[0].limiter.AllowN(ctx, checks[0].key, checks[0].cost)
	}
	return decide(ctx, store.Take, nil, checks...)
}

// WaitAll blocks until [AllowAll] passes. If the context ends first, it returns the
// context's error. Waiters hold no place in a queue, so they pass in no fixed order.
func WaitAll(ctx context.Context, checks ...Check) error {
	for ctx.Err() == nil {
		d, err := AllowAll(ctx, checks...)
		if d.Allowed || err != nil {
			return err
		}
		select {
		case <-checks[d.DecidedBy].retryTimer(ctx, d.RetryAfter):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// retryTimer fires once a refused check's wait is over, by its store's clock.
func (c Check) retryTimer(ctx context.Context, wait time.Duration) <-chan time.Time {
	var clock Clock
	if local, ok := c.limiter.limit.Store.(*memory.Store); ok {
		clock, _ = local.Clock().(Clock)
	}
	if clock == nil {
		return time.After(wait)
	}
	timer := clock.After(wait)
	// A replaced clock may have leapt between the decision and the timer.
	if d, _ := decide(ctx, store.Peek, nil, c); d.RetryAfter <= wait-min(wait, time.Millisecond) {
		return clock.After(0)
	}
	return timer
}

var batches = sync.Pool{New: func() any { return new([]store.Op) }}

// decide stands behind every verb. If keep is not nil, it gets the steps of an
// admitted batch, with their receipts.
func decide(ctx context.Context, verb store.Verb, keep *[]store.Op, checks ...Check) (Decision, error) {
	batch := batches.Get().(*[]store.Op)
	defer func() {
		clear(*batch)
		*batch = (*batch)[:0]
		batches.Put(batch)
	}()
	for _, c := range checks {
		if c.limiter == nil {
			return Decision{}, errors.New("a check has no limiter: make it with Limiter.Check")
		}
		*batch = append(*batch, store.Op{Limit: c.limiter.limit, Key: c.key, Verb: verb, Cost: int64(c.cost)})
	}
	ops := *batch
	outcome, err := store.Apply(ctx, ops)
	if err != nil {
		return Decision{}, err
	}
	if keep != nil && outcome.Admitted {
		*keep = append(*keep, ops...)
	}
	d := Decision{Verdict: Verdict{Allowed: true, Degraded: outcome.Degraded}}
	decider := store.Decider(ops)
	for i := range ops {
		if op := &ops[i]; op == decider {
			d = Decision{Verdict{op.Allowed, d.Degraded, int32(i)}, int(op.Remaining), op.RetryAfter(), op.ResetAfter}
		}
	}
	return d, nil
}
