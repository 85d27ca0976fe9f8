package replay

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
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

	requests int64
	refusals []int64 // by slot
	bans     int64
	banEnds  map[string]int64 // by key

	pending, batch []sample
	recording      sync.WaitGroup // holds batch and callerStats
	*callerStats
}

// callerStats is the part of a limit's statistics that is costly to keep.
type callerStats struct {
	meter   demandMeter
	callers callers
	refused map[string]*refusals // by key
	paths   pathCounter
}

type refusals struct {
	caller             *caller
	count, first, last int64
}

func newLimitStats(limit *rules.Limit, slots int) *limitStats {
	return &limitStats{
		limit: limit, base: limit.AllowanceOf("", "").Rate, refusals: make([]int64, slots), banEnds: map[string]int64{},
		callerStats: &callerStats{meter: newDemandMeter(limit.Rule), refused: map[string]*refusals{}, paths: pathCounter{counts: map[string]*int64{}}},
	}
}

// sample is one step of a decision, on its way to its caller's record.
type sample struct {
	key                        string
	refusedPath                string // set in one step of a request that the limit refused
	at, cost                   int64
	allowed, measured, counted bool
}

// Samples are recorded in batches, on another goroutine, while the next requests are decided.
const (
	batchLen = 4096
	groupLen = 128
)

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
		l.pending[len(l.pending)-1].refusedPath = cmp.Or(e.path, "/")
	}
	if len(l.pending) >= batchLen {
		l.flush()
	}
}

// noteBan counts a ban when it refuses its first request.
func (l *limitStats) noteBan(key string, at int64, left time.Duration) {
	if at >= l.banEnds[key] {
		l.bans, l.banEnds[key] = l.bans+1, at+left.Microseconds()
	}
}

// flush starts to record the pending samples, once the last batch is done.
func (l *limitStats) flush() {
	l.recording.Wait()
	l.batch, l.pending = l.pending, l.batch[:0]
	l.recording.Go(func() {
		for group := range slices.Chunk(l.batch, groupLen) {
			l.record(group)
		}
	})
}

// record enters samples in their callers' records. It finds every caller first, so that the cache misses overlap.
func (s *callerStats) record(samples []sample) {
	var found [groupLen]*caller
	for i := range samples {
		found[i] = s.callers.find(samples[i].key)
	}
	for _, c := range found[:len(samples)] {
		c.requests++
	}
	for i, c := range found[:len(samples)] {
		a := &samples[i]
		if a.measured {
			s.meter.observe(&c.demand, a.at, a.cost, a.counted)
		}
		if a.refusedPath != "" {
			s.paths.add(a.refusedPath)
		}
		if !a.allowed {
			r := s.refused[a.key]
			if r == nil {
				r = &refusals{caller: c, first: a.at}
				s.refused[a.key] = r
			}
			r.count, r.last = r.count+1, a.at
		}
	}
}

// pathCounter counts paths in bounded memory. It is exact up to maxPaths different ones.
// Beyond that it forgets the rarer half, so a count may be too low, but never too high.
type pathCounter struct {
	counts map[string]*int64
	pruned bool
}

const (
	maxPaths      = 50_000
	maxTextLength = 200
)

func (t *pathCounter) add(path string) {
	path = shorten(path)
	if count := t.counts[path]; count != nil {
		*count++
		return
	}
	// The path shares its memory with the records around it.
	if t.counts[strings.Clone(path)] = new(int64(1)); len(t.counts) > maxPaths {
		counts := slices.SortedFunc(maps.Values(t.counts), func(a, b *int64) int { return cmp.Compare(*a, *b) })
		maps.DeleteFunc(t.counts, func(_ string, count *int64) bool { return *count <= *counts[len(counts)/2] })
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
