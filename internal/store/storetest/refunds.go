package storetest

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir/internal/store"
)

// refundsOfRefilledCharges has 19 receipts for charges that were last in a full queue when they
// were made, and that refunds of the others then brought to its front.
func refundsOfRefilledCharges(w *World) {
	limit := w.BindRule("a", Rule(w.T, "token-bucket", "2/s", 20))
	var kept []store.Op
	for i := range int64(19) {
		first := w.Do(store.Op{Limit: limit, Key: "k", Cost: 19 - i})
		kept = append(kept, w.Passes(limit, "k", 0))
		w.Refund(first)
	}
	w.At(9.5)
	admitted := 0
	for _, op := range kept {
		for w.Take(limit, "k").Allowed {
			admitted++
		}
		w.Refund(op)
	}
	if admitted != 20 {
		w.T.Fatalf("%d passed at once, with a burst of 20", admitted)
	}
}

// refundsKeepTheRate takes out of a random history all that was ever refunded. What is left
// must pass through a plain bucket, and so holds no more than burst and refill in any span.
func refundsKeepTheRate(w *World) {
	const burst, perSecond = 60, 3
	type charge struct {
		op   store.Op
		at   time.Time
		kept int64
	}
	for seed := range uint64(6) {
		random, limit := rand.New(rand.NewPCG(seed, 6)), w.BindRule(string(rune('a'+seed)), Rule(w.T, "token-bucket", "3/s", burst))
		var charges, open []*charge
		take := func(cost int64) *charge {
			c := &charge{w.Do(store.Op{Limit: limit, Key: "k", Cost: cost}), w.Clock.Now(), cost}
			if c.op.Allowed {
				charges, open = append(charges, c), append(open, c)
			}
			return c
		}
		refund := func(i int, cost int64) {
			c := open[i]
			open, c.kept, c.op.Receipt.Cost = slices.Delete(open, i, i+1), c.kept-cost, cost
			w.Refund(c.op)
		}
		for range 150 {
			w.Clock.Advance(store.Micros(random.Int64N(1 << (random.IntN(12) * 2))))
			spare := w.Do(store.Op{Limit: limit, Key: "k", Verb: store.Peek}).Remaining
			switch choice := random.IntN(8); {
			case choice < 4 && spare > 1: // a small charge behind a large one that is taken back
				large := take(1 + random.Int64N(spare-1))
				take(1)
				refund(len(open)-2, large.kept)
			case choice < 5 && spare > 0:
				take(spare)
			case len(open) > 0:
				i := random.IntN(len(open))
				refund(i, open[i].kept-random.Int64N(open[i].kept)*random.Int64N(2))
			}
		}
		var debt int64 // in millionths of a token
		for i, c := range charges {
			debt = max(debt-perSecond*c.at.Sub(charges[max(i-1, 0)].at).Microseconds(), 0) + c.kept*1e6
			if debt > burst*1e6 {
				w.T.Fatalf("seed %d: at %v, the charges that stayed owe %.3f tokens", seed, c.at.Sub(Start), float64(debt)/1e6)
			}
		}
	}
}

// quickRefundsAreWhole has 40 requests at a time, each refunded within milliseconds, in any order.
func quickRefundsAreWhole(w *World) {
	random, limit := rand.New(rand.NewPCG(7, 8)), w.BindRule("a", Rule(w.T, "token-bucket", "1/min", 100))
	w.Do(store.Op{Limit: limit, Key: "k", Cost: 50})
	var open []store.Op
	for step := 0; step < 300 || len(open) > 0; step++ {
		if w.Clock.Advance(50 * time.Microsecond); step < 300 && len(open) < 40 {
			open = append(open, w.Passes(limit, "k", int64(49-len(open))))
			continue
		}
		i := random.IntN(len(open))
		w.Refund(open[i])
		open = slices.Delete(open, i, i+1)
	}
	w.Remaining(limit, "k", 50)
}

// A charge that refilled at a fast rate is not given back at a slow one.
func refundAfterASlowerRate(w *World) {
	fast, slow := w.BindRule("a", Rule(w.T, "token-bucket", "10/s", 10)), w.BindRule("a", Rule(w.T, "token-bucket", "1/hour", 10))
	refilled := w.Do(store.Op{Limit: fast, Key: "k", Cost: 9})
	w.Passes(fast, "k", 0)
	w.At(0.9)
	w.Do(store.Op{Limit: slow, Key: "k", Cost: 9})
	refilled.Limit = slow
	w.Refund(refilled)
	w.Remaining(slow, "k", 0)
}
