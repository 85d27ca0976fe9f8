package memory

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// A snapshot is a gob stream of savedShard. It is a stored format: package state gives
// it a version, and a change here needs a new one.
type savedShard struct {
	Name             string
	Kind             uint8
	MaxBytes         int64
	KeepAll, Durable bool
	// SeedCheck is the hash of the empty key: hashes mean nothing under another seed.
	SeedCheck uint64
	Rules     map[uint16]savedRule
	// Words holds, for each entry: hash, Until, Used (a log's total, a record's length),
	// life<<16 | rule, the number of cells, and two words for each cell.
	Words []uint64
}

type savedRule struct {
	Limit, Window, Burst int64
	Monthly              bool
}

const entryWords = 5

// Changed reports whether the durable limits, or else the others, have changed since
// Save last began on them.
func (s *Store) Changed(durable bool) bool { return s.changedFlag(durable).Load() }

// Save writes the live keys of the durable limits, or else of the others. Decisions go
// on meanwhile: it holds one shard at a time, and only to copy it.
func (s *Store) Save(w io.Writer, durable bool) error {
	s.changedFlag(durable).Store(false)
	c := cargoes.Get().(*cargo)
	defer cargoes.Put(c)
	encoder := gob.NewEncoder(w)
	var words []uint64
	for _, t := range s.sortedTables() {
		if t.durable.Load() != durable {
			continue
		}
		t.layout.Lock()
		var err error
		for shard := 0; shard < len(t.shards.Load().blocks) && err == nil; shard++ {
			if t.copyShard(uint64(shard), c) {
				saved := t.encode(c, words[:0])
				words, err = saved.Words, encoder.Encode(saved)
			}
		}
		t.layout.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// SaveChanges writes what has changed. For now that is every live key.
func (s *Store) SaveChanges(w io.Writer, durable bool) error { return s.Save(w, durable) }

// Sweep frees the memory of shards whose keys have long expired.
func (s *Store) Sweep() { _ = errors.Join(s.Save(io.Discard, false), s.Save(io.Discard, true)) }

// copyShard reports whether a shard has live entries, and copies them. If all have
// long expired, it frees the shard's memory.
func (t *table) copyShard(shard uint64, c *cargo) bool {
	set := t.shards.Load()
	if set.blocks[shard].Load() == noBlock {
		return false
	}
	set.locks[shard].Lock()
	defer set.locks[shard].Unlock()
	b, now := set.blocks[shard].Load(), t.store.timeline.now()
	if c.unload(t, b, now); len(c.entries) == 0 {
		t.install(set, shard, c, room{}, now)
		return false
	}
	for s := range b.occupied {
		s.unlock()
	}
	c.dropExpired(now)
	return len(c.entries) > 0
}

func (t *table) encode(c *cargo, words []uint64) savedShard {
	rules := map[uint16]savedRule{}
	for i := range c.entries {
		e := &c.entries[i]
		if i == 0 || e.rule != c.entries[i-1].rule {
			rule := t.rule(e.rule)
			rules[e.rule] = savedRule{rule.Limit, rule.Window, rule.Capacity, rule.Monthly}
		}
		cells := algo.Log{Total: e.Used}
		if e.Used&inArena != 0 {
			cells = c.hitsOf(e)
		}
		words = append(words, e.hash, uint64(e.Until), uint64(cells.Total), uint64(e.life)<<16|uint64(e.rule), uint64(len(cells.Hits)))
		for _, cell := range cells.Hits {
			words = append(words, uint64(cell.At), uint64(cell.Cost))
		}
	}
	return savedShard{t.name, uint8(t.kind), t.maxBytes.Load(), t.keepAll.Load(), t.durable.Load(), hashKey("", t.store.seed), rules, words}
}

// Load restores what Save wrote, into a store with the same seed that is not in use yet.
func (s *Store) Load(r io.Reader) error {
	c := cargoes.Get().(*cargo)
	defer cargoes.Put(c)
	decoder := gob.NewDecoder(r)
	var words []uint64
	for {
		saved := savedShard{Words: words[:0]}
		if err := decoder.Decode(&saved); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.restore(&saved, c); err != nil {
			return fmt.Errorf("limit %q: %w", saved.Name, err)
		}
		words = saved.Words
	}
}

var errDamaged = errors.New("an entry is damaged")

func (s *Store) restore(saved *savedShard, c *cargo) error {
	spec := store.Spec{Name: saved.Name, Rule: algo.Rule{Kind: algo.Kind(saved.Kind)}, MaxBytes: saved.MaxBytes, KeepAll: saved.KeepAll, Durable: saved.Durable}
	if spec.Validate() != nil || spec.Rule.Kind > algo.Record {
		return errDamaged
	}
	t := s.table(spec)
	if saved.SeedCheck != hashKey("", t.store.seed) {
		return errors.New("it was saved under another secret")
	}
	numbers := map[uint16]uint16{}
	for was, numbersOfRule := range saved.Rules {
		rule, err := numbersOfRule.rule(t.kind)
		if err != nil {
			return err
		}
		if numbers[was], err = t.number(rule); err != nil {
			return err
		}
	}
	now := s.timeline.now()
	if err := c.decode(t, saved.Words, numbers, now); err != nil || len(c.entries) == 0 {
		return err
	}
	set := t.shards.Load()
	shard := set.index(c.entries[0].hash)
	for i := range c.entries {
		if set.index(c.entries[i].hash) != shard || set.blocks[shard].Load() != noBlock {
			return errDamaged
		}
	}
	t.install(set, shard, c, room{}, now)
	return nil
}

func (r savedRule) rule(kind algo.Kind) (algo.Rule, error) {
	if kind == algo.Record {
		return algo.RecordRule, nil
	}
	if kind != algo.Bucket {
		r.Burst = 0
	}
	return algo.NewRule(kind, algo.Rate{Count: r.Limit, Window: store.Micros(r.Window), Monthly: r.Monthly}, r.Burst)
}

// decode takes the live entries of words in place of its own.
func (c *cargo) decode(t *table, words []uint64, numbers map[uint16]uint16, now int64) error {
	c.empty()
	var cells algo.Log
	for len(words) > 0 {
		if len(words) < entryWords || words[4] > uint64(len(words)-entryWords)/2 {
			return errDamaged
		}
		number, known := numbers[uint16(words[3])]
		if !known || words[0] == 0 || words[1] > algo.MaxTime || words[2] > algo.MaxUsed || words[3]>>(16+lifeBits) != 0 {
			return errDamaged
		}
		e := entry{algo.State{Until: int64(words[1]), Used: int64(words[2])}, words[0], uint32(words[3] >> 16), number}
		cells = algo.Log{Hits: cells.Hits[:0], Total: e.Used}
		for i := range words[4] {
			cells.Hits = append(cells.Hits, algo.Hit{At: int64(words[entryWords+2*i]), Cost: int64(words[entryWords+2*i+1])})
		}
		words = words[entryWords+2*len(cells.Hits):]
		switch {
		case !consistent(t.rule(number), e.State, cells):
			return errDamaged
		case e.Until <= now:
		case len(cells.Hits) == 0:
			c.entries = append(c.entries, e)
		default:
			c.addWithCells(t, e, cells, len(cells.Hits), now)
		}
	}
	return nil
}

// consistent reports whether a rule could have produced a saved entry.
func consistent(rule *algo.Rule, state algo.State, cells algo.Log) bool {
	n := int64(len(cells.Hits))
	switch {
	case rule.Kind == algo.Record:
		return n > 0 && state.Used <= store.MaxValueLen && n == (state.Used+cellBytes-1)/cellBytes
	case rule.Kind == algo.Bucket:
		return n == 0 && state.Used < rule.TicksPerMicro
	case n == 0:
		return state.Used > 0
	}
	var total, latest int64
	for _, hit := range cells.Hits {
		if hit.Cost <= 0 || hit.Cost > algo.MaxUsed || hit.At < latest {
			return false
		}
		total, latest = total+hit.Cost, hit.At
	}
	return rule.Kind == algo.Sliding && n <= algo.MaxHits && total == state.Used && latest+rule.Window == state.Until
}
