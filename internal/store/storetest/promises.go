package storetest

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// neverMoreThanLimit holds on both sides of the limit at which hits begin to share cells.
func neverMoreThanLimit(w *World) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int64{7, 1000, 1001, 50_000} {
		limit := w.Bind(fmt.Sprint(count), "sliding", fmt.Sprint(count, "/s"))
		var admitted []algo.Hit
		refusals := 0
		for range 600 {
			w.Clock.Advance(store.Micros(random.Int64N(1 << random.IntN(17))))
			op := w.Do(store.Op{Limit: limit, Key: "k", Cost: 1 + random.Int64N(count/40+1)})
			if !op.Allowed {
				refusals++
				continue
			}
			now, inWindow := w.Clock.Now().UnixMicro(), int64(0)
			admitted = append(admitted, algo.Hit{At: now, Cost: op.Cost})
			for _, hit := range admitted {
				if hit.At > now-1e6 {
					inWindow += hit.Cost
				}
			}
			if inWindow > count {
				w.T.Fatalf("one second holds %d at a limit of %d", inWindow, count)
			}
		}
		if refusals == 0 || len(admitted) < 14 {
			w.T.Fatalf("limit %d was not put to the test: %d admitted, %d refused", count, len(admitted), refusals)
		}
	}
}

func waitIsTrue(w *World, algorithm string) {
	random := rand.New(rand.NewPCG(3, 4))
	short, long := w.Bind("short", algorithm, "7/3s"), w.Bind("long", algorithm, "30/17s")
	waits := 0
	for range 120 {
		w.Clock.Advance(store.Micros(random.Int64N(200_000)))
		cost := 1 + random.Int64N(5)
		ops := []store.Op{{Limit: short, Key: "k", Cost: cost}, {Limit: long, Key: "k", Cost: cost}}
		if w.Apply(ops).Admitted {
			continue
		}
		waits++
		wait := store.Decider(ops).Wait
		if w.Clock.Advance(wait - time.Microsecond); w.Apply(ops).Admitted {
			w.T.Fatalf("passed before a wait of %v was over", wait)
		}
		if w.Clock.Advance(time.Microsecond); !w.Apply(ops).Admitted {
			w.T.Fatalf("refused after a wait of %v", wait)
		}
	}
	if waits < 20 {
		w.T.Fatalf("only %d refusals", waits)
	}
}

func concurrentCallers(w *World, algorithm string) {
	limit := w.Bind("a", algorithm, "40/s")
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() {
			outcome, err := store.Apply(w.T.Context(), []store.Op{{Limit: limit, Key: "k", Cost: 1}})
			if err != nil {
				w.T.Error(err)
			} else if outcome.Admitted {
				admitted.Add(1)
			}
		})
	}
	if callers.Wait(); admitted.Load() != 40 {
		w.T.Fatalf("%d of 200 passed a limit of 40", admitted.Load())
	}
}

// linearizable checks concurrent single steps against a plain counter. The clock stands still.
func linearizable(w *World, algorithm string) {
	const capacity = 6
	limit := w.Bind("a", algorithm, fmt.Sprint(capacity, "/min"))
	RequireLinearizable(w, capacity, func(random *rand.Rand) []store.Op {
		verbs := []store.Verb{store.Take, store.Take, store.Take, store.Peek, store.Credit, store.Charge, store.Reset}
		return []store.Op{{Limit: limit, Key: "0", Verb: verbs[random.IntN(len(verbs))], Cost: 1 + random.Int64N(3)}}
	})
}

// RequireLinearizable runs random batches from several goroutines, and requires that
// they could have run one at a time. Keys are "0" to "2", each with the same capacity.
func RequireLinearizable(w *World, capacity int64, batch func(*rand.Rand) []store.Op) {
	var ticks atomic.Int64
	var callers sync.WaitGroup
	const callerCount, calls = 4, 60
	history := make([]porcupine.Operation, callerCount*calls)
	for caller := range callerCount {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(caller), 5))
			for i := range calls {
				ops, called := batch(random), ticks.Add(1)
				if _, err := store.Apply(w.T.Context(), ops); err != nil {
					w.T.Error(err)
				}
				history[caller*calls+i] = porcupine.Operation{ClientId: caller, Input: ops, Call: called, Return: ticks.Add(1)}
			}
		})
	}
	callers.Wait()
	counters := porcupine.Model{
		Init: func() any { return [3]int64{} },
		Step: func(state, input, _ any) (bool, any) { return count(state.([3]int64), input.([]store.Op), capacity) },
	}
	if !porcupine.CheckOperations(counters, history) {
		w.T.Fatal("no order of the calls explains their results")
	}
}

func count(used [3]int64, ops []store.Op, capacity int64) (explained bool, after [3]int64) {
	fits := func(op store.Op) bool { return op.Verb > store.Charge || used[op.Key[0]-'0']+op.Cost <= capacity }
	admitted := true
	for _, op := range ops {
		admitted = admitted && (op.Verb != store.Take || fits(op))
	}
	explained, after = true, used
	for _, op := range ops {
		counter := &after[op.Key[0]-'0']
		switch {
		case !admitted:
		case op.Verb == store.Take || op.Verb == store.Charge:
			*counter += op.Cost
		case op.Verb == store.Credit:
			*counter = max(*counter-op.Cost, 0)
		case op.Verb == store.Reset:
			*counter = 0
		}
		explained = explained && op.Allowed == fits(op) && op.Remaining == max(capacity-*counter, 0)
	}
	return explained, after
}
