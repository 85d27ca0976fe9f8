package memory_test

import (
	"errors"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/store/storetest"
)

const smallCap = store.MinMaxBytes

func small(w *storetest.World, name, algorithm, rate string) store.Spec {
	return store.Spec{Name: name, Rule: storetest.Rule(w.T, algorithm, rate, 0), MaxBytes: smallCap}
}

// flood sends new keys, and returns how many of them found no room.
func flood(w *storetest.World, op store.Op, keys int) (full int) {
	prefix := op.Key
	for i := range keys {
		op.Key = prefix + strconv.Itoa(i)
		if _, err := store.Apply(w.T.Context(), []store.Op{op}); errors.Is(err, store.ErrFull) {
			full++
		} else if err != nil {
			w.T.Error(err)
		}
	}
	return full
}

func stats(w *storetest.World) memory.Stats { return w.Store.(*memory.Store).Stats()[0] }

func eachAlgorithm(t *testing.T, open storetest.Opener, test func(w *storetest.World, algorithm string)) {
	for _, algorithm := range storetest.Algorithms {
		t.Run(algorithm, func(t *testing.T) { test(storetest.NewWorld(t, open), algorithm) })
	}
}

func TestAFloodEvictsOnlyTheLeastUsed(t *testing.T) {
	eachAlgorithm(t, open, func(w *storetest.World, algorithm string) {
		limit, other := w.BindSpec(small(w, "a", algorithm, "5/day")), w.BindSpec(small(w, "b", algorithm, "5/day"))
		w.Passes(other, "light", 4)
		for i := range 5 {
			w.Clock.Advance(time.Second)
			w.Take(limit, "blocked")
			if i < 3 {
				w.Take(limit, "busy")
			}
		}
		full := flood(w, store.Op{Limit: limit, Cost: 1}, 20_000)
		if s := stats(w); full > 0 || s.Bytes > smallCap || s.Evicted+s.Keys != 20_002 || s.Keys < 1500 {
			w.T.Fatalf("%d keys refused; %+v", full, s)
		}
		w.Remaining(limit, "blocked", 0)
		w.Remaining(limit, "busy", 2)
		w.Remaining(other, "light", 4)
		for remaining := int64(4); remaining >= 0; remaining-- {
			w.Clock.Advance(time.Second)
			w.Passes(limit, "new", remaining)
			flood(w, store.Op{Limit: limit, Key: strconv.Itoa(int(remaining)) + "-", Cost: 1}, 300)
		}
	})
}

func TestATableOfBlockedKeysRefusesNewOnesUntilTheyExpire(t *testing.T) {
	eachAlgorithm(t, open, func(w *storetest.World, algorithm string) {
		limit, other := w.BindSpec(small(w, "a", algorithm, "1/min")), w.BindSpec(small(w, "b", algorithm, "9/min"))
		full := flood(w, store.Op{Limit: limit, Cost: 1}, 5000)
		if s := stats(w); s.Refused != int64(full) || s.Keys != int64(5000-full) || s.Keys < 1900 || s.Evicted > 0 || s.Bytes > smallCap {
			w.T.Fatalf("%d keys refused; %+v", full, s)
		}
		w.Refused(limit, "0", time.Minute)

		both := []store.Op{{Limit: other, Key: "k", Cost: 1}, {Limit: limit, Key: "new", Cost: 1}}
		if _, err := store.Apply(w.T.Context(), both); !errors.Is(err, store.ErrFull) {
			w.T.Fatal(err)
		}
		w.Remaining(other, "k", 9)
		if both[1].Verb = store.Try; !w.Apply(both).Admitted {
			w.T.Fatal("a full shadow limit refused a request")
		}
		w.Clock.Advance(time.Minute)
		w.Passes(limit, "new", 0)
	})
}

