package replay

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/weir/weir/internal/algo"
)

// demand is what one caller asked of a limit, whether or not it was refused.
type demand struct {
	hits  []algo.Hit // of the last window; for a fixed one, a single sum
	total int64      // of hits
	// The first and last hits' times are here too, which spares most requests two cache misses.
	oldest, newest int64
	// peak is the most asked for within one window.
	peak int64

	// Above algo.ExactLimit, a limiter keeps a hit until the last in its cell expires.
	// roundedPeak is the peak as it would count, and expiredInCell the expired part of the oldest cell.
	roundedPeak, expiredInCell int64

	bucket *bucketDemand
}

// demandMeter measures demand in a rule's windows.
type demandMeter struct {
	algo.Rule
	cell int64
}

func newDemandMeter(rule algo.Rule) demandMeter {
	return demandMeter{rule, (rule.Window + algo.ExactLimit - 1) / algo.ExactLimit}
}

// observe takes a caller's requests in order of time. One whose status the limit does not
// count needs room all the same, and then gives it back.
func (m *demandMeter) observe(d *demand, at, cost int64, counted bool) {
	if m.Kind == algo.Bucket {
		if d.bucket == nil {
			d.bucket = new(bucketDemand)
		}
		d.bucket.observe(m, at, cost, counted)
	}
	if m.Kind == algo.Fixed {
		at = m.WindowEnd(at)
		if len(d.hits) > 0 && d.newest != at {
			d.hits, d.total = d.hits[:0], 0
		}
	} else if d.oldest <= at-m.Window {
		m.forget(d, at-m.Window)
	}
	d.peak, d.roundedPeak = max(d.peak, d.total+cost), max(d.roundedPeak, d.total+d.expiredInCell+cost)
	if !counted {
		return
	}
	d.total += cost
	// Past the exact limit, hits are merged as the limiter merges them, which bounds their memory.
	if n := len(d.hits); n > 0 && (d.newest == at || d.peak > algo.ExactLimit && d.newest/m.cell == at/m.cell) {
		d.hits[n-1] = algo.Hit{At: at, Cost: d.hits[n-1].Cost + cost}
	} else {
		d.hits = append(d.hits, algo.Hit{At: at, Cost: cost})
	}
	if d.newest = at; len(d.hits) == 1 {
		d.oldest = at
	}
}

func (m *demandMeter) forget(d *demand, cutoff int64) {
	if d.newest <= cutoff {
		d.hits, d.total, d.expiredInCell = d.hits[:0], 0, 0
	}
	for len(d.hits) > 0 && d.hits[0].At <= cutoff {
		expired := d.hits[0]
		d.hits, d.total, d.expiredInCell = d.hits[1:], d.total-expired.Cost, d.expiredInCell+expired.Cost
		if d.oldest = d.hits[0].At; d.oldest-expired.At >= m.cell || d.oldest/m.cell != expired.At/m.cell {
			d.expiredInCell = 0
		}
	}
}

// burstFor returns the burst that goes with a count: in the rule's own proportion, rounded up.
func (m *demandMeter) burstFor(count int64) int64 { return scale(count, m.Capacity, m.Limit) }

// bucketDemand finds the smallest count per window at which a bucket would never have refused.
//
// A bucket passes the cost c between two times d apart if c <= burst + count*d/window. With
// each request drawn at (its time, the cost before it), the earlier time that is hardest to
// pass from is where a line of that slope touches the lower convex hull. The count only
// grows, so the points before that one never matter again.
type bucketDemand struct {
	hull  []point
	spent int64
	count int64
}

type point struct{ at, spent int64 }

func (b *bucketDemand) observe(m *demandMeter, at, cost int64, counted bool) {
	here := point{at, b.spent}
	n := len(b.hull)
	if n == 0 || b.hull[n-1].at < at {
		for n > 1 && !steeper(b.hull[n-1], here, b.hull[n-2], here) {
			n--
		}
		b.hull = append(b.hull[:n], here)
	}
	passes := func(count int64) bool {
		from := b.hull[b.hardest(m, count)]
		excess := b.spent + cost - from.spent - m.burstFor(count)
		return excess <= 0 || !steeper(point{}, point{at - from.at, excess}, point{}, point{m.Window, count}) || count >= algo.MaxCount
	}
	// Strides that double, and start again before they would overshoot.
	for stride := int64(1); !passes(b.count); stride *= 2 {
		if passes(b.count + stride) {
			stride = 1
		}
		b.count += stride
	}
	b.hull = slices.Delete(b.hull, 0, b.hardest(m, b.count))
	if counted {
		b.spent += cost
	}
}

// hardest returns the first point from which the hull rises as fast as a bucket refills.
func (b *bucketDemand) hardest(m *demandMeter, count int64) int {
	return sort.Search(len(b.hull)-1, func(i int) bool { return !steeper(point{}, point{m.Window, count}, b.hull[i], b.hull[i+1]) })
}

// steeper compares the lines from a to b and from c to d, neither of which falls.
func steeper(a, b, c, d point) bool {
	firstHigh, firstLow := bits.Mul64(uint64(b.spent-a.spent), uint64(d.at-c.at))
	secondHigh, secondLow := bits.Mul64(uint64(d.spent-c.spent), uint64(b.at-a.at))
	return firstHigh > secondHigh || firstHigh == secondHigh && firstLow > secondLow
}

// scale returns n*by/over rounded up, and at most algo.MaxCount.
func scale(n, by, over int64) int64 {
	high, low := bits.Mul64(uint64(n), uint64(by))
	if high >= uint64(over) {
		return algo.MaxCount
	}
	quotient, remainder := bits.Div64(high, low, uint64(over))
	return int64(min(min(quotient, algo.MaxCount)+min(remainder, 1), algo.MaxCount))
}
