package weir

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/waitqueue"
)

// Wait blocks until one request for key is allowed, and counts it. See [WaitAll].
func (l *Limiter) Wait(ctx context.Context, key string) error { return l.WaitN(ctx, key, 1) }

// WaitN is Wait for a request of the given cost.
func (l *Limiter) WaitN(ctx context.Context, key string, cost int) error {
	return WaitAll(ctx, l.Check(key).Cost(cost))
}

// WaitAll blocks until [AllowAll] passes. Those who wait for one key of a limiter pass in the order
// in which they came, though Allow does not wait behind them, and nor do other processes.
//
// If the context ends first, WaitAll returns its error, and has spent nothing. If the turn cannot
// come before the context's deadline, it returns [context.DeadlineExceeded] at once. A decision that
// is already on its way to Redis is awaited, for no longer than the store's timeout, and may still pass.
func WaitAll(ctx context.Context, checks ...Check) error {
	_, err := wait(ctx, nil, checks)
	return err
}

// waiter is a request that waits in the line of one check at a time: the one that refused it last.
type waiter struct {
	*batch
	checks   []Check
	keep     *Reservation
	decision Decision
	err      error
}

func wait(ctx context.Context, keep *Reservation, checks []Check) (Decision, error) {
	b, _ := batches.Get().(*batch)
	defer b.free()
	w := waiter{batch: b, checks: checks, keep: keep}
	if w.err = ctx.Err(); w.err == nil {
		w.err = b.plan(store.Take, keep != nil, checks)
	}
	if w.err == nil {
		w.run(ctx)
	}
	if b.observe(ctx, checks, w.err); w.err != nil {
		return Decision{}, w.err
	}
	return w.decision, nil
}

func (w *waiter) run(ctx context.Context) {
	var arrived time.Time
	if len(w.checks) > 0 {
		arrived = w.checks[0].limiter.queue.Now()
	}
	line := w.busyLine()
	if line < 0 {
		w.decide(ctx)
		line = int(w.decision.DecidedBy)
	}
	for ; w.err == nil && !w.decision.Allowed; line = int(w.decision.DecidedBy) {
		queue := &w.checks[line].limiter.queue
		_, err := queue.Wait(ctx, w.request(ctx, line, arrived), func() waitqueue.Answer { return w.ask(ctx, line) })
		if errors.Is(err, waitqueue.ErrTooLong) {
			w.err = context.DeadlineExceeded
		} else if err != nil {
			w.err = err
		}
	}
}

// busyLine returns the first check for whose key others wait, or -1. A cost
// that can never fit joins no line, so that it gets its error at once.
func (w *waiter) busyLine() int {
	line := -1
	for i := range w.checks {
		switch c := &w.checks[i]; {
		case c.shadow:
		case c.cost < 0 || int64(c.cost) > w.ops[i].Limit.Rule.Capacity:
			return -1
		case line < 0 && c.limiter.queue.Busy(c.key):
			line = i
		}
	}
	return line
}

func (w *waiter) request(ctx context.Context, line int, arrived time.Time) waitqueue.Request {
	c, op := &w.checks[line], w.ops[line]
	r := waitqueue.Request{Key: op.Key, Cost: op.Cost, Arrived: arrived}
	if c.limiter.queue.Clock == nil { // a deadline says nothing about a replaced clock
		r.Deadline, _ = ctx.Deadline()
	}
	if c.limiter.policy.places {
		return r
	}
	r.Rule, r.RetryAfter = op.Limit.Rule, w.decision.RetryAfter
	r.Peek = func(cost int64) time.Duration {
		peek := []store.Op{op}
		peek[0].Verb, peek[0].Cost = store.Peek, cost
		if _, err := store.Apply(ctx, peek); err != nil {
			return 0 // the request meets the error at its turn
		}
		return peek[0].RetryAfter()
	}
	return r
}

// decide awaits the store's answer even if ctx ends meanwhile, or a waiter could spend without knowing it.
func (w *waiter) decide(ctx context.Context) {
	w.decision, w.err = w.batch.run(context.WithoutCancel(ctx), w.keep, w.checks)
}

func (w *waiter) ask(ctx context.Context, line int) waitqueue.Answer {
	w.decide(ctx)
	op, limiter := &w.ops[line], w.checks[line].limiter
	if w.err != nil || !w.decision.Allowed && int(w.decision.DecidedBy) != line {
		return waitqueue.Answer{Done: true}
	}
	answer := waitqueue.Answer{Done: w.decision.Allowed}
	known := !limiter.policy.places || op.Wait > placeRetryAfter // a place's wait is a guess, unless it is paused
	if known && (!op.Allowed || op.Remaining == 0) {
		answer.Wait = op.Wait
	}
	if !limiter.inMemory { // in memory, asking one by one is as fast
		answer.Spare = op.Remaining
	}
	return answer
}
