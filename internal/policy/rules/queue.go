package rules

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/waitqueue"
)

// WaitOutcome is how a wait in a queue ended.
type WaitOutcome string

// The ends of a wait.
const (
	WaitServed  WaitOutcome = "served"
	WaitTooLong WaitOutcome = "too_long"
	WaitDropped WaitOutcome = "dropped" // from a full queue
	WaitLeft    WaitOutcome = "left"
)

// queuedBody is the most that is read of a waiting request's body. An HTTP/1 server notices
// that a client has left only once it has read the body.
const queuedBody = 64 << 10

func (t *Ticket) mayQueue(c *Check) bool {
	return t.MayWait && c.Limit.MaxWait > 0 && !c.Limit.Shadow && !t.AuthFailed && (c.InFlight > 0 || c.Rate != nil && !c.Unlimited)
}

// takeInTurn is take for a request that may wait. It holds and spends nothing while it does.
func (t *Ticket) takeInTurn(ctx context.Context) (err error) {
	arrived := t.engine.now()
	next := t.busyQueue()
	if next == nil {
		err = t.take(ctx)
	} else { // others come first, but a request that another limit refuses need not join them
		err = t.run(ctx, preview)
	}
	if err == nil && !t.Admitted {
		next = t.nextQueue(arrived)
	}
	if err == nil && next != nil && t.bodyHidesLeaving() {
		// The request has arrived only once its body has, so a slow upload uses up none of its wait.
		_, err = fields.Buffer(t.Body, queuedBody+1)
		began := arrived
		arrived = t.engine.now()
		next.Wait = max(0, next.Wait-arrived.Sub(began))
	}
	for err == nil && next != nil {
		next, err = t.wait(ctx, next, arrived)
	}
	return err
}

// bodyHidesLeaving reports whether reading the body can help to see the client leave.
func (t *Ticket) bodyHidesLeaving() bool {
	return t.Body != nil && *t.Body != http.NoBody && !t.Multiplexed && t.contentLength() <= queuedBody
}

func (t *Ticket) busyQueue() *Check {
	for i := range t.Checks {
		if c := &t.Checks[i]; t.mayQueue(c) && c.Limit.queue.Busy(c.Key) {
			return c
		}
	}
	return nil
}

// nextQueue returns the check in whose queue a refused request should wait, or nil if the refusal stands.
// A rate comes before a place, so that a caller's own excess stays out of a queue that all share.
func (t *Ticket) nextQueue(arrived time.Time) (next *Check) {
	waited := t.engine.now().Sub(arrived)
	for i := range t.Checks {
		switch c := &t.Checks[i]; {
		case !c.refuses():
		case !t.mayQueue(c), c.Reason == BannedByLimit, c.Reason == OverRate && waited+c.Wait > c.Limit.MaxWait:
			return nil
		case next == nil, c.Reason == OverRate && (next.Reason != OverRate || c.Wait > next.Wait):
			next = c
		}
	}
	return next
}

// wait holds the request in c's queue, and returns the queue that it must go on to, if any.
func (t *Ticket) wait(ctx context.Context, c *Check, arrived time.Time) (next *Check, err error) {
	l, began := c.Limit, t.engine.now()
	turn, left := l.queue.Wait(ctx, t.waiter(ctx, c, arrived), func() waitqueue.Answer {
		if next, err = nil, t.take(ctx); err != nil {
			return waitqueue.Answer{Done: true}
		}
		if t.Admitted {
			return t.spare(c)
		}
		next = t.nextQueue(arrived)
		return waitqueue.Answer{Done: next == nil || !c.refuses(), Wait: c.rateWait()}
	})
	outcome := WaitServed
	switch {
	case errors.Is(left, waitqueue.ErrFull):
		outcome, next = WaitDropped, nil
		c.Reason, c.Wait, t.Admitted = QueueFull, max(turn, inFlightWait), false
	case errors.Is(left, waitqueue.ErrTooLong):
		outcome, next = WaitTooLong, nil
		t.missTurn(c, turn)
	case left != nil:
		outcome, err = WaitLeft, left
	case err == nil && c.refuses():
		outcome = WaitTooLong
	}
	l.monitor.Waited(l.Name, outcome, t.engine.now().Sub(began))
	return next, err
}

func (c *Check) rateWait() time.Duration {
	if c.Reason == OverRate {
		return c.Wait
	}
	return 0
}

func (t *Ticket) waiter(ctx context.Context, c *Check, arrived time.Time) waitqueue.Request {
	r := waitqueue.Request{Key: c.Key, Caller: c.caller, Cost: 1, Arrived: arrived, Deadline: arrived.Add(c.Limit.MaxWait), RetryAfter: c.rateWait()}
	if c.Rate != nil && !c.Unlimited {
		r.Cost, r.Rule = c.Cost, c.Rate.Rule
		r.Peek = func(cost int64) time.Duration {
			ops := []store.Op{{Limit: c.Rate, Key: c.Key, Verb: store.Peek, Cost: cost}}
			_, _ = store.Apply(ctx, ops) // without an answer, the request waits and sees
			return ops[0].RetryAfter()
		}
	}
	return r
}

// spare tells the queue how much room an admitted request has left behind it.
func (t *Ticket) spare(c *Check) waitqueue.Answer {
	a, rate, place := waitqueue.Answer{Done: true}, t.RateOf(c), t.PlaceOf(c)
	if rate == nil || c.Unlimited {
		a.Spare = place.Remaining
		return a
	}
	if a.Spare = rate.Remaining; a.Spare == 0 {
		a.Wait = rate.Wait
	}
	if place != nil && place.Remaining < a.Spare/c.Cost {
		a.Spare = place.Remaining * c.Cost
	}
	return a
}

// missTurn refuses a request whose turn is at least so far off.
func (t *Ticket) missTurn(c *Check, turn time.Duration) {
	t.Admitted, c.Wait = false, 0
	if c.InFlight > 0 && turn == 0 {
		c.Reason, c.Wait = TooManyInFlight, inFlightWait
	} else {
		t.fail(c, OverRate, turn)
	}
}
