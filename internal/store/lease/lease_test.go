package lease_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/lease"
	"github.com/weir/weir/internal/store/memory"
)

// flaky is a store that counts its batches, and fails them while it is down.
type flaky struct {
	store.Store
	batches atomic.Int64
	down    atomic.Bool
}

func (f *flaky) Run(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	if f.batches.Add(1); f.down.Load() {
		return store.Outcome{}, store.ErrUnavailable
	}
	inner := *ops[0].Limit
	inner.Store = f.Store
	for i := range ops {
		defer func(outer *store.Limit) { ops[i].Limit = outer }(ops[i].Limit)
		ops[i].Limit = &inner
	}
	return f.Store.Run(ctx, ops)
}

func places(t *testing.T, n int64) (*flaky, func(store.Verb, string) *store.Op) {
	t.Helper()
	f := &flaky{Store: memory.New(memory.Options{})}
	rule, _ := lease.Rule(n)
	bound, err := f.Bind(new(lease.Keeper).Spec("streams", rule))
	if err != nil {
		t.Fatal(err)
	}
	limit := *bound
	limit.Store = f
	return f, func(verb store.Verb, key string) *store.Op {
		ops := []store.Op{{Limit: &limit, Key: key, Verb: verb, Cost: 1}}
		if _, err := store.Apply(t.Context(), ops); err != nil {
			t.Fatal(err)
		}
		return &ops[0]
	}
}

func TestHeldPlacesLastForHoursAndCostFewRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, apply := places(t, 1000)
		var keeper lease.Keeper
		var held []*lease.Lease
		for i := range 600 {
			held = append(held, keeper.Hold(apply(store.Take, []string{"a", "b"}[i%2])))
			time.Sleep(17 * time.Millisecond)
		}
		f.batches.Store(0)
		time.Sleep(2 * time.Hour)
		if n := f.batches.Load(); n > 2*60*12+20 {
			t.Errorf("%d round trips, want about one every five seconds", n)
		}
		for i, l := range held {
			if left := apply(store.Peek, []string{"a", "b"}[i%2]).Remaining; left != int64(700+i/2) {
				t.Fatalf("after %d releases, %d places are free", i, left)
			}
			for range 2 {
				if err := l.Release(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
}

func TestAPlaceSurvivesAShortOutageAndLapsesWithoutItsKeeper(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, apply := places(t, 1)
		var failures atomic.Int64
		keeper := lease.Keeper{OnError: func(error) { failures.Add(1) }}
		l := keeper.Hold(apply(store.Take, "a"))
		outage := func(length time.Duration) {
			f.down.Store(true)
			time.Sleep(length)
			f.down.Store(false)
		}
		time.Sleep(61 * time.Second)
		outage(10 * time.Second)
		time.Sleep(12 * time.Second)
		if apply(store.Peek, "a").Allowed || failures.Load() != 2 {
			t.Errorf("the place was lost after %d failed renewals", failures.Load())
		}
		if outage(23 * time.Second); !apply(store.Peek, "a").Allowed {
			t.Error("the place did not lapse")
		}
		_ = l.Release(t.Context())
	})
}
