package weir_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/redisstore"
)

func TestACallerWhoLeavesWhileRedisAnswersLosesNothing(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	proxy := node.StartProxy()
	shared := must(redisstore.Open(t.Context(), proxy.URL(), redisstore.WithTimeout(30*time.Second)))
	defer shared.Close()
	proxy.DelayReplies(100 * time.Millisecond)
	for name, c := range map[string]struct {
		policy weir.Policy
		take   func(context.Context, ...weir.Check) (*weir.Reservation, error)
	}{
		"place": {weir.InFlight(1), weir.Reserve}, "wait": {weir.SlidingWindow(1, time.Hour), weir.ReserveWait},
	} {
		limiter := must(weir.New(name, c.policy, weir.WithStore(shared)))
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		r, err := c.take(ctx, limiter.Check("k"))
		cancel()
		if _, late := c.take(ctx, limiter.Check("k")); late == nil {
			t.Errorf("%s: an ended context got an answer", name)
		}
		if r.Refund(t.Context()) != nil || !must(limiter.Peek(t.Context(), "k")).Allowed {
			t.Errorf("%s: still spent after %v", name, err)
		}
	}
}

func TestAResetWhileARefusalIsOnItsWayWakesTheWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &counted{Store: weir.NewMemoryStore(nil), travel: time.Millisecond}
		limiter, start := must(weir.New("a", weir.SlidingWindow(1, time.Hour), weir.WithStore(slow))), time.Now()
		must(limiter.Allow(t.Context(), "k"))
		time.AfterFunc(time.Microsecond, func() { _ = limiter.Reset(t.Context(), "k") })
		if err := limiter.Wait(t.Context(), "k"); err != nil || time.Since(start) > time.Second {
			t.Errorf("%v after %s", err, time.Since(start))
		}
	})
}

func TestAPausedPlaceIsAHopelessWaitToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, start := must(weir.New("a", weir.InFlight(1))), time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := limiter.Pause(ctx, "k", time.Hour); err != nil {
			t.Fatal(err)
		}
		if _, err := weir.ReserveWait(ctx, limiter.Check("k").UnlessPaused()); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 0 {
			t.Errorf("%v after %s", err, time.Since(start))
		}
	})
}

func TestReleasedPlacesTakeNoMemory(t *testing.T) {
	limiter := must(weir.New("a", weir.InFlight(1), weir.WithMemoryCap(64<<10)))
	for i := range 20_000 {
		r, err := weir.Reserve(t.Context(), limiter.Check(strconv.Itoa(i)))
		if err != nil {
			t.Fatalf("key %d: %v", i, err)
		}
		r.Release()
	}
}

func TestImpatientWaitersKeepTheCapAndSpendOnlyWhatTheyGet(t *testing.T) {
	t.Parallel()
	const places, allowance = 3, 1000
	node, local := redistest.Start(t), weir.NewMemoryStore(nil)
	for name, stores := range map[string][2]weir.Store{"memory": {local, local}, "Redis": {openRedis(t, node), openRedis(t, node)}} {
		var held, spent atomic.Int64
		var all sync.WaitGroup
		var capped, rate *weir.Limiter
		for i, s := range stores {
			capped, rate = must(weir.New("a", weir.InFlight(places), weir.WithStore(s))), must(weir.New("a", weir.SlidingWindow(allowance, time.Hour), weir.WithStore(s)))
			checks := []weir.Check{capped.Check("k"), rate.Check("k")}
			for j := range 10 {
				random := rand.New(rand.NewPCG(uint64(i), uint64(j)))
				all.Go(func() {
					for range 40 {
						ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(5000))*time.Microsecond)
						r, err := weir.ReserveWait(ctx, checks...)
						if cancel(); err != nil {
							continue
						}
						if spent.Add(1); held.Add(1) > places {
							t.Errorf("%s: the cap was passed", name)
						}
						time.Sleep(time.Duration(random.IntN(1000)) * time.Microsecond)
						held.Add(-1)
						r.Release()
					}
				})
			}
		}
		all.Wait()
		free, left := must(capped.Peek(t.Context(), "k")).Remaining, must(rate.Peek(t.Context(), "k")).Remaining
		if free != places || left != allowance-int(spent.Load()) {
			t.Errorf("%s: %d places are free, and %d is left after %d passed", name, free, left, spent.Load())
		}
	}
}
