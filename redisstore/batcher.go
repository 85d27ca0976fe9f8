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
	// With steadyCalls in flight, Redis works on one while the other's callers are
	// served. Beyond them, up to maxCalls, only a full call or an old one is sent.
	steadyCalls, maxCalls = 2, 32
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

// batcher gathers concurrent batches into calls, and has a breaker. A store has one
// batcher, or on a cluster one for each tag, so that a dead master stops only its keys.
type batcher struct {
	store *Store
	tag   int

	mu                   sync.Mutex
	client               rueidis.Client // nil while the breaker is open
	queue                []*call
	inFlight             []*call
	open                 *call           // the last of the queue, if it takes more batches
	known                map[string]byte // the keys of the open call
	lastOps, lastBatches int             // the size of the last call sent
	watchdog             *time.Timer     // nil while the batcher is idle
}

func newBatcher(s *Store, tag int, client rueidis.Client) *batcher {
	return &batcher{store: s, tag: tag, client: client, known: map[string]byte{}}
}

// run has Redis decide a batch. It returns errOut if the outage policy must instead.
func (l *batcher) run(ctx context.Context, b batch) (store.Outcome, error) {
	c, at, err := l.join(b)
	if err != nil {
		return store.Outcome{}, err
	}
	if cancelled := ctx.Done(); cancelled == nil {
		<-c.done
	} else {
		select {
		case <-c.done:
		case <-cancelled:
			return store.Outcome{}, ctx.Err()
		}
	}
	if c.err != nil {
		return store.Outcome{}, c.err
	}
	return c.settle(b, at), nil
}

func (l *batcher) join(b batch) (*call, int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == nil {
		return nil, 0, errOut
	}
	if l.open == nil || b.alone || l.open.ops+len(b.ops) > callOps {
		if len(l.queue) == maxQueued {
			l.trip(errOverloaded)
			return nil, 0, errOut
		}
		l.open = newCall(l.lastOps)
		l.queue = append(l.queue, l.open)
		clear(l.known)
	}
	c := l.open
	at := c.add(b, l.known)
	if b.alone || c.ops >= callOps {
		l.open = nil
	}
	l.dispatch()
	if l.watchdog == nil {
		l.watchdog = time.AfterFunc(l.store.timeout/timeoutTicks, l.tick)
	}
	return c, at, nil
}

// dispatch sends the calls that are due.
func (l *batcher) dispatch() {
	for len(l.queue) > 0 && len(l.inFlight) < maxCalls {
		c := l.queue[0]
		if c == l.open && c.age == 0 && len(l.inFlight) >= steadyCalls {
			return
		}
		l.queue, l.inFlight = slices.Delete(l.queue, 0, 1), append(l.inFlight, c)
		l.store.senders.do(sendJob{l, c, l.client, l.lastBatches > 1})
	}
}

// send sends a call. It goes by no caller's context, since the call is shared.
func (l *batcher) send(c *call, client rueidis.Client, crowded bool) {
	if crowded {
		runtime.Gosched() // lets callers that are ready to run join the call
	}
	l.mu.Lock()
	if l.open == c {
		l.open = nil
	}
	l.lastOps, l.lastBatches = c.ops, c.batches
	l.mu.Unlock()

	answer, err := c.send(context.Background(), client, l.store.clock)
	if refusal, ok := rueidis.IsRedisErr(err); ok && refusal.IsTryAgain() {
		l.complete(c, reply{}, errResharding, nil)
		return
	}
	l.complete(c, answer, nil, err)
}

// complete ends a call. A failure opens the breaker, while err only goes to the callers.
func (l *batcher) complete(c *call, answer reply, err, failure error) {
	l.mu.Lock()
	switch i := slices.Index(l.inFlight, c); {
	case i < 0: // the breaker has answered its callers
	case failure != nil:
		l.trip(failure)
	default:
		l.inFlight = slices.Delete(l.inFlight, i, i+1)
		l.dispatch()
		if c.reply, c.err = answer, err; err == nil {
			l.store.calls.Add(1)
			l.store.decisions.Add(uint64(c.batches))
		}
		defer close(c.done)
	}
	l.mu.Unlock()
}

// tick ages the calls, from when they were queued, so the oldest is in flight. The timeout
// is counted in ticks, each of which first waits its turn behind every runnable goroutine:
// time in which this process was too busy to read a reply is not held against Redis.
func (l *batcher) tick() {
	runtime.Gosched()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.inFlight {
		if c.age++; c.age >= timeoutTicks {
			l.trip(fmt.Errorf("no answer within %s", l.store.timeout))
			break
		}
	}
	if len(l.inFlight) == 0 {
		l.watchdog = nil
		return
	}
	for _, c := range l.queue {
		c.age++
	}
	l.dispatch()
	l.watchdog.Reset(l.store.timeout / timeoutTicks)
}

// trip opens the breaker.
func (l *batcher) trip(cause error) {
	l.store.fail(l, cause)
	l.abandon()
}

// abandon leaves every caller, now and later, to the outage policy.
func (l *batcher) abandon() {
	for _, c := range slices.Concat(l.inFlight, l.queue) {
		c.err = errOut
		close(c.done)
	}
	l.client, l.inFlight, l.queue, l.open = nil, nil, nil, nil
}

// use closes the breaker, or with nil opens it for good.
func (l *batcher) use(client rueidis.Client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.abandon()
	l.client = client
}
