package waitqueue

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
)

// rate is a queue before a real limit, on the bubble's clock.
type rate struct {
	Queue
	limit *store.Limit
}

func newRate(t *testing.T, algorithm, text string, burst int64) *rate {
	t.Helper()
	rule, err := algo.ParseRule(algorithm, text, burst)
	if err != nil {
		t.Fatal(err)
	}
	limit, err := memory.New(memory.Options{}).Bind(store.Spec{Name: "rate", Rule: rule})
	if err != nil {
		t.Fatal(err)
	}
	return &rate{limit: limit}
}

func (r *rate) apply(verb store.Verb, cost int64) store.Result {
	ops := []store.Op{{Limit: r.limit, Key: "k", Verb: verb, Cost: cost}}
	if _, err := store.Apply(context.Background(), ops); err != nil {
		panic(err)
	}
	return ops[0].Result
}

func (r *rate) wait(ctx context.Context, patience time.Duration) (time.Duration, error) {
	request := Request{Key: "k", Cost: 1, Rule: r.limit.Rule, Deadline: time.Now().Add(patience)}
	request.Peek = func(cost int64) time.Duration {
		result := r.apply(store.Peek, cost)
		return result.RetryAfter()
	}
	return r.Wait(ctx, request, func() Answer {
		result := r.apply(store.Take, 1)
		if result.Remaining > 0 {
			return Answer{Done: true}
		}
		return Answer{Done: result.Allowed, Wait: result.Wait}
	})
}

func TestEachWaiterPassesAtItsTurnOrFailsAtOnce(t *testing.T) {
	const ms = time.Millisecond
	for algorithm, turns := range map[string][]time.Duration{
		"sliding":      {600 * ms, 1000 * ms, 1600 * ms, 2000 * ms},
		"fixed":        {600 * ms, 600 * ms, 1600 * ms, 1600 * ms, 2600 * ms},
		"token-bucket": {100 * ms, 600 * ms, 1100 * ms, 1600 * ms, 2100 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRate(t, algorithm, "2/s", 0)
			r.apply(store.Take, 1)
			time.Sleep(400 * ms)
			r.apply(store.Take, 1)
			var wg sync.WaitGroup
			start := time.Now()
			for i, want := range turns {
				wg.Go(func() {
					turn, err := r.wait(t.Context(), 1700*ms)
					took := time.Since(start)
					if want > 1700*ms && (!errors.Is(err, ErrTooLong) || took != 0 || turn != want) || want <= 1700*ms && (err != nil || took != want) {
						t.Errorf("%s, waiter %d: %v with turn %s after %s; its turn is at %s", algorithm, i, err, turn, took, want)
					}
				})
				synctest.Wait()
			}
			wg.Wait()
		})
	}
}

func TestALeaverGivesItsTurnToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newRate(t, "sliding", "1/s", 0), time.Now()
		r.apply(store.Take, 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		go func() { _, _ = r.wait(ctx, time.Hour) }()
		synctest.Wait()
		if _, err := r.wait(t.Context(), time.Hour); err != nil || time.Since(start) != time.Second {
			t.Errorf("%v after %s, want a pass after 1s", err, time.Since(start))
		}
	})
}

func TestAWaiterWhoseTurnIsPushedPastItsDeadlineFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newRate(t, "token-bucket", "1/s", 0), time.Now()
		r.apply(store.Take, 1)
		go func() {
			time.Sleep(time.Millisecond)
			earlier := Request{Key: "k", Cost: 1, Rule: r.limit.Rule, Arrived: start.Add(-time.Millisecond)}
			_, _ = r.Wait(t.Context(), earlier, func() Answer { return Answer{Done: true} })
		}()
		if _, err := r.wait(t.Context(), 1500*time.Millisecond); !errors.Is(err, ErrTooLong) || time.Since(start) != time.Millisecond {
			t.Errorf("%v after %s, want a refusal after 1ms", err, time.Since(start))
		}
	})
}

// places is a queue before a cap on requests in flight, in a store that is rtt away.
type places struct {
	Queue
	rtt  time.Duration
	lock sync.Mutex
	free int
	got  []string
}

func (p *places) add(n int) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.free += n
}

func (p *places) take(ctx context.Context, caller string) error {
	_, err := p.Wait(ctx, Request{Key: "k", Caller: caller, Cost: 1}, func() Answer {
		time.Sleep(p.rtt)
		p.lock.Lock()
		defer p.lock.Unlock()
		if p.free == 0 {
			return Answer{}
		}
		p.free--
		p.got = append(p.got, caller)
		p.Hold("k", caller)
		return Answer{Done: true, Spare: int64(p.free)}
	})
	return err
}

func (p *places) release(caller string) {
	p.add(1)
	p.Release("k", caller)
}

func TestTheNextPlaceGoesToWhoeverHoldsTheFewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &places{free: 3}
		for _, caller := range []string{"a", "a", "a", "a", "a", "b", "b", "c"} {
			go func() { _ = p.take(t.Context(), caller) }()
			time.Sleep(time.Millisecond)
		}
		synctest.Wait() // the head polls at this very moment, and would race with the first release
		for range 3 {
			p.release("a")
			synctest.Wait()
		}
		if want := []string{"a", "a", "a", "b", "c", "a"}; !slices.Equal(p.got, want) {
			t.Errorf("places went to %v, want %v", p.got, want)
		}
	})
}

func TestAFullQueueDropsFromWhoeverHasTheMostWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &places{Queue: Queue{MaxWaiting: 4}}
		dropped := make(chan string, 8)
		for i, caller := range []string{"a", "a", "a", "a", "a", "b", "b", "b"} {
			go func() {
				if errors.Is(p.take(t.Context(), caller), ErrFull) {
					dropped <- fmt.Sprint(caller, i)
				}
			}()
			synctest.Wait()
		}
		if got, want := []string{<-dropped, <-dropped, <-dropped, <-dropped}, []string{"a4", "a3", "a2", "b7"}; !slices.Equal(got, want) {
			t.Errorf("dropped %v, want %v", got, want)
		}
	})
}

func TestPlacesFreedElsewhereAreFoundAndFilledSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &places{rtt: 10 * time.Millisecond}
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(func() { _ = p.take(t.Context(), "") })
		}
		time.Sleep(time.Minute)
		start := time.Now()
		p.add(100)
		if wg.Wait(); time.Since(start) > lastPoll+3*p.rtt {
			t.Errorf("filling 100 places took %s", time.Since(start))
		}
	})
}

func TestNothingIsLeftAfterChurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &places{Queue: Queue{MaxWaiting: 30}, free: 5, rtt: time.Millisecond}
		random := rand.New(rand.NewPCG(1, 2))
		var wg sync.WaitGroup
		for range 2000 {
			caller, patience := fmt.Sprint(random.IntN(7)), time.Duration(random.IntN(80))*time.Millisecond
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				if p.take(ctx, caller) == nil {
					time.Sleep(9 * time.Millisecond)
					p.release(caller)
				}
			})
			time.Sleep(time.Millisecond)
		}
		wg.Wait()
		if p.Len() != 0 || len(p.lines) != 0 || p.longest.Len() != 0 || len(p.got) < 950 {
			t.Errorf("%d waiters and %d lines are left; %d of about 1000 places were used", p.Len(), len(p.lines), len(p.got))
		}
	})
}
