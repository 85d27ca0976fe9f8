package algo

import (
	"math"
	"slices"
)

// A bucket's charges refill one after another, in the order in which they were made, so each
// has a stretch of the time until the bucket is full. A refund cuts out the part of its
// charge's stretch that is still to come. That brings the later charges forward, which their
// receipts do not show, so the key remembers the cut. Every rounding here gives back less.

// Cut is a stretch of time that a refund took out of a bucket's queue of charges.
type Cut struct {
	At            int64 // when it was made; it moves no charge that was made later
	Start, Length int64
}

// MaxCuts bounds the cuts that a key remembers.
const MaxCuts = 16

// CutAll returns a cut after which earlier receipts' places say nothing, as after a change of rate.
func CutAll(now int64) Cut { return Cut{At: now, Length: MaxTime} }

// BucketRefund puts back the part of a charge that has not refilled. It also returns the
// cut to remember, which is zero unless there are later charges.
func (r *Rule) BucketRefund(s State, receipt Receipt, cuts []Cut, now int64) (State, Cut) {
	promised := State{receipt.At, min(receipt.Slack, r.TicksPerMicro-1)}
	end := promised
	for _, cut := range cuts {
		if cut.At >= receipt.Made && end.Until > cut.Start {
			end.Until = max(end.Until-cut.Length, cut.Start)
		}
	}
	whole := r.RefillTime(receipt.Cost)
	// Whatever has been cut, a charge cannot refill sooner than it would alone.
	if alone := (State{receipt.Made + whole.Until, whole.Used}); alone.After(end) {
		end = alone
	}
	if end.After(promised) { // the rate has been lowered since
		end = promised
	}
	if end.After(s) {
		end = s
	}
	back := State{end.Until - now, end.Used}
	if back.Until <= 0 {
		return s, Cut{}
	}
	if back.After(whole) {
		back = whole
	}
	if end == s {
		return r.bucketCredit(s, back, now), Cut{}
	}
	cut := Cut{now, end.Until - back.Until, back.Until}
	if end.Used > back.Used {
		cut.Start--
	}
	return r.bucketCredit(s, back, now), cut
}

// AddCut appends a cut. Beyond MaxCuts it merges the two neighbours that are smallest
// beside all that came after them, so that the recent ones stay exact.
func AddCut(cuts []Cut, cut Cut) []Cut {
	if cuts = append(cuts, cut); len(cuts) <= MaxCuts {
		return cuts
	}
	best, least, newer := 0, math.Inf(1), 1.0
	for i := len(cuts) - 2; i >= 0; i-- {
		if share := float64(cuts[i].Length+cuts[i+1].Length) / newer; share < least {
			best, least = i, share
		}
		newer += float64(cuts[i+1].Length)
	}
	a, b := cuts[best], cuts[best+1]
	return slices.Replace(cuts, best, best+2, Cut{max(a.At, b.At), min(a.Start, b.Start), min(a.Length+b.Length, MaxTime)})
}
