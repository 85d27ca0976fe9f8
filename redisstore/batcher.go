package redisstore

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/weir/weir/internal/store"
)

const (
	// callOps is the most steps in a call of several batches. It bounds how long
	// one script holds Redis up.
	callOps = 64
	// maxQueued bounds the calls that wait to be sent. One more is an outage.
	maxQueued = 1024
	// timeoutTicks is the number of the watchdog's ticks in the timeout.
	timeoutTicks = 10
)

var (
	errOut        = errors.New("the breaker is open")
	errResharding = fmt.Errorf("%w: a slot is being moved", store.ErrUnavailable)
	errClosed     = fmt.Errorf("%w: it has been closed", store.ErrUnavailable)
	errOverloaded = errors.New("too many decisions are waiting for Redis")
)

// batcher gathers concurrent batches into calls, and has a circuit breaker. A store has one,
// or where Redis has shards one for each tag, so that a dead master stops only its keys.
type batcher struct {
	store *Store
	tag   int

	mu                   sync.Mutex
	up                   bool // false while the breaker is open
	queue                []*call
	inFlight             []*call
	resuming             int // answered calls whose callers have not all returned
	load                 int // the steps of all those calls
	window               window
	open                 *call           // the newest call, while it takes more batches
	known                map[string]byte // the keys of the open call
	lastOps, lastBatches int             // the size of the last call sent
	watchdog             *time.Timer     // nil while no call is in flight
}

// newBatcher returns a batcher whose breaker is open.
func newBatcher(s *Store, tag int) *batcher {
	return &batcher{store: s, tag: tag, known: map[string]byte{}}
}

// run has Redis decide a batch. It returns errOut if the outage policy must instead.
func (b *batcher) run(ctx context.Context, steps batch) (store.Outcome, error) {
	c, at, err := b.join(steps)
	if err != nil {
		return store.Outcome{}, err
	}
	defer b.leave(c)
	select {
	case <-c.done:
	case <-ctx.Done():
		return store.Outcome{}, ctx.Err()
	}
	if c.err != nil {
		return store.Outcome{}, c.err
	}
	return c.settle(steps, at), nil
}

// join adds a batch to a call, and says where in the reply its results will be.
func (b *batcher) join(steps batch) (*call, int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.up {
		return nil, 0, errOut
	}
	if b.open == nil || steps.alone || b.open.ops+len(steps.ops) > callOps {
		if len(b.queue) == maxQueued {
			b.trip(errOverloaded)
			return nil, 0, errOut
		}
		b.open = newCall(b.lastOps)
		b.open.waiters.Store(1)
		b.queue = append(b.queue, b.open)
		clear(b.known)
	}
	c := b.open
	at := c.add(steps, b.known)
	c.waiters.Add(1)
	b.load += len(steps.ops)
	if steps.alone || c.ops >= callOps || b.window.distant() && c.ops*distantCalls >= b.load {
		b.open = nil
	}
	b.dispatch()
	if b.watchdog == nil {
		b.watchdog = time.AfterFunc(b.store.timeout/timeoutTicks, b.tick)
	}
	return c, at, nil
}

// leave notes that a caller, or the sender, is done with a call.
func (b *batcher) leave(c *call) {
	if c.waiters.Add(-1) > 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.resuming, b.load = b.resuming-1, b.load-c.ops
	b.dispatch()
}

// dispatch sends the calls that are due. One that is neither full nor old waits for room in the
// window. If Redis is distant, it also waits for the callers that were just answered, who are
// ready to run and may have more to ask.
func (b *batcher) dispatch() {
	distant := b.window.distant()
	for len(b.queue) > 0 && len(b.inFlight) < maxInFlight {
		c := b.queue[0]
		if c == b.open && c.age == 0 && (len(b.inFlight) >= b.window.size() || distant && b.resuming > 0) {
			return
		}
		b.queue, b.inFlight = slices.Delete(b.queue, 0, 1), append(b.inFlight, c)
		b.store.senders.do(sendJob{b, c, !distant && b.lastBatches > 1})
	}
}

// send runs a call. It goes by no caller's context, since the call is shared.
func (b *batcher) send(c *call, crowded bool) {
	if crowded {
		runtime.Gosched() // lets callers that are ready to run join the call
	}
	b.mu.Lock()
	if b.open == c {
		b.open = nil
	}
	b.lastOps, b.lastBatches = c.ops, c.batches
	abandoned := c.err != nil
	b.mu.Unlock()
	if abandoned {
		return
	}

	s, start := b.store, time.Now()
	answer, err := c.send(context.Background(), s.currentClient(), s.clock)
	roundTrip := time.Since(start)
	if refusal, ok := rueidis.IsRedisErr(err); ok && refusal.IsTryAgain() {
		err = errResharding
	}
	if err == nil && s.observeCall != nil {
		s.observeCall(roundTrip)
	}
	if b.complete(c, answer, err, roundTrip) {
		close(c.done)
		b.leave(c)
	}
}

// complete ends a call, and reports whether its callers still wait for it.
func (b *batcher) complete(c *call, answer reply, err error, roundTrip time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.inFlight, c)
	switch {
	case i < 0: // the breaker has answered them
		return false
	case err == nil:
		b.window.observe(roundTrip)
		b.store.calls.Add(1)
		b.store.decisions.Add(uint64(c.batches))
	case !errors.Is(err, errResharding):
		b.trip(err)
		return false
	}
	c.reply, c.err = answer, err
	b.inFlight, b.resuming = slices.Delete(b.inFlight, i, i+1), b.resuming+1
	b.dispatch()
	return true
}

// tick ages the calls, from when they were queued, so the oldest is in flight. The timeout
// is counted in ticks, each of which first waits its turn behind every runnable goroutine:
// time in which this process was too busy to read a reply is not held against Redis.
func (b *batcher) tick() {
	runtime.Gosched()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.inFlight {
		if c.age++; c.age >= timeoutTicks {
			b.trip(fmt.Errorf("no answer within %s", b.store.timeout))
			break
		}
	}
	if len(b.inFlight)+len(b.queue) == 0 {
		b.watchdog = nil
		return
	}
	for _, c := range b.queue {
		c.age++
	}
	b.dispatch()
	b.watchdog.Reset(b.store.timeout / timeoutTicks)
}

// trip opens the breaker.
func (b *batcher) trip(cause error) {
	b.store.markDown(cause, func() { b.store.reconnectLoop(b) })
	b.abandon()
}

// abandon leaves every caller, now and later, to the outage policy.
func (b *batcher) abandon() {
	for _, c := range slices.Concat(b.inFlight, b.queue) {
		c.err, b.load = errOut, b.load-c.ops
		close(c.done)
	}
	b.up, b.inFlight, b.queue, b.open, b.window = false, nil, nil, nil, window{}
}

// setUp closes the breaker, or opens it with no attempt to reconnect.
func (b *batcher) setUp(up bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.abandon()
	b.up = up
}

func (b *batcher) isUp() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.up
}
