package dashboard

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	sets       = 256
	ways       = 8
	periods    = 10  // a tally's span is cut into this many, and forgotten one at a time
	maxNameLen = 256 // longer names are counted apart, but shown cut
)

// tally finds the names that were seen most often within a recent span, in fixed
// memory. Names hash into sets, and each set runs Space-Saving: a newcomer takes
// the place and the rank of the lowest entry. So a name with more than an eighth
// of its set's events is always held, and no count is ever too high.
type tally struct {
	seed   maphash.Seed
	start  time.Time
	period time.Duration
	sets   [sets]set
}

type set struct {
	mu      sync.Mutex
	period  int64
	hashes  [ways]uint64
	ranks   [ways]int64 // events counted, plus the rank inherited in this period
	entries [ways]entry
}

type entry struct {
	group  string // the limit or the login
	name   []byte
	cut    bool
	counts [periods]counts
}

// counts holds the events that were let through and those that were stopped.
type counts struct{ passed, stopped int64 }

func (c counts) total() int64 { return c.passed + c.stopped }

// row is one name's counts over the whole span.
type row struct {
	group, name string
	partial     bool // the name is cut, or JSON cannot carry it, so it cannot be looked up
	counts
}

func newTally(span time.Duration) *tally {
	return &tally{seed: maphash.MakeSeed(), start: time.Now(), period: span / periods}
}

func (t *tally) now() int64 { return int64(time.Since(t.start) / t.period) }

func (t *tally) add(group, name string, stopped bool) {
	hash := maphash.Comparable(t.seed, [2]string{group, name})
	s, now := &t.sets[hash%sets], t.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance(now)
	way := slices.Index(s.hashes[:], hash)
	if way < 0 {
		way = slices.Index(s.ranks[:], slices.Min(s.ranks[:]))
		e := &s.entries[way]
		s.hashes[way] = hash
		*e = entry{group: group, name: append(e.name[:0], name[:min(len(name), maxNameLen)]...), cut: len(name) > maxNameLen}
	}
	s.ranks[way]++
	if c := &s.entries[way].counts[s.period%periods]; stopped {
		c.stopped++
	} else {
		c.passed++
	}
}

// advance forgets the periods that have left the span.
func (s *set) advance(now int64) {
	if now <= s.period {
		return
	}
	for way := range s.entries {
		e := &s.entries[way]
		for period := max(s.period, now-periods) + 1; period <= now; period++ {
			e.counts[period%periods] = counts{}
		}
		s.ranks[way] = e.sum().total()
	}
	s.period = now
}

func (e *entry) sum() (sum counts) {
	for _, c := range e.counts {
		sum.passed += c.passed
		sum.stopped += c.stopped
	}
	return sum
}

// top returns the n rows with the most events, of those that have at least floor.
func (t *tally) top(n int, floor int64) []row {
	var rows []row
	now := t.now()
	for i := range t.sets {
		s := &t.sets[i]
		s.mu.Lock()
		s.advance(now)
		for way := range s.entries {
			e := &s.entries[way]
			if sum := e.sum(); sum.total() >= floor {
				rows = append(rows, row{e.group, string(e.name), e.cut || !utf8.Valid(e.name), sum})
			}
		}
		s.mu.Unlock()
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(b.total(), a.total()), cmp.Compare(a.name, b.name), cmp.Compare(a.group, b.group))
	})
	return rows[:min(n, len(rows))]
}
