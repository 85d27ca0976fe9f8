package storetest

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

func (w *World) bindPlaces(name string, places int64) *store.Limit {
	rule, err := algo.NewLeaseRule(places, 20*time.Second)
	if err != nil {
		w.T.Fatal(err)
	}
	return w.BindRule(name, rule)
}

// renew extends the place that op holds, and returns the step that then holds it.
func (w *World) renew(op store.Op) store.Op {
	op.Verb = store.Renew
	return w.Do(op)
}

func renewals(w *World) {
	one := w.bindPlaces("one", 1)
	held := w.Passes(one, "k", 0)
	w.At(19)
	w.Refused(one, "k", time.Second)
	if held = w.renew(held); !held.Allowed || held.ResetAfter != 20*time.Second {
		w.T.Fatalf("the renewal gave %+v", held.Result)
	}
	w.At(38)
	w.Refused(one, "k", time.Second)
	w.At(39)
	w.Remaining(one, "k", 1)
	if w.renew(held).Allowed {
		w.T.Fatal("a place that had lapsed was still held")
	}

	three := w.Bind("three", "sliding", "3/min")
	only := w.Passes(three, "k", 2)
	w.Clock.Advance(time.Microsecond)
	w.renew(only)
	w.Passes(three, "k", 1)
}

// leases holds random takes, renewals, releases and lapses against a list of the places' times.
// A place may outlast its 20 seconds by a sixteenth.
func leases(w *World) {
	const places, ttl = 8, 20 * time.Second
	type lease struct {
		op store.Op
		at time.Time
	}
	random, limit := rand.New(rand.NewPCG(9, 10)), w.bindPlaces("a", places)
	var held []lease
	var abandoned []time.Time
	heldFor := func(longest time.Duration) (n int64) {
		times := slices.Clone(abandoned)
		for _, l := range held {
			times = append(times, l.at)
		}
		return int64(len(slices.DeleteFunc(times, func(at time.Time) bool { return w.Clock.Now().Sub(at) >= longest })))
	}
	refusals := 0
	for step := range 600 {
		w.Clock.Advance(store.Micros(random.Int64N(1 << random.IntN(23))))
		choice, i := random.IntN(10), random.IntN(max(len(held), 1))
		switch {
		case choice < 4 || len(held) == 0:
			if op := w.Take(limit, "k"); op.Allowed {
				held = append(held, lease{op, w.Clock.Now()})
			} else {
				refusals++
			}
		case choice == 4 || w.Clock.Now().Sub(held[i].at) >= ttl:
			abandoned, held = append(abandoned, held[i].at), slices.Delete(held, i, i+1)
		case choice == 5:
			w.Refund(held[i].op)
			held = slices.Delete(held, i, i+1)
		default:
			if held[i] = (lease{w.renew(held[i].op), w.Clock.Now()}); !held[i].op.Allowed {
				w.T.Fatalf("step %d: a place was lost before its time", step)
			}
		}
		inUse := places - w.Do(store.Op{Limit: limit, Key: "k", Verb: store.Peek}).Remaining
		if least, most := heldFor(ttl), heldFor(ttl+ttl/16); inUse < least || inUse > most {
			w.T.Fatalf("step %d: %d places are in use, want %d to %d", step, inUse, least, most)
		}
	}
	if refusals == 0 {
		w.T.Fatal("the places were never all in use")
	}
}
