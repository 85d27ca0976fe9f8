package redisstore_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testutil/testenv"
	"github.com/weir/weir/redisstore"
)

const (
	roomyLimit, tightLimit = 1_000_000_000, 10
	loadKeys               = 8
)

// load keeps asking a store for a limit that is never reached, on several keys, and
// for one that soon is.
type load struct {
	t            *testing.T
	store        *redisstore.Store
	roomy, tight *store.Limit
	stop         func()

	shared, degraded         atomic.Int64 // decisions on roomy
	tightShared, tightInside atomic.Int64 // admissions on tight
}

func startLoad(t *testing.T, s *redisstore.Store) *load {
	awaitUp(t, s)
	l := &load{
		t: t, store: s,
		roomy: bind(t, s, "roomy", "sliding", fmt.Sprint(roomyLimit, "/day")),
		tight: bind(t, s, "tight", "token-bucket", fmt.Sprint(tightLimit, "/day")),
	}
	ctx, cancel := context.WithCancel(context.Background())
	var callers sync.WaitGroup
	l.stop = func() {
		cancel()
		callers.Wait()
	}
	t.Cleanup(l.stop)
	for caller := range loadKeys {
		callers.Go(func() {
			for ctx.Err() == nil {
				l.decide(take(l.roomy, fmt.Sprint(caller)), &l.shared, &l.degraded)
				l.decide(take(l.tight, "k"), &l.tightShared, &l.tightInside)
				time.Sleep(2 * time.Millisecond) // leaves the machine to other tests
			}
		})
	}
	l.await("shared decisions", &l.shared)
	return l
}

func (l *load) decide(op store.Op, shared, degraded *atomic.Int64) {
	start := time.Now()
	outcome, _ := apply(l.t, op)
	if took := time.Since(start); took > 5*time.Second {
		l.t.Errorf("a decision hung for %v", took)
	}
	if outcome.Admitted && outcome.Degraded {
		degraded.Add(1)
	} else if outcome.Admitted {
		shared.Add(1)
	}
}

// await waits for a count to grow by more than the tight limit could absorb.
func (l *load) await(what string, count *atomic.Int64) {
	l.t.Helper()
	from := count.Load()
	testenv.Eventually(l.t, what, func() bool { return count.Load() > from+5*tightLimit })
}

func (l *load) awaitOutage() {
	l.t.Helper()
	l.await("degraded decisions", &l.degraded)
}

// awaitRecovery is called when Redis is back.
func (l *load) awaitRecovery() {
	l.t.Helper()
	start := time.Now()
	if awaitUp(l.t, l.store); time.Since(start) > 5*time.Second {
		l.t.Errorf("the shared limit came back after %v", time.Since(start))
	}
	l.await("shared decisions", &l.shared)
}

// finish checks that no decision was charged twice in Redis, and that the process
// admitted at most one allowance of its own. Unless Redis lost keys, it also checks
// that every shared decision was charged.
func (l *load) finish(keysLost bool) {
	l.t.Helper()
	l.stop()
	var charged int64
	for key := range loadKeys {
		testenv.Eventually(l.t, "an answer from Redis", func() bool {
			outcome, ops := apply(l.t, peek(l.roomy, fmt.Sprint(key)))
			if !outcome.Degraded {
				charged += roomyLimit - ops[0].Remaining
			}
			return !outcome.Degraded
		})
	}
	// Each outage can have interrupted one decision of each caller.
	shared, doubtful := l.shared.Load(), min(l.degraded.Load(), int64(l.store.Health().Outages)*loadKeys)
	if charged > shared+doubtful || !keysLost && charged < shared {
		l.t.Errorf("Redis holds %d charges for %d decisions and %d interrupted ones", charged, shared, doubtful)
	}
	if l.tightInside.Load() > tightLimit || !keysLost && l.tightShared.Load() > tightLimit {
		l.t.Errorf("a limit of %d admitted %d on Redis and %d in the process", tightLimit, l.tightShared.Load(), l.tightInside.Load())
	}
}
