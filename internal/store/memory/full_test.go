package memory_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
)

// waitForRoom runs a step, and returns the wait that it is given if its table is full.
func waitForRoom(w *storetest.World, op store.Op) (wait time.Duration, full bool) {
	_, err := store.Apply(w.T.Context(), []store.Op{op})
	if cause, ok := errors.AsType[*store.LimitError](err); ok && errors.Is(err, store.ErrFull) {
		return cause.Wait, true
	} else if err != nil {
		w.T.Fatal(err)
	}
	return 0, false
}

func TestAFullTableGivesItsTrueWait(t *testing.T) {
	eachAlgorithm(t, open, func(w *storetest.World, algorithm string) {
		for seed := range uint64(8) {
			random := rand.New(rand.NewPCG(seed, 0))
			spec, hits := small(w, fmt.Sprint(seed), algorithm, fmt.Sprint(1+seed/2*3, "/hour")), int(1+seed/2*3)
			spec.KeepAll = seed%2 == 0
			limit := w.BindSpec(spec)
			for key, waits := 0, 0; waits < 2; key++ {
				if key > 20_000 {
					w.T.Fatalf("seed %d: no wait was over a second", seed)
				}
				op := store.Op{Limit: limit, Key: strconv.Itoa(key), Cost: 1, Final: seed%4 < 2}
				if wait, full := waitForRoom(w, op); full {
					if wait > time.Second { // a shorter one may only be the pause between rebuilds
						waits++
					}
					w.Clock.Advance(wait - time.Microsecond)
					if rest, _ := waitForRoom(w, op); rest != time.Microsecond {
						w.T.Fatalf("seed %d: a microsecond before the end of %v, the wait is %v", seed, wait, rest)
					}
					w.Clock.Advance(time.Microsecond)
					if more, full := waitForRoom(w, op); full {
						w.T.Fatalf("seed %d: after a wait of %v comes one of %v", seed, wait, more)
					}
				}
				for range hits - 1 {
					w.Clock.Advance(store.Micros(random.Int64N(1000)))
					w.Do(op)
				}
				w.Clock.Advance(store.Micros(random.Int64N(20_000)))
			}
		}
	})
}

// A cap that is lowered keeps every blocked key, so nearly all must expire before there is room.
func TestTheWaitOfATableFarOverItsCapIsQuicklyFound(t *testing.T) {
	const keys = 100_000
	w := storetest.NewWorld(t, open)
	spec := store.Spec{Name: "a", Rule: storetest.Rule(t, "sliding", "1/hour", 0)}
	limit := w.BindSpec(spec)
	for key := range keys {
		w.Clock.Advance(time.Millisecond)
		w.Take(limit, strconv.Itoa(key))
	}
	spec.MaxBytes = smallCap
	op := store.Op{Limit: w.BindSpec(spec), Key: "new", Cost: 1}
	flood(w, op, 5) // rounding leaves a slot or two
	if wait, _ := waitForRoom(w, op); wait < time.Hour-3*time.Second || wait > time.Hour-time.Second {
		t.Fatalf("the wait is %v, though about 2,000 keys fit", wait)
	}
}

func TestSettingsLastUntilALimitGivesOthers(t *testing.T) {
	w := storetest.NewWorld(t, open)
	spec := small(w, "a", "sliding", "5/day")
	spec.KeepAll = true
	w.Take(w.BindSpec(spec), "k")
	plain := w.BindSpec(store.Spec{Name: "a", Rule: spec.Rule})
	spec.KeepAll, spec.MayEvict = false, true
	evicting := w.BindSpec(spec) // which changes nothing before its first step
	if full := flood(w, store.Op{Limit: plain, Cost: 1}, 5000); full == 0 || stats(w).Evicted > 0 || stats(w).Bytes > smallCap {
		t.Fatalf("%d keys refused; %+v", full, stats(w))
	}
	w.Passes(evicting, "new", 4)
}

// A flood of keys that are mostly used can evict what a blocked bucket remembers of its refunds.
func TestAFloodFreesNoBlockedBucketThroughRefunds(t *testing.T) {
	w := storetest.NewWorld(t, open)
	limit := w.BindSpec(small(w, "a", "token-bucket", "10/10min"))
	first := w.Do(store.Op{Limit: limit, Key: "k", Cost: 9})
	second := w.Passes(limit, "k", 0)
	w.Refund(first)
	w.Passes(limit, "k", 8)
	w.Clock.Advance(time.Minute) // in which the second charge refills
	w.Do(store.Op{Limit: limit, Key: "k", Cost: 9})
	flood(w, store.Op{Limit: limit, Cost: 9}, 5000)
	w.Refund(second)
	w.Remaining(limit, "k", 0)
}

func TestAReceiptStaysVoidThroughManyResets(t *testing.T) {
	w := storetest.NewWorld(t, open)
	limit := w.Bind("a", "fixed", "2/day")
	stale := w.Take(limit, "k")
	for range 1<<13 + 10 {
		w.Do(store.Op{Limit: limit, Key: "k", Verb: store.Reset})
		w.Take(limit, "k")
		w.Refund(stale)
		w.Remaining(limit, "k", 1)
	}
}
