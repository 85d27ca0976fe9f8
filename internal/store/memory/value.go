package memory

import (
	"github.com/weir/weir/internal/algo"
)

// The holder of a shard's mutex reads and writes entries through this file.

// value is an entry with all that belongs to it.
type value struct {
	entry
	log    *algo.Log // nil unless the key is a sliding log
	extent extent    // the log's ring, or the blob
	optional
}

// optional is the room that helps a value, and that it can do without.
type optional struct {
	logSlot     bool  // even for a log of one hit
	generations bool  // all 32 bits of its generation
	hits        int64 // space in its ring for more hits, of which there may be this many
}

// place is where a block holds a key. The zero place is that of a new key.
type place struct {
	slot  *slot
	log   *logSlot
	index int    // among slots and then logs
	meta  uint32 // what unlocks log
}

func (p *place) exists() bool { return p.slot != nil || p.log != nil }

func (p *place) unlock() {
	if p.log != nil {
		p.log.meta.Store(p.meta | untimed)
	} else if p.slot != nil {
		p.slot.hot.And(^uint64(locked))
	}
}

// markClean takes the dirty flag off a locked place.
func (p *place) markClean() {
	if p.meta &^= dirty; p.slot != nil {
		p.slot.hot.And(^uint64(dirty))
	}
}

func (p *place) isDirty() bool {
	if p.log != nil {
		return p.log.meta.Load()&(dirty|locked) != 0 // the lock hides the flag
	}
	return p.slot.hot.Load()&dirty != 0
}

func (b *block) placeOf(hash uint64) place {
	if len(b.logs) > 0 {
		if _, at := b.findLog(hash); at != 0 {
			return place{log: &b.logs[at-1], index: len(b.slots) + int(at-1)}
		}
	}
	if i, found := b.find(hash); found {
		return place{slot: &b.slots[i], index: int(i)}
	}
	return place{}
}

// places yields each place that holds an entry.
func (b *block) places(yield func(place) bool) {
	for i := range b.slots {
		if s := &b.slots[i]; s.hash.Load() != 0 && !yield(place{slot: s, index: i}) {
			return
		}
	}
	for i := range len(b.logs) - b.free.logs {
		if !yield(place{log: &b.logs[i], index: len(b.slots) + i}) {
			return
		}
	}
}

// lock takes a place that exists, and reads it into v, whose log and extent are then the
// block's own. A log of one hit that is in a slot has only its State.
func (b *block) lock(t *table, p *place, v *value) {
	var tag uint32
	if s := p.log; s != nil {
		p.meta = s.lock()
		tag, v.hash, v.dirty = p.meta>>flagBits&tagMask, s.hash, p.meta&dirty != 0
	} else {
		hot := p.slot.lock()
		cold := p.slot.cold.Load()
		tag, v.hash, v.dirty = uint32(cold&tagMask), p.slot.hash.Load(), hot&dirty != 0
		v.State = unpack(v.hash, hot, cold)
	}
	if v.number = uint16(tag & classMask); v.number == ownClass {
		v.class = b.classes[p.index]
	} else {
		v.class = t.classes.numbered(v.number)
	}
	if v.generation = tag >> classBits; v.generation != 0 && b.generations != nil {
		v.generation = b.generations[p.index]
	}
	v.log, v.extent = nil, nil
	if s := p.log; s != nil {
		v.log, v.extent, v.State = &s.log, b.arena[s.ring:], s.log.State(v.class.window(), 0)
	} else if v.isBlob() {
		v.extent = b.arena[v.Used:]
	}
}

// expire brings a value up to now under its own class. It leaves the block's entry as true as it was.
func (v *value) expire(now int64) {
	if v.log != nil {
		v.log.Expire(v.extent, now-v.class.window())
	}
	if v.Until <= now {
		v.Used, v.generation = 0, 0
	} else if v.log != nil {
		v.Used = v.log.Total()
	}
}

func (v *value) needsLogSlot(p *place) bool {
	return v.log != nil && (p.log != nil || v.logSlot || v.log.Len() > 1)
}

