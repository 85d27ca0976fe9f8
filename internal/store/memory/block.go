package memory

import (
	"math/bits"
	"sync/atomic"
)

// block is the memory of one shard. Entries leave it only in a rebuild, so its hash tables
// need no tombstones.
//
// A sliding key starts in slots, and moves to logs when it comes back. Where both have it,
// logs has the truth.
type block struct {
	slots []slot // an open-addressing table
	// index is an open-addressing table of places in logs, plus 1, under some bits of the
	// hash. Only new keys write to it, so it stays in every core's cache.
	index     []atomic.Uint32
	placeMask uint32
	logs      []logSlot
	arena     []uint32

	// The shard's mutex guards the rest.

	// These have an element for each of slots and then of logs, and are nil unless some
	// entry needs them: a whole generation for its receipts, or a class without a number.
	generations []uint32
	classes     []class

	free          room
	keys, annexes int
	generation    uint32 // the last one given out
	tight         bool   // near its budget, so that a log of one hit stays in slots
	pausedUntil   int64  // no rebuild before this time: the last one freed too little
	pauseIsWait   bool   // pausedUntil has been put off until a rebuild would find room
}

// room is an amount of space in a block. It has at most four fields, so that the compiler keeps
// it in registers.
type room struct {
	keys, logs, words int
	extras            extras
}

// extras is a set of a block's optional lists.
type extras uint8

const (
	withGenerations extras = 1 << iota
	withClasses
)

// when returns the set, or else none.
func (e extras) when(needed bool) extras {
	if needed {
		return e
	}
	return 0
}

func (r room) plus(o room) room {
	return room{r.keys + o.keys, r.logs + o.logs, r.words + o.words, r.extras | o.extras}
}

func (r room) holds(want room) bool {
	return r.keys >= want.keys && r.logs >= want.logs && r.words >= want.words && want.extras&^r.extras == 0
}

const (
	// A small table is kept sparse, for speed; a large one fills to maxLoad, for size.
	sparseSlots = 1024
	maxLoad     = 0.85
	// indexPerLog is the number of elements of an index for each log.
	indexPerLog = 2
)

func keysIn(slots int) int {
	if slots <= sparseSlots {
		return slots / 4
	}
	return int(float64(slots) * maxLoad)
}

func slotsFor(keys int) int {
	if 4*keys <= sparseSlots {
		return 4*keys + 1
	}
	return max(int(float64(keys)/maxLoad)+2, sparseSlots+2)
}

// leastBytes is the size of the smallest block with this room.
func (r room) leastBytes() int {
	slots, extra := slotsFor(r.keys), 0
	if r.extras&withGenerations != 0 {
		extra += 4
	}
	if r.extras&withClasses != 0 {
		extra += 16
	}
	return slots*(slotBytes+extra) + r.logs*(logSlotBytes+indexPerLog*4+extra) + (extentHeader+r.words)*wordBytes
}

// noBlock stands in every empty shard. It has no room, so it is never written to.
var noBlock = newBlock(room{})

func newBlock(size room) *block {
	b := &block{
		slots:     make([]slot, slotsFor(size.keys)),
		index:     make([]atomic.Uint32, indexPerLog*size.logs+1),
		placeMask: 1<<bits.Len(uint(size.logs)) - 1,
		logs:      make([]logSlot, size.logs),
		arena:     make([]uint32, extentHeader+size.words),
	}
	if size.extras&withGenerations != 0 {
		b.generations = make([]uint32, len(b.slots)+len(b.logs))
	}
	if size.extras&withClasses != 0 {
		b.classes = make([]class, len(b.slots)+len(b.logs))
	}
	return b
}

// size is the room that the block has when it is empty.
func (b *block) size() room {
	return room{keysIn(len(b.slots)), len(b.logs), len(b.arena) - extentHeader, withGenerations.when(b.generations != nil) | withClasses.when(b.classes != nil)}
}

func (b *block) bytes() int {
	if b == noBlock {
		return 0
	}
	return len(b.slots)*slotBytes + len(b.logs)*(logSlotBytes+indexPerLog*4) + len(b.arena)*wordBytes + len(b.generations)*4 + len(b.classes)*16
}

// home is where the search for a hash starts in a table of some length.
func home(hash uint64, length int) uint { return uint(uint64(uint32(hash)) * uint64(length) >> 32) }

// find returns the index of the slot that holds hash, or else of the empty one where it belongs.
func (b *block) find(hash uint64) (i uint, found bool) {
	slots := b.slots
	for i = home(hash, len(slots)); ; i++ {
		if i >= uint(len(slots)) {
			i = 0
		}
		if held := slots[i].hash.Load(); held == hash || held == 0 {
			return i, held != 0
		}
	}
}

func (b *block) indexTag(hash uint64) uint32 { return uint32(hash>>24) &^ b.placeMask }

// probeLogs searches the index from element i for a log that may have a hash. It returns
// the element at which it stopped, and the log's place plus 1, or 0 for none.
func (b *block) probeLogs(hash uint64, i uint) (stop uint, place uint32) {
	for tag := b.indexTag(hash); ; i++ {
		if i >= uint(len(b.index)) {
			i = 0
		}
		if held := b.index[i].Load(); held == 0 || held&^b.placeMask == tag {
			return i, held & b.placeMask
		}
	}
}

// findLog is probeLogs for the holder of the shard's mutex, who can tell which log it is.
func (b *block) findLog(hash uint64) (stop uint, place uint32) {
	for stop = home(hash, len(b.index)); ; stop++ {
		if stop, place = b.probeLogs(hash, stop); place == 0 || b.logs[place-1].hash == hash {
			return stop, place
		}
	}
}

// allocate takes an extent from the arena, which has room for it, and returns its place.
func (b *block) allocate(capacity int) uint32 {
	at := len(b.arena) - b.free.words
	b.free.words -= extentHeader + capacity
	b.arena[at], b.arena[at+1] = uint32(capacity), 0
	return uint32(at)
}

// newGeneration returns a stamp whose low bits are not 0. A block that keeps only those bits
// has given out no receipt.
func (b *block) newGeneration() uint32 {
	if b.generation++; b.generation&lowGeneration == 0 {
		b.generation++
	}
	if b.generations == nil {
		return b.generation & lowGeneration
	}
	return b.generation
}
