package storetest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// Algorithms names every algorithm.
var Algorithms = []string{"sliding", "fixed", "token-bucket"}

// Run checks that a store keeps the contract.
func Run(t *testing.T, open Opener) {
	for name, test := range map[string]func(*World){
		"a sliding log, step by step":       slidingSteps,
		"the three around a window's edge":  aroundAnEdge,
		"a bucket refills in fractions":     bucketFractions,
		"a lowered limit":                   loweredLimit,
		"a receipt ends with its window":    receiptOfAnEndedWindow,
		"calendar months":                   calendarMonths,
		"a new algorithm starts afresh":     newAlgorithm,
		"records":                           records,
		"a swap gates its batch":            swapGates,
		"no window holds more than a limit": neverMoreThanLimit,
		"refunds keep a bucket to its rate": refundsKeepTheRate,
		"refunds of charges that refilled":  refundsOfRefilledCharges,
		"quick refunds are whole":           quickRefundsAreWhole,
		"a refund after a slower rate":      refundAfterASlowerRate,
		"renewals":                          renewals,
		"leases":                            leases,
		"days with daylight saving":         daylightSaving,
		"windows in time zones":             timeZones,
	} {
		t.Run(name, func(t *testing.T) { test(NewWorld(t, open)) })
	}
	for name, test := range map[string]func(*World, string){
		"all or nothing":                   allOrNothing,
		"one timestamp":                    oneTimestamp,
		"refunds":                          refunds,
		"debt":                             debt,
		"a clock that steps back":          clockStepsBack,
		"names and keys stay apart":        namesAndKeys,
		"a key twice in one batch":         keyTwice,
		"impossible costs":                 impossibleCosts,
		"a stated wait is true":            waitIsTrue,
		"an hour and a second by one name": hourAndSecond,
		"windows that share a name":        sharedName,
		"concurrent callers":               concurrentCallers,
		"histories are linearizable":       linearizable,
	} {
		for _, algorithm := range Algorithms {
			t.Run(name+"/"+algorithm, func(t *testing.T) { test(NewWorld(t, open), algorithm) })
		}
	}
	t.Run("model", func(t *testing.T) { AgreeWithModel(t, open, 4) })
}

func slidingSteps(w *World) {
	limit := w.Bind("a", "sliding", "3/60s")
	for second := range int64(3) {
		w.At(float64(second))
		w.Passes(limit, "k", 2-second)
	}
	w.At(30)
	w.Refused(limit, "k", 30*time.Second)
	w.Passes(limit, "other", 2)
	w.At(59.999999)
	w.Refused(limit, "k", time.Microsecond)
	w.At(60)
	w.Remaining(limit, "k", 1)
	w.At(61.5)
	w.Passes(limit, "k", 1)
}

func aroundAnEdge(w *World) {
	edge := []float64{0.80, 0.84, 0.88, 0.92, 0.96, 1.02, 1.06, 1.10, 1.14, 1.18, 2.20, 2.40, 2.60, 2.80}
	evenly := func(n int, gap float64) (times []float64) {
		for i := range n {
			times = append(times, float64(i)*gap)
		}
		return times
	}
	for i, c := range []struct {
		algorithm string
		times     []float64
		want      string
	}{
		{"fixed", edge, "++++++++++++++"},
		{"sliding", edge, "+++++-----++++"},
		{"token-bucket", edge, "++++++----++++"},
		{"fixed", evenly(24, 0.125), "+++++---+++++---+++++---"},
		{"sliding", evenly(24, 0.125), "+++++---+++++---+++++---"},
		{"token-bucket", evenly(24, 0.125), "+++++++++++-++-++-+-++-+"},
		{"token-bucket", evenly(10, 0.01), "+++++-----"},
	} {
		limit, got := w.Bind(c.algorithm, c.algorithm, "5/s"), ""
		for _, at := range c.times {
			w.At(float64(10*i) + at)
			got += map[bool]string{true: "+", false: "-"}[w.Take(limit, "k").Allowed]
		}
		if got != c.want {
			w.T.Errorf("%s at %v: %s, want %s", c.algorithm, c.times, got, c.want)
		}
	}
}

