package memory

import (
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// Load restores what one call of Save or SaveChanges wrote, in this release or an earlier one,
// into a store with the same seed that is not in use yet. What it reads replaces what
// earlier calls read for the same keys. A table may then take twice its cap until the next Sweep.
func (s *Store) Load(r io.Reader) error {
	l := loader{copy: shardCopies.Get().(*shardCopy)}
	defer shardCopies.Put(l.copy)
	decoder := gob.NewDecoder(r)
	var saved savedShard
	for {
		saved = savedShard{Entries: saved.Entries[:0], Words: saved.Words[:0]}
		if err := decoder.Decode(&saved); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := l.restore(s, &saved); err != nil {
			return fmt.Errorf("limit %q: %w", saved.Name, err)
		}
	}
}

var errDamaged = errors.New("an entry is damaged")

// loader reads saved shards, one at a time, into a copy.
type loader struct {
	table *table
	now   int64
	copy  *shardCopy
	words []uint32
	hits  algo.Hits
}

func (l *loader) restore(s *Store, saved *savedShard) error {
	spec := store.Spec{
		Name: saved.Name, Rule: algo.Rule{Kind: algo.Kind(saved.Kind)},
		MaxBytes: saved.MaxBytes, KeepAll: saved.KeepAll, MayEvict: !saved.KeepAll, Durable: saved.Durable,
	}
	if spec.Validate() != nil || spec.Rule.Kind > algo.Record {
		return errDamaged
	}
	if saved.SeedCheck != hashKey("", s.seed) {
		return errors.New("it was saved under another secret")
	}
	s.mu.Lock()
	t := s.table(&spec)
	s.kinds[t.name] = t.kind
	s.mu.Unlock()
	t.configure(&spec, 0)

	l.table, l.now = t, s.timeline.now()
	l.copy.empty()
	l.copy.removed = append(l.copy.removed, saved.Removed...)
	if err := errors.Join(l.decode(saved), l.decodeVersion1(saved)); err != nil {
		return err
	}
	set := t.shards.Load()
	for _, hash := range l.copy.removed {
		set.of(hash).remove(hash)
	}
	l.copy.removed = l.copy.removed[:0]
	if len(l.copy.entries) == 0 {
		return nil
	}
	sh := set.of(l.copy.entries[0].hash)
	for i := range l.copy.entries {
		if set.of(l.copy.entries[i].hash) != sh {
			return errDamaged
		}
	}
	sh.restore(l.copy, l.now)
	return nil
}

func (l *loader) decode(saved *savedShard) error {
	numbers := make([]uint16, len(saved.Classes))
	classes := make([]class, len(saved.Classes))
	for i, words := range saved.Classes {
		c := class{words[0], words[1]}
		if classes[i] = c; !validClass(l.table.kind, c) {
			return errDamaged
		}
		numbers[i] = l.table.classes.number(c)
	}
	for d := (decoder{rest: saved.Entries}); len(d.rest) > 0; {
		e := entry{hash: binary.LittleEndian.Uint64(d.bytes(8))}
		place := d.number(algo.MaxCount)
		if place >= int64(len(numbers)) {
			return errDamaged
		}
		e.class, e.number, e.generation, e.State = classes[place], numbers[place], d.generation(), d.state()
		var blob []byte
		if l.hits = l.hits[:0]; e.isBlob() {
			blob = d.bytes(e.Used)
		} else if l.table.kind == algo.Sliding {
			l.hits = d.hits(l.hits)
		}
		if d.damaged || !l.add(e, l.hits, blob) {
			return errDamaged
		}
	}
	return nil
}

// add puts an entry in the copy, and reports whether the store could have written it.
func (l *loader) add(e entry, hits algo.Hits, blob []byte) bool {
	kind, isAnnex := l.table.kind, e.isBlob() && e.number != recordClass
	switch {
	case e.hash == 0 || (e.hash&1 == 0) != isAnnex,
		e.number == recordClass && (len(blob) == 0 || len(blob) > store.MaxValueLen),
		isAnnex && !validAnnex(kind, blob),
		!e.isBlob() && !validCount(kind, e.class.scale(), e.State, hits):
		return false
	case e.Until <= l.now:
		l.copy.removed = append(l.copy.removed, e.hash)
		return true
	}
	v := value{entry: e}
	var log algo.Log
	if e.isBlob() {
		l.words, v.extent = appendBlob(l.words[:0], blob)
	} else if len(hits) > 1 {
		l.words, v.extent = appendExtent(l.words[:0], hits.RingCapacity())
		log = hits.Pack(v.extent)
		v.log = &log
	}
	v.expire(l.now)
	l.copy.add(&v)
	return true
}

func validClass(kind algo.Kind, c class) bool {
	switch scale := c.scale(); {
	case kind == algo.Record:
		return c == reservedClass(recordClass)
	case c == reservedClass(annexClass) || c == reservedClass(pinnedAnnexClass):
		return true
	default:
		return c.second < 1<<scaleBits && c.capacity() > 0 && c.capacity() <= algo.MaxCount &&
			(kind == algo.Fixed || scale.A > 0) && (kind != algo.Bucket || scale.B > 0)
	}
}

func validAnnex(kind algo.Kind, blob []byte) bool {
	var a annex
	d := decoder{rest: blob}
	a.decode(&d)
	for _, c := range a.counts {
		empty := c.state == algo.State{} && len(c.hits) == 0
		if !empty && (!validCount(kind, c.scale, c.state, c.hits) || kind == algo.Sliding && len(c.hits) == 0) {
			return false
		}
	}
	return !d.damaged
}

// validCount reports whether a rule of some scale could have produced a state and its hits.
func validCount(kind algo.Kind, scale algo.Scale, state algo.State, hits algo.Hits) bool {
	switch {
	case len(hits) == 0 && kind == algo.Bucket:
		return state.Used < scale.A
	case len(hits) == 0:
		return state.Used > 0 && (kind != algo.Sliding || state.Until >= scale.A)
	}
	var total, latest int64
	for _, hit := range hits {
		if hit.Cost <= 0 || hit.Cost > algo.MaxUsed || hit.At < latest {
			return false
		}
		total, latest = total+hit.Cost, hit.At
	}
	return kind == algo.Sliding && len(hits) <= algo.MaxHits && total == state.Used && latest+scale.A == state.Until
}

// remove makes a key's entry one that has expired.
func (sh *shard) remove(hash uint64) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	b := sh.block.Load()
	if p := b.placeOf(hash); p.exists() {
		var v value
		b.lock(sh.table, &p, &v)
		if v.State, v.generation, v.extent = (algo.State{}), 0, nil; v.log != nil {
			v.log = new(algo.Log)
		}
		if !v.isBlob() {
			v.class, v.number = reservedClass(removedClass), removedClass
		}
		b.write(&p, &v, 0)
	}
}

