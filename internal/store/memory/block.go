package memory

import "iter"

// block is the memory of one shard: an open-addressing table, and an arena for logs
// and records. Entries leave it only in a rebuild, so it needs no tombstones.
type block struct {
	slots []slot
	arena arena

	// The shard's mutex guards the rest.
	free        room
	keys        int
	lastLife    uint32
	pausedUntil int64 // no rebuild before this time: the last one freed too little
}

// room is an amount of space in a block.
type room struct {
	keys, cells int
}

func (r room) plus(other room) room { return room{r.keys + other.keys, r.cells + other.cells} }

func (r room) holds(want room) bool { return r.keys >= want.keys && r.cells >= want.cells }

// noBlock stands in every empty shard. It has no room, so it is never written to.
var noBlock = &block{slots: make([]slot, 1)}

func (b *block) bytes() int64 {
	if b == noBlock {
		return 0
	}
	return int64(len(b.slots)*slotBytes + len(b.arena)*cellBytes)
}

// find returns the slot that holds hash, or else the empty one where it belongs.
func (b *block) find(hash uint64) (s *slot, found bool) {
	slots := b.slots
	for i := uint64(uint32(hash)) * uint64(len(slots)) >> 32; ; i++ {
		if i >= uint64(len(slots)) {
			i = 0
		}
		s = &slots[i]
		if held := s.hash.Load(); held == hash || held == 0 {
			return s, held != 0
		}
	}
}

// occupied yields each slot that holds an entry.
func (b *block) occupied(yield func(*slot) bool) {
	for i := range b.slots {
		if s := &b.slots[i]; s.hash.Load() != 0 && !yield(s) {
			return
		}
	}
}

// seize locks every entry, and yields those that last beyond a time.
func (b *block) seize(beyond int64) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for s := range b.occupied {
			if e := s.lock(); e.Until > beyond && !yield(e) {
				return
			}
		}
	}
}

// insert adds an entry for which there is room.
func (b *block) insert(e *entry) {
	s, _ := b.find(e.hash)
	s.fill(e)
	b.keys++
	b.free.keys--
}

// allocate takes an extent of the given capacity from the arena, which has room for it.
func (b *block) allocate(capacity int) (ref int64) {
	offset := len(b.arena) - b.free.cells
	b.free.cells -= 1 + capacity
	b.arena[offset].At = extent{capacity: capacity}.pack()
	return inArena | int64(offset)
}

// newLife returns a stamp that this shard has not given out lately.
func (b *block) newLife() uint32 {
	b.lastLife = b.lastLife%(1<<lifeBits-1) + 1
	return b.lastLife
}