func bucketFractions(w *World) {
	limit := w.Bind("a", "token-bucket", "3/s")
	w.Do(store.Op{Limit: limit, Key: "k", Cost: 3})
	w.Refused(limit, "k", 333334*time.Microsecond)
	w.At(0.999999)
	w.Remaining(limit, "k", 2)
	w.At(1)
	w.Remaining(limit, "k", 3)
}

func loweredLimit(w *World) {
	before := w.Bind("a", "sliding", "10/min")
	for second := range int64(10) {
		w.At(float64(second))
		w.Passes(before, "k", 9-second)
	}
	w.Refused(w.Bind("a", "sliding", "5/min"), "k", 56*time.Second) // the sixth-oldest hit was at 5 s
}

// A generation is a random number, so one can come round again.
func receiptOfAnEndedWindow(w *World) {
	limit := w.Bind("a", "fixed", "2/min")
	stale := w.Passes(limit, "k", 1)
	w.At(60)
	stale.Receipt.Generation = w.Passes(limit, "k", 1).Receipt.Generation
	w.Refund(stale)
	w.Remaining(limit, "k", 1)
}

func calendarMonths(w *World) {
	limit := w.Bind("a", "fixed", "1/month")
	for _, days := range []time.Duration{2, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 28} {
		w.Passes(limit, "k", 0)
		w.Refused(limit, "k", days*24*time.Hour)
		w.Clock.Advance(days * 24 * time.Hour)
	}
}

func newAlgorithm(w *World) {
	for _, algorithm := range Algorithms {
		w.Passes(w.Bind("a", algorithm, "1/min"), "k", 0)
	}
}

func records(w *World) {
	table := w.BindRule("a", algo.RecordRule)
	holds := func(want string, ttl time.Duration) {
		w.T.Helper()
		if got := w.Do(store.Op{Limit: table, Key: "k", Verb: store.Get}); got.Found != want || got.ResetAfter != ttl {
			w.T.Fatalf("the record is %q for %v, want %q for %v", got.Found, got.ResetAfter, want, ttl)
		}
	}
	holds("", 0)
	for _, value := range []string{"x", strings.Repeat("\x00\xff", store.MaxValueLen/2), "seventeen letters"} {
		w.Do(store.Op{Limit: table, Key: "k", Verb: store.Put, Value: value, TTL: time.Hour})
		holds(value, time.Hour)
	}
	w.Clock.Advance(time.Hour - time.Microsecond)
	holds("seventeen letters", time.Microsecond)
	w.Clock.Advance(time.Microsecond)
	holds("", 0)
	w.Do(store.Op{Limit: table, Key: "k", Verb: store.Put, Value: "x", TTL: time.Hour})
	w.Do(store.Op{Limit: table, Key: "k", Verb: store.Put})
	holds("", 0)
}

func swapGates(w *World) {
	table, limit := w.BindRule("once", algo.RecordRule), w.Bind("a", "sliding", "2/min")
	try := func(old, value string) (admitted bool, found string) {
		ops := []store.Op{{Limit: table, Key: "k", Verb: store.Swap, Old: old, Value: value, TTL: time.Hour}, {Limit: limit, Key: "k", Cost: 1}}
		return w.Apply(ops).Admitted, ops[0].Found
	}
	for _, c := range []struct {
		old, value string
		admitted   bool
		found      string
	}{
		{"", "one", true, ""},
		{"", "two", false, "one"},
		{"one", "two", true, "one"},
		{"two", "three", false, "two"}, // the limit refuses
		{"three", "four", false, "two"},
	} {
		if admitted, found := try(c.old, c.value); admitted != c.admitted || found != c.found {
			w.T.Fatalf("%+v: admitted %v, found %q", c, admitted, found)
		}
	}
}

func allOrNothing(w *World, algorithm string) {
	group, route := w.Bind("group", algorithm, "10/min"), w.Bind("route", algorithm, "3/min")
	for i := range 5 {
		ops := []store.Op{{Limit: group, Key: "k", Cost: 1}, {Limit: route, Key: "j", Cost: 1}}
		if admitted := w.Apply(ops).Admitted; admitted != (i < 3) || store.Decider(ops).Limit != route {
			w.T.Fatalf("call %d: admitted %v, decided by %s", i+1, admitted, store.Decider(ops).Limit.Name)
		}
	}
	w.Remaining(group, "k", 7)
}

