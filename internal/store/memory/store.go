// Package memory is the store that lives in this process: bounded, sharded hash
// tables that hold no pointers and no keys, only each key's keyed hash.
//
// Two kinds of lock guard a table. A shard's mutex is held to add or move entries,
// and by most batches. A slot's own lock bit is held to change that entry, and is
// all that a plain decision on known keys takes. No decision uses a time older than
// its entries' states.
package memory

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"weak"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// Options configures a Store. Every field may be left out.
type Options struct {
	// Clock replaces the system's monotonic clock.
	Clock  Clock
	Logger *slog.Logger
	// Seed keys the hash. It is secret, and random unless snapshots need it to last.
	Seed uint64
	// Sync is called after a batch has changed a durable limit, before it returns.
	Sync func() error
	// Journal keeps track of removed keys until SaveChanges has written them.
	Journal bool
}

// Store is a store.Store. It starts no goroutine and needs no closing.
type Store struct {
	timeline timeline
	seed     uint64
	logger   *slog.Logger
	sync     func() error
	journal  bool

	mu      sync.Mutex
	tables  map[tableID]*table
	kinds   map[string]algo.Kind // the algorithm that was last put to use under each name
	handles uint64               // how many there have been
	sweepAt int                  // the number of tables at which Bind looks for unused ones
}

// New returns an empty store.
func New(options Options) *Store {
	s := &Store{
		seed:    cmp.Or(options.Seed, rand.Uint64()),
		logger:  options.Logger,
		sync:    options.Sync,
		journal: options.Journal,
		tables:  map[tableID]*table{},
		kinds:   map[string]algo.Kind{},
	}
	s.timeline.start(options.Clock)
	return s
}

// Clock returns the clock that the store was given, or nil.
func (s *Store) Clock() Clock { return s.timeline.clock }

// Bind implements store.Store. The limit's Handle is a *Handle.
func (s *Store) Bind(spec store.Spec) (*store.Limit, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.tables) >= s.sweepAt { // a store that is never saved is swept nowhere else
		s.dropUnused()
		s.sweepAt = 2*len(s.tables) + 16
	}
	t := s.table(&spec)
	u := t.user.Value()
	if u == nil {
		u = &user{t}
		t.user = weak.Make(u)
	}
	s.handles++
	limit := &store.Limit{Spec: spec, Store: s}
	limit.Handle = &Handle{table: t, timeline: &s.timeline, seed: s.seed, rule: spec.Rule, limit: limit, user: u, order: s.handles}
	return limit, nil
}

// table finds or makes a spec's table. The caller holds the mutex.
func (s *Store) table(spec *store.Spec) *table {
	id := tableID{spec.Name, spec.Rule.Kind}
	if s.tables[id] == nil {
		s.tables[id] = newTable(s, spec)
	}
	return s.tables[id]
}

// noteAlgorithm logs a name's change of algorithm.
func (s *Store) noteAlgorithm(t *table) {
	s.mu.Lock()
	was, known := s.kinds[t.name]
	s.kinds[t.name] = t.kind
	s.mu.Unlock()
	if known && was != t.kind && t.keys.Load() == 0 {
		cmp.Or(s.logger, slog.Default()).Warn("the limit has a new algorithm, so its counts start afresh",
			"limit", t.name, "was", was.String(), "now", t.kind.String())
	}
}

// Run implements store.Store. A batch may span memory stores.
func (s *Store) Run(_ context.Context, ops []store.Op) (store.Outcome, error) {
	op := &ops[0]
	if h, _ := op.Limit.Handle.(*Handle); len(ops) == 1 && op.Final && op.Verb == store.Take && op.Cost > 0 && h != nil && h.limit == op.Limit && !op.Limit.Durable {
		if verdict, remaining, wait, now, state := h.Allow(op.Key, op.Cost); verdict != Declined {
			if rule := &op.Limit.Rule; verdict == Admitted && rule.Kind == algo.Bucket {
				wait = rule.Wait(state, now, remaining+1)
			}
			op.Receipt, op.Found = algo.Receipt{}, ""
			op.Allowed, op.Remaining, op.Wait, op.ResetAfter = verdict == Admitted, remaining, store.Micros(wait), store.Micros(state.Until-now)
			return store.Outcome{Admitted: op.Allowed, Now: now}, nil
		}
	} else if outcome, decided := allowAll(ops); decided {
		return outcome, nil
	}
	b := batches.Get().(*batch)
	outcome, durable, err := b.run(ops)
	batches.Put(b)
	if durable && s.sync != nil {
		if err := s.sync(); err != nil {
			return outcome, fmt.Errorf("%w: %w", store.ErrUnavailable, err)
		}
	}
	return outcome, err
}

// Stats describes the table of one limit.
type Stats struct {
	Name string
	// Keys includes expired keys whose room has not been needed yet.
	Keys, Bytes int64
	// Evicted counts partly used keys that were forgotten at the cap, and Refused
	// the new keys that found no room.
	Evicted, Refused int64
}

// Stats describes every table, in order of name. A name has one for each algorithm that it has had lately.
func (s *Store) Stats() []Stats {
	var all []Stats
	for _, t := range s.sortedTables() {
		all = append(all, Stats{t.name, t.keys.Load(), t.bytes.Load(), t.evicted.Load(), t.refused.Load()})
	}
	return all
}

func (s *Store) sortedTables() []*table {
	s.mu.Lock()
	defer s.mu.Unlock()
	tables := make([]*table, 0, len(s.tables))
	for _, t := range s.tables {
		tables = append(tables, t)
	}
	slices.SortFunc(tables, func(a, b *table) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind)) })
	return tables
}
