package redisstore_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
	"github.com/weir/weir/redisstore"
	"github.com/weir/weir/weirtest"
)

// patient is for tests in which a slow machine must not count as an outage.
var patient = redisstore.WithTimeout(time.Minute)

func open(ctx context.Context, t *testing.T, url string, options ...redisstore.Option) *redisstore.Store {
	t.Helper()
	quiet := redisstore.WithLogger(slog.New(slog.DiscardHandler))
	s, err := redisstore.Open(ctx, url, append([]redisstore.Option{quiet}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func awaitUp(t *testing.T, s *redisstore.Store) {
	t.Helper()
	testenv.Eventually(t, "the store to be up", func() bool { return s.Health().Up })
}

// nodeAndStore starts a Redis, and a patient store that is connected to it.
func nodeAndStore(t *testing.T) (*redistest.Node, *redisstore.Store) {
	node := redistest.Start(t)
	s := open(t.Context(), t, node.URL(), patient)
	awaitUp(t, s)
	return node, s
}

// at opens stores on a running Redis.
func at(url string, options ...redisstore.Option) storetest.Opener {
	return func(t *testing.T, clock *weirtest.Clock) store.Store {
		s := open(t.Context(), t, url, append([]redisstore.Option{patient, redisstore.WithClock(clock)}, options...)...)
		awaitUp(t, s)
		return s
	}
}

func inMemory(_ *testing.T, clock *weirtest.Clock) store.Store {
	return memory.New(memory.Options{Clock: clock})
}

// bind binds a limit that tells the time by Redis.
func bind(t *testing.T, s store.Store, name, algorithm, rate string) *store.Limit {
	t.Helper()
	limit, err := s.Bind(store.Spec{Name: name, Rule: storetest.Rule(t, algorithm, rate, 0)})
	if err != nil {
		t.Fatal(err)
	}
	return limit
}

// apply runs a batch that may be degraded. Any goroutine may call it.
func apply(t *testing.T, ops ...store.Op) (store.Outcome, []store.Op) {
	t.Helper()
	outcome, err := store.Apply(context.Background(), ops)
	if err != nil {
		t.Error(err)
	}
	return outcome, ops
}

func take(limit *store.Limit, key string) store.Op { return store.Op{Limit: limit, Key: key, Cost: 1} }

func peek(limit *store.Limit, key string) store.Op {
	return store.Op{Limit: limit, Key: key, Verb: store.Peek}
}

// race starts n callers at once, and counts those that report true.
func race(n int, call func(i int) bool) int {
	var (
		count   atomic.Int64
		callers sync.WaitGroup
		start   = make(chan struct{})
	)
	for i := range n {
		callers.Go(func() {
			if <-start; call(i) {
				count.Add(1)
			}
		})
	}
	close(start)
	callers.Wait()
	return int(count.Load())
}

// journal is a log that tests can read.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (j *journal) option() redisstore.Option {
	return redisstore.WithLogger(slog.New(slog.NewTextHandler(j, nil)))
}