// newExtent returns the capacity of the extent that v needs, or 0 if the one at p will do.
func (b *block) newExtent(p *place, v *value) int {
	var has, words int
	switch {
	case v.isBlob() && v.extent != nil:
		if words = blobWords(v.extent); p.slot != nil {
			has = int(b.arena[b.blobAt(p)])
		}
	case v.log == nil || !v.log.UsesRing() || p.log != nil && v.log == &p.log.log:
	default:
		if words = v.log.Words(v.extent); p.log != nil {
			has = int(b.arena[p.log.ring])
		}
		if v.hits > 0 && words+ringSlack/2 > has {
			words = ringCapacity(words, v.hits)
		}
	}
	if words <= has {
		return 0
	}
	return words
}

func (b *block) blobAt(p *place) int64 {
	return unpack(p.slot.hash.Load(), p.slot.hot.Load(), p.slot.cold.Load()).Used
}

// roomFor returns the room that write takes.
func (b *block) roomFor(p *place, v *value, now int64) (want room) {
	if v.Until <= now && !p.exists() {
		return want
	}
	if capacity := b.newExtent(p, v); capacity > 0 {
		want.words = extentHeader + capacity
	}
	switch {
	case p.log == nil && v.needsLogSlot(p):
		want.logs = 1
	case !p.exists():
		want.keys = 1
	}
	want.extras = withGenerations.when(v.generations) | withClasses.when(v.number == ownClass)
	return want
}

// write puts a value in a locked place, or in a new one, and unlocks it. The block has room
// for it. It returns the number of keys that it added.
func (b *block) write(p *place, v *value, now int64) (added int) {
	if !p.exists() {
		if v.Until <= now {
			return 0
		}
		added = 1
		b.count(&v.entry)
	}
	capacity := b.newExtent(p, v)
	if v.needsLogSlot(p) {
		b.writeLog(p, v, capacity)
	} else {
		b.writeSlot(p, v, capacity)
	}
	return added
}

func (b *block) count(e *entry) {
	if b.keys++; e.isBlob() && e.number != recordClass {
		b.annexes++
	}
}

// writeSlot gives a blob a new extent if capacity is not 0.
func (b *block) writeSlot(p *place, v *value, capacity int) {
	e := v.entry
	if e.isBlob() {
		if e.Used = 0; capacity > 0 {
			e.Used = int64(b.allocate(capacity))
		} else if p.slot != nil {
			e.Used = b.blobAt(p)
		}
		if v.extent != nil {
			copyBlob(v.extent, b.arena[e.Used:])
		}
	}
	if p.slot != nil {
		b.writeExtras(p.index, &e)
		p.slot.release(e.pack())
		return
	}
	i, _ := b.find(e.hash)
	b.writeExtras(int(i), &e)
	b.slots[i].fill(&e)
	b.free.keys--
}

// writeLog gives the log a new ring if capacity is not 0.
func (b *block) writeLog(p *place, v *value, capacity int) {
	s, index := p.log, p.index
	if s == nil {
		at := len(b.logs) - b.free.logs
		s, index = &b.logs[at], len(b.slots)+at
		s.hash, s.ring = v.hash, 0
		b.free.logs--
	}
	if capacity > 0 {
		s.ring = b.allocate(capacity)
	}
	if v.log != &s.log {
		if s.log = *v.log; s.ring != 0 {
			s.log.Move(v.extent, b.arena[s.ring:])
		}
	}
	b.writeExtras(index, &v.entry)
	s.meta.Store(v.tag()<<flagBits | v.flags() | untimed)
	if p.log == nil {
		stop, _ := b.findLog(v.hash)
		b.index[stop].Store(b.indexTag(v.hash) | uint32(index-len(b.slots)+1))
	}
	if p.slot != nil { // the key has moved, and the next rebuild frees its slot
		p.slot.release((&entry{hash: v.hash}).pack())
	}
}

func (b *block) writeExtras(index int, e *entry) {
	if b.generations != nil {
		b.generations[index] = e.generation
	}
	if e.number == ownClass {
		b.classes[index] = e.class
	}
}
