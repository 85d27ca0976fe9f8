package algo

import "slices"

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

// Log is the sliding window: the admitted hits, oldest first. A cost fits while
// Total stays at most Limit. A hit is never forgotten before a whole window has
// passed, so no window ever holds more than Limit. Like append, the methods that
// return a Log may have changed the hits of the old one.
type Log struct {
	Hits  []Hit
	Total int64
}

// After returns the log without the hits at or before cutoff. That is now less the
// window; for a log kept under another rule, less the shorter of the two windows.
func (l Log) After(cutoff int64) Log {
	for len(l.Hits) > 0 && l.Hits[0].At <= cutoff {
		l = Log{l.Hits[1:], l.Total - l.Hits[0].Cost}
	}
	return l
}

// Joins reports whether a hit at now would share the newest entry.
func (l Log) Joins(r *Rule, now int64) bool {
	n := len(l.Hits)
	return n > 0 && (n >= MaxHits || r.SameCell(l.Hits[n-1].At, now))
}

// SameCell reports whether hits at two times share an entry. That also holds where
// later is in fact earlier, as after a clock's step back.
func (r *Rule) SameCell(earlier, later int64) bool {
	gap := later - earlier
	return gap <= 0 || gap < r.Cell && gap <= later%r.Cell
}

// Add records cost, whether or not it fits. It never grows Hits past its capacity,
// which must be at least 1: without room the hit joins the newest entry, which can
// only refuse more.
func (l Log) Add(r *Rule, now, cost int64) Log {
	cost = min(cost, MaxUsed-l.Total)
	n := len(l.Hits)
	if n == cap(l.Hits) || cost == 0 || l.Joins(r, now) {
		l.Hits[n-1] = Hit{max(l.Hits[n-1].At, now), l.Hits[n-1].Cost + cost}
	} else {
		l.Hits = l.Hits[:n+1]
		l.Hits[n] = Hit{now, cost}
	}
	return Log{l.Hits, l.Total + cost}
}

// Wait returns how long it is until need fits, for a need that does not fit now
// and is at most Limit.
func (l Log) Wait(r *Rule, now, need int64) int64 {
	excess := l.Total + need - r.Limit
	for _, hit := range l.Hits {
		if excess -= hit.Cost; excess <= 0 {
			return hit.At + r.Window - now
		}
	}
	return 0
}

// State sums the log up.
func (l Log) State(r *Rule, now int64) State {
	if len(l.Hits) == 0 {
		return State{Until: now}
	}
	return State{l.Hits[len(l.Hits)-1].At + r.Window, l.Total}
}

// Refund removes a charge that has not expired.
func (l Log) Refund(r *Rule, receipt Receipt, now int64) Log {
	i := len(l.Hits)
	for i > 0 && l.Hits[i-1].At >= receipt.At {
		i--
	}
	if i < len(l.Hits) && receipt.At > now-r.Window && r.SameCell(receipt.At, l.Hits[i].At) {
		return l.remove(i, receipt.Cost)
	}
	return l
}

// Credit takes cost off the newest hits, stopping at zero.
func (l Log) Credit(cost int64) Log {
	for keep := max(l.Total-cost, 0); l.Total > keep; {
		l = l.remove(len(l.Hits)-1, l.Total-keep)
	}
	return l
}

// remove takes up to cost off one entry.
func (l Log) remove(i int, cost int64) Log {
	cost = min(cost, l.Hits[i].Cost)
	if l.Hits[i].Cost -= cost; l.Hits[i].Cost == 0 {
		l.Hits = slices.Delete(l.Hits, i, i+1)
	}
	return Log{l.Hits, l.Total - cost}
}
