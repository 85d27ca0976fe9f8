package algo

import "slices"

// The sliding window keeps a Log of the admitted hits, and admits while their total stays
// at most Limit. A hit is never forgotten before a whole window has passed, so no window
// ever holds more than Limit.

const (
	// ExactLimit is the largest limit at which every hit keeps its own time. Above
	// it, a window is cut into this many cells.
	ExactLimit = 1000
	// MaxHits bounds a log. Only debt or a changed limit can reach it.
	MaxHits = 1024
)

// Hit is the cost admitted within one cell, at the time of the latest of it.
type Hit struct {
	At, Cost int64
}

// Expire forgets the hits at or before cutoff, which is now less the window.
func (l *Log) Expire(ring Ring, cutoff int64) {
	for l.oldest <= cutoff && l.tally != 0 {
		l.pop(ring)
	}
}

// Add records cost, whether or not it fits the limit. If the ring is too small, it changes
// nothing and returns false.
func (l *Log) Add(ring Ring, r *Rule, now, cost int64) bool {
	cost = min(cost, MaxUsed-l.Total())
	joins := l.tally != 0 && (cost == 0 || l.Len() >= MaxHits || r.SameCell(l.newest, now))
	return l.push(ring, now, cost, joins)
}

// SameCell reports whether hits at two times share an entry. That also holds where
// later is in fact earlier, as after a clock's step back.
func (r *Rule) SameCell(earlier, later int64) bool {
	gap := later - earlier
	return gap <= 0 || gap < r.Cell && gap <= later%r.Cell
}

// Wait returns how long it is until need fits, for a need that does not fit now
// and is at most Limit.
func (l *Log) Wait(ring Ring, r *Rule, now, need int64) int64 {
	at := l.oldest
	if excess := l.Total() + need - r.Limit; excess > 1 {
		at = l.timeOf(ring, excess)
	}
	return at + r.Window - now
}

// timeOf returns the time of the hit with which the log's costs reach a sum.
func (l *Log) timeOf(ring Ring, sum int64) int64 {
	for hit := range l.All(ring) {
		if sum -= hit.Cost; sum <= 0 {
			return hit.At
		}
	}
	return l.newest
}

// State sums the log up.
func (l *Log) State(window, now int64) State {
	if l.tally == 0 {
		return State{Until: now}
	}
	return State{l.newest + window, l.Total()}
}

// Hits is a log unpacked, oldest first, for the changes that reach into its middle.
// Like append, its methods may change the hits that they are given.
type Hits []Hit

// Refund removes a charge that has not expired, and reports whether it was there.
func (h Hits) Refund(r *Rule, receipt Receipt, now int64) (Hits, bool) {
	i := len(h)
	for i > 0 && h[i-1].At >= receipt.At {
		i--
	}
	if i == len(h) || receipt.At <= now-r.Window || !r.SameCell(receipt.At, h[i].At) {
		return h, false
	}
	if h[i].Cost -= receipt.Cost; h[i].Cost <= 0 {
		h = slices.Delete(h, i, i+1)
	}
	return h, true
}

// Credit takes cost off the newest hits, stopping at zero.
func (h Hits) Credit(cost int64) Hits {
	for ; len(h) > 0; h = h[:len(h)-1] {
		newest := &h[len(h)-1]
		if newest.Cost > cost {
			newest.Cost -= cost
			break
		}
		cost -= newest.Cost
	}
	return h
}

// JoinNewest moves the last hit but one into the last. That saves room, and can only refuse more.
func (h Hits) JoinNewest() Hits {
	n := len(h)
	h[n-1].Cost += h[n-2].Cost
	return slices.Delete(h, n-2, n-1)
}