func oneTimestamp(w *World, algorithm string) {
	limit := w.Bind("a", algorithm, "20/s")
	for i := range 100 {
		if w.Take(limit, "k").Allowed != (i < 20) {
			w.T.Fatalf("hit %d", i+1)
		}
	}
}

func refunds(w *World, algorithm string) {
	limit := w.Bind("a", algorithm, "2/min")
	first, second := w.Passes(limit, "k", 1), w.Passes(limit, "k", 0)
	w.Refund(w.Take(limit, "k")) // refused, so it spent nothing
	w.Remaining(limit, "k", 0)
	w.Refund(first)
	w.Remaining(limit, "k", 1)

	w.Do(store.Op{Limit: limit, Key: "k", Verb: store.Reset})
	afterReset := w.Passes(limit, "k", 1)
	w.Refund(second)
	w.Remaining(limit, "k", 1)

	w.At(60)
	w.Passes(limit, "k", 1)
	w.Refund(afterReset)
	w.Remaining(limit, "k", 1)
}

func debt(w *World, algorithm string) {
	limit := w.Bind("a", algorithm, "2/min")
	if op := w.Do(store.Op{Limit: limit, Key: "k", Verb: store.Charge, Cost: 5}); op.Allowed || op.Remaining != 0 {
		w.T.Fatalf("%+v", op.Result)
	}
	w.Refused(limit, "k", map[string]time.Duration{"sliding": time.Minute, "fixed": time.Minute, "token-bucket": 2 * time.Minute}[algorithm])

	for range 3 {
		w.Do(store.Op{Limit: limit, Key: "huge", Verb: store.Charge, Cost: algo.MaxCount})
	}
	if op := w.Take(limit, "huge"); op.Allowed || op.Wait < time.Minute {
		w.T.Fatalf("a debt that saturates: %+v", op.Result)
	}
}

func clockStepsBack(w *World, algorithm string) {
	limit := w.Bind("a", algorithm, "2/min")
	w.At(61)
	w.Do(store.Op{Limit: limit, Key: "k", Cost: 2})
	for _, at := range []float64{59, 61, 1, 62} {
		if w.At(at); w.Take(limit, "k").Allowed {
			w.T.Fatalf("an extra request passed at %v s", at)
		}
	}
}

func namesAndKeys(w *World, algorithm string) {
	long := strings.Repeat("x", 5000)
	for _, c := range [][2]string{{"a", "b:c"}, {"a:b", "c"}, {"a", ""}, {"a", "}{"}, {"{a}", "}{"}, {"a", "\x00"}, {"a", long + "1"}, {"a", long + "2"}} {
		w.Passes(w.Bind(c[0], algorithm, "1/min"), c[1], 0)
	}
}

func keyTwice(w *World, algorithm string) {
	limit := w.Bind("a", algorithm, "3/min")
	twice := func() []store.Op { return slices.Repeat([]store.Op{{Limit: limit, Key: "k", Cost: 1}}, 2) }
	ops := twice()
	if !w.Apply(ops).Admitted || w.Apply(twice()).Admitted {
		w.T.Fatal("want the first pair admitted, and the second refused")
	}
	w.Remaining(limit, "k", 1)
	ops[0].Verb, ops[1].Verb = store.Refund, store.Refund
	w.Apply(ops)
	w.Remaining(limit, "k", 3)
}

func impossibleCosts(w *World, algorithm string) {
	roomy, limit := w.Bind("roomy", algorithm, "9/min"), w.Bind("a", algorithm, "3/min")
	for _, cost := range []int64{-1, 4, algo.MaxCount + 1} {
		_, err := store.Apply(w.T.Context(), []store.Op{{Limit: roomy, Key: "k", Cost: 1}, {Limit: limit, Key: "k", Cost: cost}})
		if !errors.Is(err, store.ErrCost) {
			w.T.Errorf("cost %d: %v", cost, err)
		}
	}
	w.Remaining(roomy, "k", 9)
}
