// Package memory is the store that lives in this process: bounded, sharded hash
// tables that hold no pointers and no keys, only each key's keyed hash.
//
// Two kinds of lock guard a table. A shard's mutex is held to add or move entries,
// and by every batch. A slot's own lock bit is held to change that entry, and is
// all that a single decision on a known key takes. The clock is read only after an
// entry has been, so that no decision uses a time older than its state.
package memory

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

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
	// Journal keeps track of removed keys, for SaveChanges.
	Journal bool
}

// Store is a store.Store. It starts no goroutine and needs no closing.
type Store struct {
	timeline timeline
	seed     uint64
	logger   *slog.Logger
	sync     func() error
	// changed says, for ordinary and for durable limits, that a snapshot is out of date.
	changed [2]atomic.Bool

	mu     sync.Mutex
	tables map[string]*table
}

// New returns an empty store.
func New(options Options) *Store {
	s := &Store{
		seed:   cmp.Or(options.Seed, rand.Uint64()),
		logger: options.Logger,
		sync:   options.Sync,
		tables: map[string]*table{},
	}
	s.timeline.start(options.Clock)
	return s
}

// Clock returns the clock that the store was given, or nil.
func (s *Store) Clock() Clock { return s.timeline.clock }

// Bind implements store.Store. The limit's Handle is a *Handle. Limits with one name
// share a table, whose cap and KeepAll are those bound last.
func (s *Store) Bind(spec store.Spec) (*store.Limit, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	t := s.table(spec)
	number, err := t.number(spec.Rule)
	if err != nil {
		return nil, &store.LimitError{Name: spec.Name, Err: err}
	}
	handle := &Handle{t, &s.timeline, s.changedFlag(spec.Durable), s.seed, number, spec.Rule}
	return &store.Limit{Spec: spec, Store: s, Handle: handle}, nil
}

func (s *Store) table(spec store.Spec) *table {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tables[spec.Name]
	if t != nil && t.kind != spec.Rule.Kind {
		cmp.Or(s.logger, slog.Default()).Warn("the limit has a new algorithm, so its counts start afresh",
			"limit", spec.Name, "was", t.kind.String(), "now", spec.Rule.Kind.String())
		t = nil
	}
	if t == nil {
		t = newTable(s, spec)
		s.tables[spec.Name] = t
	}
	t.configure(spec)
	return t
}

// Run implements store.Store. A batch may span memory stores.
func (s *Store) Run(_ context.Context, ops []store.Op) (store.Outcome, error) {
	if op := &ops[0]; len(ops) == 1 && op.Final && op.Verb == store.Take && op.Cost > 0 && !op.Limit.Durable {
		if verdict, remaining, wait, now, state := op.Limit.Handle.(*Handle).Allow(op.Key, op.Cost); verdict != Declined {
			if rule := &op.Limit.Rule; verdict == Admitted && rule.Kind == algo.Bucket {
				wait = rule.Wait(state, now, remaining+1)
			}
			op.Receipt, op.Found = algo.Receipt{}, ""
			op.Allowed, op.Remaining, op.Wait, op.ResetAfter = verdict == Admitted, remaining, store.Micros(wait), store.Micros(state.Until-now)
			return store.Outcome{Admitted: op.Allowed, Now: now}, nil
		}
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

// Stats describes every table, in order of name.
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
	slices.SortFunc(tables, func(a, b *table) int { return cmp.Compare(a.name, b.name) })
	return tables
}
