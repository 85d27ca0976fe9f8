package weir_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/redisstore"
)

func TestWaitersPassInOrderAndASmallCostDoesNotOvertake(t *testing.T) {
	eachPolicy(t, 5, time.Second, func(t *testing.T, policy weir.Policy) {
		synctest.Test(t, func(t *testing.T) {
			limiter := must(weir.New("a", policy))
			must(limiter.AllowN(t.Context(), "k", 4))
			passed := make(chan int, 6)
			for i, cost := range []int{5, 1, 5, 1, 5, 1} {
				go func() {
					if err := limiter.WaitN(t.Context(), "k", cost); err != nil {
						t.Error(err)
					}
					passed <- i
				}()
				synctest.Wait()
			}
			if err := limiter.WaitN(t.Context(), "k", 6); !errors.Is(err, weir.ErrCost) {
				t.Errorf("a cost that never fits got %v", err)
			}
			for want := range 6 {
				if got := <-passed; got != want {
					t.Errorf("waiter %d passed in place %d", got, want)
				}
			}
		})
	})
}

func TestAHopelessWaitFailsAtOnce(t *testing.T) {
	eachPolicy(t, 1, time.Second, func(t *testing.T, policy weir.Policy) {
		synctest.Test(t, func(t *testing.T) {
			limiter, start := must(weir.New("a", policy)), time.Now()
			for range 10 {
				go func() { _ = limiter.Wait(t.Context(), "k") }()
			}
			synctest.Wait()
			for _, c := range []struct {
				patience, took time.Duration
				err            error
			}{{9900 * time.Millisecond, 0, context.DeadlineExceeded}, {10100 * time.Millisecond, 10 * time.Second, nil}} {
				ctx, cancel := context.WithTimeout(t.Context(), c.patience)
				if err := limiter.Wait(ctx, "k"); !errors.Is(err, c.err) || time.Since(start) != c.took {
					t.Errorf("with %s to spare: %v after %s", c.patience, err, time.Since(start))
				}
				cancel()
			}
		})
	})
}

func TestAWaiterThatItsOwnLimitRefusesHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		global, user := must(weir.New("global", weir.SlidingWindow(1, time.Second))), must(weir.New("user", weir.SlidingWindow(1, time.Hour)))
		start := time.Now()
		took := make([]time.Duration, 4)
		var all sync.WaitGroup
		for i, name := range []string{"a", "b", "a", "c"} {
			all.Go(func() {
				_ = weir.WaitAll(t.Context(), global.Check(""), user.Check(name))
				took[i] = time.Since(start)
			})
			synctest.Wait()
		}
		if all.Wait(); !slices.Equal(took, []time.Duration{0, time.Second, time.Hour, 2 * time.Second}) {
			t.Errorf("they passed after %v", took)
		}
	})
}

func TestWhatIsGivenBackWakesAWaiter(t *testing.T) {
	for name, c := range map[string]struct {
		policy   weir.Policy
		giveBack func(*weir.Limiter, *weir.Reservation)
	}{
		"refund":  {weir.SlidingWindow(1, time.Hour), func(_ *weir.Limiter, r *weir.Reservation) { _ = r.Refund(t.Context()) }},
		"reset":   {weir.SlidingWindow(1, time.Hour), func(l *weir.Limiter, _ *weir.Reservation) { _ = l.Reset(t.Context(), "k") }},
		"release": {weir.InFlight(1), func(_ *weir.Limiter, r *weir.Reservation) { r.Release() }},
	} {
		synctest.Test(t, func(t *testing.T) {
			limiter, start := must(weir.New("a", c.policy)), time.Now()
			first := must(weir.Reserve(t.Context(), limiter.Check("k")))
			time.AfterFunc(time.Minute, func() { c.giveBack(limiter, first) })
			if r := must(weir.ReserveWait(t.Context(), limiter.Check("k"))); !r.Allowed || time.Since(start) != time.Minute {
				t.Errorf("%s: %+v after %s", name, r.Decision, time.Since(start))
			}
		})
	}
}

// counted is a store that counts its decisions.
type counted struct {
	weir.Store
	decisions atomic.Int64
	travel    time.Duration // of each refusal, on its way back
}

func (c *counted) Bind(spec store.Spec) (*store.Limit, error) {
	inner, err := c.Store.Bind(spec)
	return &store.Limit{Spec: spec, Store: c, Handle: inner}, err
}

func (c *counted) Run(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	c.decisions.Add(1)
	for i := range ops {
		defer func(outer *store.Limit) { ops[i].Limit = outer }(ops[i].Limit)
		ops[i].Limit, _ = ops[i].Limit.Handle.(*store.Limit)
	}
	outcome, err := c.Store.Run(ctx, ops)
	if !outcome.Admitted {
		time.Sleep(c.travel)
	}
	return outcome, err
}

func openRedis(t *testing.T, node *redistest.Node) weir.Store {
	t.Helper()
	shared := must(redisstore.Open(t.Context(), node.URL(), redisstore.WithTimeout(30*time.Second)))
	t.Cleanup(func() { shared.Close() })
	return shared
}

func TestAWaiterOnRedisCostsAtMostThreeDecisions(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	eachPolicy(t, 10, 20*time.Millisecond, func(t *testing.T, policy weir.Policy) {
		shared := &counted{Store: openRedis(t, node)}
		limiter := must(weir.New("a", policy, weir.WithStore(shared)))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var all sync.WaitGroup
		for range 200 {
			all.Go(func() {
				if err := limiter.Wait(ctx, "k"); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if t.Log(shared.decisions.Load(), "decisions"); shared.decisions.Load() > 600 {
			t.Error("want at most 600")
		}
	})
}