func TestKeepAllAndRecordsForgetNothing(t *testing.T) {
	w := storetest.NewWorld(t, open)
	spec := small(w, "a", "token-bucket", "5/day")
	spec.KeepAll = true
	limit := w.BindSpec(spec)
	records := w.BindSpec(store.Spec{Name: "b", Rule: algo.RecordRule, MaxBytes: smallCap})
	for i := range 5000 - flood(w, store.Op{Limit: limit, Cost: 1}, 5000) {
		w.Remaining(limit, strconv.Itoa(i), 4)
	}
	const value = "a value of more than one cell"
	kept := 5000 - flood(w, store.Op{Limit: records, Verb: store.Put, Value: value, TTL: time.Hour}, 5000)
	if kept < 800 || kept > 1000 || stats(w).Refused == 0 {
		t.Fatalf("%d records kept; %+v", kept, stats(w))
	}
	for i := range kept {
		if got := w.Do(store.Op{Limit: records, Key: strconv.Itoa(i), Verb: store.Get}).Found; got != value {
			t.Fatalf("record %d is %q", i, got)
		}
	}
}

func TestALogStaysExactDuringAFlood(t *testing.T) {
	w := storetest.NewWorld(t, open)
	limit := w.BindSpec(small(w, "a", "sliding", "200/hour"))
	for second := range 200 {
		w.At(float64(second))
		w.Passes(limit, "k", int64(199-second))
		flood(w, store.Op{Limit: limit, Key: strconv.Itoa(second) + "-", Cost: 1}, 100)
	}
	for second := range 200 {
		w.At(float64(3600 + second))
		w.Remaining(limit, "k", int64(second+1))
	}
}

func TestMemoryFollowsTheHitsKept(t *testing.T) {
	w := storetest.NewWorld(t, open)
	limit := w.Bind("a", "sliding", "1000000/s")
	for range 30_000 {
		w.Clock.Advance(100 * time.Microsecond)
		w.Take(limit, "k")
	}
	if s := stats(w); s.Bytes > 64<<10 {
		t.Fatalf("one key takes %d bytes", s.Bytes)
	}
}

func TestANewCapKeepsTheCounts(t *testing.T) {
	eachAlgorithm(t, open, func(w *storetest.World, algorithm string) {
		spec := small(w, "a", algorithm, "5/day")
		first := w.BindSpec(spec)
		for round, maxBytes := range []int64{store.DefaultMaxBytes, 2 << 20, smallCap} {
			w.Clock.Advance(time.Second)
			flood(w, store.Op{Limit: first, Cost: 1}, 200)
			spec.MaxBytes = maxBytes
			limit := w.BindSpec(spec)
			for i := range 200 {
				w.Remaining(limit, strconv.Itoa(i), int64(4-round))
			}
		}
		if s := stats(w); s.Bytes > smallCap || s.Keys != 200 {
			w.T.Fatalf("%+v", s)
		}
	})
}

// Single decisions take no mutex, so they meet entries while a rebuild is moving them,
// or a save is copying them.
func TestNoDecisionIsLostWhileTablesAreRebuilt(t *testing.T) {
	eachAlgorithm(t, openShortcut, func(w *storetest.World, algorithm string) {
		const keys, each = 8, 900
		spec := small(w, "a", algorithm, strconv.Itoa(each)+"/3000d")
		spec.MaxBytes = 8 * smallCap
		limit := w.BindSpec(spec)
		for key := range keys {
			w.Do(store.Op{Limit: limit, Key: "hot" + strconv.Itoa(key), Cost: 100})
		}
		var admitted atomic.Int64
		var callers sync.WaitGroup
		callers.Go(func() {
			for round := range 6 {
				flood(w, store.Op{Limit: limit, Key: strconv.Itoa(round) + "-", Cost: 1}, 5000)
				spec.MaxBytes += smallCap * int64(1-round%2*2)
				w.Remaining(w.BindSpec(spec), "unused", each)
			}
		})
		callers.Go(func() {
			for range 20 {
				if err := w.Store.(*shortcut).Store.(*memory.Store).Save(io.Discard, false); err != nil {
					w.T.Error(err)
				}
			}
		})
		for range 3 {
			callers.Go(func() {
				for i := range keys * each {
					w.Clock.Advance(time.Microsecond)
					if w.Take(limit, "hot"+strconv.Itoa(i%keys)).Allowed {
						admitted.Add(1)
					}
				}
			})
		}
		if callers.Wait(); admitted.Load() != keys*(each-100) {
			w.T.Fatalf("%d admitted, want %d", admitted.Load(), keys*(each-100))
		}
	})
}