// restore writes a copy's entries over the shard's. It evicts only at twice the budget, since a
// full shard would otherwise be rebuilt for each of thousands of small saves.
func (sh *shard) restore(c *shardCopy, now int64) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.block.Load() == noBlock {
		sh.fit(c, room{}, now)
		return
	}
	var v, old value
	for i := range c.entries {
		c.read(&c.entries[i], &v)
		v.generations = v.generation > lowGeneration
		if !v.isBlob() && v.log == nil && sh.table.kind == algo.Sliding {
			only := algo.Hits{{At: v.Until - v.class.window(), Cost: v.Used}}.Pack(noRing)
			v.log, v.extent = &only, noRing
		}
		b := sh.block.Load()
		p := b.placeOf(v.hash)
		for want := b.roomFor(&p, &v, now); !b.free.holds(want); want = b.roomFor(&p, &v, now) {
			b = sh.grow(c.room().times(float64(len(c.entries)-i)/float64(len(c.entries))/4).plus(want), now)
			p = b.placeOf(v.hash)
		}
		if p.exists() {
			b.lock(sh.table, &p, &old)
		}
		sh.table.keys.Add(int64(b.write(&p, &v, now)))
	}
	if sh.block.Load().bytes() > 2*sh.budget {
		sh.rebuild(room{}, 0, now)
	}
}

// grow is rebuild without regard to the cap.
func (sh *shard) grow(want room, now int64) *block {
	c := shardCopies.Get().(*shardCopy)
	defer shardCopies.Put(c)
	c.unload(sh.table, sh.block.Load(), now)
	need := c.room().plus(want)
	if roomy := need.plus(need.spare(want)); roomy.leastBytes() > sh.budget {
		need = roomy // install gives spare room only within the budget
	}
	return sh.install(c, need, want)
}
