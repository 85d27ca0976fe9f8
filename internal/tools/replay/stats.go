package replay

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store"
)

// event is what the statistics are told of a request.
type event struct {
	at           int64
	slot, status int
	path         string
}

// limitStats is the statistics of one limit.
type limitStats struct {
	limit *rules.Limit
	base  *store.Limit // the rate of a caller with no override
	meter demandMeter

	pending  []sample // not yet flushed
	callers  callers
	refused  map[string]*refusals // by key
	paths    pathCounter
	requests int64
	refusals []int64 // by slot

	bans    int64
	banEnds map[string]int64 // by key
}

type refusals struct {
	caller             *caller
	count, first, last int64
}

func newLimitStats(limit *rules.Limit, slots int) *limitStats {
	return &limitStats{
		limit: limit, base: limit.AllowanceOf("", "").Rate, meter: newDemandMeter(limit.Rule),
		refused: map[string]*refusals{}, paths: pathCounter{counts: map[string]int64{}}, refusals: make([]int64, slots),
		banEnds: map[string]int64{},
	}
}

// sample is one step of a decision, on its way to its caller's record.
type sample struct {
	key                        string
	caller                     *caller
	at, cost                   int64
	allowed, measured, counted bool
}

const maxPending = 128

// note records the limit's steps in the decision on one request.
func (l *limitStats) note(e *event, ops []store.Op) {
	l.requests++
	refused, counted := false, l.limit.CountStatuses == nil || l.limit.CountStatuses.Has(e.status)
	for i := range ops {
		op := &ops[i]
		l.pending = append(l.pending, sample{key: op.Key, at: e.at, cost: op.Cost, allowed: op.Allowed, measured: op.Limit == l.base, counted: counted})
		refused = refused || !op.Allowed
	}
	if refused {
		l.refusals[e.slot]++
		l.paths.add(e.path)
	}
	if len(l.pending) >= maxPending {
		l.flush()
	}
}

// noteBan counts a ban when it refuses its first request.
func (l *limitStats) noteBan(key string, at int64, left time.Duration) {
	if at >= l.banEnds[key] {
		l.bans, l.banEnds[key] = l.bans+1, at+left.Microseconds()
	}
}

// flush enters the samples in their callers' records. It finds every caller first, so that
// the cache misses overlap.
func (l *limitStats) flush() {
	for i := range l.pending {
		l.pending[i].caller = l.callers.find(l.pending[i].key)
	}
	for i := range l.pending {
		l.pending[i].caller.requests++
	}
	for i := range l.pending {
		a := &l.pending[i]
		if a.measured {
			l.meter.observe(&a.caller.demand, a.at, a.cost, a.counted)
		}
		if !a.allowed {
			r := l.refused[a.key]
			if r == nil {
				r = &refusals{caller: a.caller, first: a.at}
				l.refused[a.key] = r
			}
			r.count, r.last = r.count+1, a.at
		}
	}
	l.pending = l.pending[:0]
}

// pathCounter counts paths in bounded memory. It is exact up to maxPaths different ones.
// Beyond that it forgets the rarer half, so a count may be too low, but never too high.
type pathCounter struct {
	counts map[string]int64
	pruned bool
}

const (
	maxPaths      = 50_000
	maxTextLength = 200
)

func (t *pathCounter) add(path string) {
	if t.counts[shorten(path)]++; len(t.counts) > maxPaths {
		counts := slices.Sorted(maps.Values(t.counts))
		maps.DeleteFunc(t.counts, func(_ string, count int64) bool { return count <= counts[len(counts)/2] })
		t.pruned = true
	}
}

func shorten(text string) string {
	if len(text) > maxTextLength {
		return strings.ToValidUTF8(text[:maxTextLength], "") + "…"
	}
	return text
}

// top returns the keys with the highest counts, the highest first.
func top[V any](all map[string]V, n int, count func(V) int64) []string {
	best := make([]string, 0, n+1)
	counts := make([]int64, 0, n+1)
	for key, value := range all {
		c, at := count(value), len(best)
		for at > 0 && cmp.Or(cmp.Compare(c, counts[at-1]), cmp.Compare(best[at-1], key)) > 0 {
			at--
		}
		if at < n {
			best, counts = slices.Insert(best, at, key), slices.Insert(counts, at, c)
			best, counts = best[:min(n, len(best))], counts[:min(n, len(counts))]
		}
	}
	return best
}
