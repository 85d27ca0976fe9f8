// Package waitqueue holds requests that a limit would refuse until their turn comes.
//
// Each key has a line. Only the head of a line asks the store, so a waiter costs about
// one decision, and one that leaves costs nothing. Within a line, each caller's requests
// keep their order, and the head is that of the caller who holds the fewest places.
// Lines exist in one process: between instances, whoever asks first is first.
package waitqueue

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/algo"
)

// Errors with which Wait gives up. The request has spent nothing.
var (
	ErrTooLong = errors.New("the request's turn comes after its deadline")
	ErrFull    = errors.New("too many requests are waiting")
)

// Queue is the lines of one limit. The zero Queue is ready, and unbounded. It is safe
// for concurrent use, and starts no goroutine on the system's clock.
type Queue struct {
	// Clock replaces the system's clock. Set it before the first use.
	Clock Clock
	// MaxWaiting bounds the waiters of all lines together; 0 is no bound. At the bound,
	// the caller with the most waiting loses its newest request. After the first use, see SetMaxWaiting.
	MaxWaiting int

	waiting atomic.Int64 // changed under mu
	mu      sync.Mutex
	lines   map[string]*line
	longest callerHeap
	woken   time.Time // of the last Wake that found nobody waiting for its key
}

// Request describes a waiter.
type Request struct {
	Key string
	// Caller is who shares the key fairly with others. If it is always empty, the line is first come, first served.
	Caller string
	// Cost is what the request takes from the limit: 1 for a place.
	Cost int64
	// Arrived orders the line, so a request that moves between lines keeps its rank. Zero means now.
	Arrived time.Time
	// Deadline, on the queue's clock, ends the wait. Zero means none.
	Deadline time.Time
	// RetryAfter is the true wait from a refusal that the request has had since Arrived. It saves a decision.
	RetryAfter time.Duration

	// Rule is the limit's rate, from which a hopeless wait is known at once. It is zero for places.
	Rule algo.Rule
	// Peek returns the time until a cost fits the key. It may be nil. It is called at most once, and
	// only for a sliding window, where the numbers alone cannot say whether the deadline will be met.
	Peek func(cost int64) time.Duration
}

// Answer is what the head of a line learned by asking.
type Answer struct {
	// Done takes the request out of the line: it was admitted, it failed, or another limit
	// refused it, which must not hold up the requests behind it.
	Done bool
	// Wait is the time until the request fits, or 0 if nobody knows, as for places: the head then asks
	// again after Release or Wake, and from time to time. With Done, it is the time until
	// a cost of 1 fits again, or 0 if the next request should ask at once.
	Wait time.Duration
	// Spare is, with Done, the cost that still fits. That many requests then ask side by
	// side, so that the round trip to a shared store does not bound the line's speed.
	Spare int64
}

// Busy reports whether anyone waits for key. A new request must then call Wait without
// asking the store, or it would jump the line.
func (q *Queue) Busy(key string) bool {
	if q.waiting.Load() == 0 {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[key]
	return l != nil && l.waiting > 0
}

// SetMaxWaiting changes MaxWaiting. Those who already wait beyond a lowered bound stay.
func (q *Queue) SetMaxWaiting(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.MaxWaiting = n
}

// Len returns the number of waiters.
func (q *Queue) Len() int { return int(q.waiting.Load()) }

// Wait joins the key's line, and calls ask on this goroutine whenever it is the request's
// turn, until the answer is Done. Otherwise the error is ErrTooLong, ErrFull or the
// context's, and turn is the least time that the request would still have had to wait.
func (q *Queue) Wait(ctx context.Context, r Request, ask func() Answer) (turn time.Duration, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if r.Arrived.IsZero() {
		r.Arrived = q.Now()
	}
	w := &waiter{Request: r, signal: make(chan error, 1)}
	ahead, turn, err := q.join(w)
	if err != nil {
		return turn, err
	}
	defer q.leave(w)
	if !r.Deadline.IsZero() {
		if exact := w.peekTurn(ahead, turn, r.Deadline.Sub(q.Now())); w.misses(q.Now().Add(exact)) {
			return exact, ErrTooLong
		}
		defer q.at(r.Deadline, func() { q.expire(w) })()
	}
	for {
		select {
		case <-ctx.Done():
		case err = <-w.signal:
		}
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if err != nil {
			return w.turn, err
		}
		asked := q.Now()
		answer := ask()
		if q.answered(w, answer, asked); answer.Done {
			return 0, nil
		}
	}
}

// Hold notes that caller has taken one of key's places, with or without waiting. A waiter
// calls it inside ask. It is needed only where callers share a key fairly.
func (q *Queue) Hold(key, caller string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	c := q.callerOf(key, caller)
	c.held++
	q.reorder(c)
}

// Release undoes Hold, if there was one, and lets the head of the line ask for the
// place. Call it once the store has the place back.
func (q *Queue) Release(key, caller string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lines[key]
	if l == nil {
		return
	}
	if c := l.callers[caller]; c != nil && c.held > 0 {
		c.held--
		q.reorder(c)
	}
	if l.waiting > 0 {
		l.spare++
		q.wake(l)
	}
}

// Wake makes the head of key's line ask now, as after a refund or a reset.
func (q *Queue) Wake(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l := q.lines[key]; l != nil && l.waiting > 0 {
		q.wake(l)
	} else {
		q.woken = q.Now()
	}
}
