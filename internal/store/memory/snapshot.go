package memory

import (
	"encoding/binary"
	"encoding/gob"
	"io"

	"github.com/weir/weir/internal/algo"
)

// A snapshot is a gob stream of savedShard. It is a stored format: package statedir gives
// it a version, and a change here needs a new one.
type savedShard struct {
	Name             string
	Kind             uint8
	MaxBytes         int64
	KeepAll, Durable bool
	// SeedCheck is the hash of the empty key: hashes mean nothing under another seed.
	SeedCheck uint64

	// Removed has the hashes of keys to forget before Entries are read.
	Removed []uint64
	Classes [][2]uint64
	// Entries has, for each: the hash in 8 bytes, and then as varints its place in Classes, the
	// generation, Until and Used. A blob's Used is its length, and its bytes follow. A sliding
	// log's hits follow it, unless it has only one.
	Entries []byte

	// Version 1 has these in place of the three above.
	Rules map[uint16]savedRule
	Words []uint64
}

// Changed reports whether SaveChanges has anything to write for the durable limits, or else
// for the others.
func (s *Store) Changed(durable bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tables {
		if t.changed.Load() && t.durable.Load() == durable {
			return true
		}
	}
	return false
}

// Save writes the live keys of the durable limits, or else of the others. Decisions and
// SaveChanges go on meanwhile: it holds one shard at a time, and only to copy it.
func (s *Store) Save(w io.Writer, durable bool) error {
	s.Sweep()
	return s.save(w, durable, false)
}

// SaveChanges is Save for only the keys that have changed since it last began. The store must
// have Options.Journal. After an error those changes are lost to it, and only Save has them.
func (s *Store) SaveChanges(w io.Writer, durable bool) error { return s.save(w, durable, true) }

func (s *Store) save(w io.Writer, durable, changes bool) error {
	c := shardCopies.Get().(*shardCopy)
	defer shardCopies.Put(c)
	encoder := gob.NewEncoder(w)
	var saved savedShard
	for _, t := range s.sortedTables() {
		if t.durable.Load() != durable || changes && !t.changed.Swap(false) {
			continue
		}
		err := t.eachShard(func(sh *shard) {
			if c.empty(); !changes || sh.changed.Swap(false) {
				sh.copyLive(c, changes, s.timeline.now())
			}
		}, func(set *shards) error {
			if len(c.entries)+len(c.removed) == 0 {
				return nil
			}
			saved = savedShard{
				Name: t.name, Kind: uint8(t.kind), MaxBytes: set.maxBytes, KeepAll: t.keepAll.Load(), Durable: durable,
				SeedCheck: hashKey("", s.seed), Removed: c.removed, Classes: saved.Classes[:0], Entries: saved.Entries[:0],
			}
			saved.encode(c)
			return encoder.Encode(&saved)
		})
		if err != nil {
			t.changed.Store(true) // for the shards that it has not reached
			return err
		}
	}
	return nil
}

// copyLive copies the live entries of a shard whose mutex the caller holds. With changes, it
// copies only the dirty ones and marks them clean, and also lists those that are gone.
func (sh *shard) copyLive(c *shardCopy, changes bool, now int64) {
	if c.empty(); changes {
		c.removed, sh.removed = append(c.removed, sh.removed...), nil
	}
	b := sh.block.Load()
	var v value
	for p := range b.places {
		if changes && !p.isDirty() {
			continue
		}
		switch b.lock(sh.table, &p, &v); {
		case v.Until > now:
			c.take(&v, now)
		case changes && v.dirty:
			c.removed = append(c.removed, v.hash)
		}
		if changes {
			p.markClean()
		}
		p.unlock()
	}
}

func (saved *savedShard) encode(c *shardCopy) {
	var v value
	var blob []byte
	places := map[class]int64{}
	text, place := saved.Entries, int64(0)
	for i := range c.entries {
		if c.read(&c.entries[i], &v); i == 0 || v.class != c.entries[i-1].class {
			var known bool
			if place, known = places[v.class]; !known {
				place = int64(len(saved.Classes))
				places[v.class], saved.Classes = place, append(saved.Classes, [2]uint64{v.class.first, v.class.second})
			}
		}
		if blob = blob[:0]; v.isBlob() {
			blob = appendBytes(blob, v.extent)
			v.Used = int64(len(blob))
		}
		text = binary.LittleEndian.AppendUint64(text, v.hash)
		text = append(appendNumbers(text, place, int64(v.generation), v.Until, v.Used), blob...)
		switch {
		case v.log != nil && v.log.Len() > 1:
			text = appendHits(text, v.log.Len(), v.log.All(v.extent))
		case algo.Kind(saved.Kind) == algo.Sliding && !v.isBlob():
			text = appendNumbers(text, 0)
		}
	}
	saved.Entries = text
}
