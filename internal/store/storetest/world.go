// Package storetest is the one suite that every store passes.
package storetest

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/weirtest"
)

// Opener returns a store that tells the time by clock.
type Opener = func(t *testing.T, clock *weirtest.Clock) store.Store

// Start is the time at which every world begins: midnight, two days before a leap month ends.
var Start = time.Date(2028, time.February, 28, 0, 0, 0, 0, time.UTC)

// World is a store on a fake clock. Its methods fail the test on any error.
type World struct {
	T     *testing.T
	Clock *weirtest.Clock
	Store store.Store

	prefix string // keeps apart worlds that share a server
}

var worlds atomic.Int64

// NewWorld opens a store at Start.
func NewWorld(t *testing.T, open Opener) *World {
	clock := weirtest.NewClock(Start)
	return &World{t, clock, open(t, clock), fmt.Sprint(worlds.Add(1), "-")}
}

// At sets the clock to some seconds after Start.
func (w *World) At(seconds float64) { w.Clock.Set(Start.Add(store.Micros(int64(seconds*1e6 + 0.5)))) }

// Rule parses a rule.
func Rule(t testing.TB, algorithm, rate string, burst int64) algo.Rule {
	t.Helper()
	rule, err := algo.ParseRule(algorithm, rate, burst)
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

// Bind binds a limit whose burst is its count.
func (w *World) Bind(name, algorithm, rate string) *store.Limit {
	w.T.Helper()
	return w.BindRule(name, Rule(w.T, algorithm, rate, 0))
}

// BindRule binds a limit.
func (w *World) BindRule(name string, rule algo.Rule) *store.Limit {
	w.T.Helper()
	return w.BindSpec(store.Spec{Name: w.prefix + name, Rule: rule})
}

// BindSpec binds a limit under exactly the spec's name.
func (w *World) BindSpec(spec store.Spec) *store.Limit {
	w.T.Helper()
	limit, err := w.Store.Bind(spec)
	if err != nil {
		w.T.Fatal(err)
	}
	return limit
}

// Apply runs a batch, which must not be degraded.
func (w *World) Apply(ops []store.Op) store.Outcome {
	w.T.Helper()
	outcome, err := store.Apply(w.T.Context(), ops)
	if err != nil || outcome.Degraded {
		w.T.Fatalf("outcome %+v, error %v", outcome, err)
	}
	return outcome
}

// Do runs one step and returns it.
func (w *World) Do(op store.Op) store.Op {
	w.T.Helper()
	ops := []store.Op{op}
	w.Apply(ops)
	return ops[0]
}

// Take asks for a cost of 1.
func (w *World) Take(limit *store.Limit, key string) store.Op {
	w.T.Helper()
	return w.Do(store.Op{Limit: limit, Key: key, Cost: 1})
}

// Refund gives back what a step spent.
func (w *World) Refund(op store.Op) {
	w.T.Helper()
	op.Verb = store.Refund
	w.Do(op)
}

// Remaining checks what is left of a key's allowance.
func (w *World) Remaining(limit *store.Limit, key string, want int64) {
	w.T.Helper()
	if got := w.Do(store.Op{Limit: limit, Key: key, Verb: store.Peek}).Remaining; got != want {
		w.T.Fatalf("at %v, %q has %d remaining, want %d", w.Clock.Now().Sub(Start), key, got, want)
	}
}

// Passes takes 1, and checks that it passes and what remains.
func (w *World) Passes(limit *store.Limit, key string, remaining int64) store.Op {
	w.T.Helper()
	op := w.Take(limit, key)
	if !op.Allowed || op.Remaining != remaining {
		w.T.Fatalf("at %v, %q: %+v, want a pass with %d remaining", w.Clock.Now().Sub(Start), key, op.Result, remaining)
	}
	return op
}

// Refused takes 1, and checks that it is refused and for how long.
func (w *World) Refused(limit *store.Limit, key string, wait time.Duration) {
	w.T.Helper()
	if op := w.Take(limit, key); op.Allowed || op.Wait != wait {
		w.T.Fatalf("at %v, %q: %+v, want a refusal for %v", w.Clock.Now().Sub(Start), key, op.Result, wait)
	}
}
