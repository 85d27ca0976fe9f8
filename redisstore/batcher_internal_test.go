package redisstore

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// A call that stayed counted would hold every later one back until the watchdog's next tick.
func TestCallersThatLeaveADistantRedisHoldNoCallBack(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	proxy := node.StartProxy()
	proxy.DelayReplies(10 * time.Millisecond)
	s, err := Open(t.Context(), proxy.URL(), WithTimeout(time.Hour), WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	limit, err := s.Bind(store.Spec{Name: "a", Rule: storetest.Rule(t, "fixed", "1000/day", 0)})
	if err != nil {
		t.Fatal(err)
	}
	b := (*s.batchers.Load())[0]
	load := func(midway func()) {
		var callers sync.WaitGroup
		for caller := range 64 {
			callers.Go(func() {
				for round := range 10 {
					if caller == 0 && round == 5 {
						midway()
					}
					patience := []time.Duration{time.Minute, time.Millisecond}[(caller+round)%2]
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					if _, err := store.Apply(ctx, []store.Op{{Limit: limit, Key: strconv.Itoa(caller), Cost: 1}}); err != nil && patience == time.Minute {
						t.Error(err)
					}
					cancel()
				}
			})
		}
		callers.Wait()
		testenv.Eventually(t, "nothing to be counted", func() bool {
			b.mu.Lock()
			defer b.mu.Unlock()
			return b.load == 0 && b.resuming == 0
		})
	}
	load(func() {})
	if health := s.Health(); health.Outages != 0 || health.Calls >= health.Decisions {
		t.Errorf("the callers did not share calls: %+v", health)
	}
	load(func() { node.Kill() })
}
