package memory

import (
	"runtime"
	"sync/atomic"

	"github.com/weir/weir/internal/algo"
)

// slot holds a counter, a log of one hit, or the place of some bytes in the arena, in 24 bytes.
//
// Most decisions change only the low bits of the state, which share a word with the
// lock, so they take one compare-and-swap. The other two words change only under the
// lock, and each such change moves the version on, which fails any swap that was
// worked out from their old values. The version comes round again, and a rebuild may
// give the slot to a key with an equal state, so the hash is also mixed into the hot word.
type slot struct {
	hash atomic.Uint64 // 0 where the slot is empty
	hot  atomic.Uint64 // low Until (30 bits), low Used (25), version (7), dirty (1), lock (1)
	cold atomic.Uint64 // high Until (22 bits), high Used (16), tag (26)
}

// logSlot holds a sliding log in one cache line. All of it is read under its lock.
type logSlot struct {
	meta atomic.Uint32 // untimed (1 bit), unused (3), tag (26), dirty (1), lock (1)
	ring uint32        // its place in the arena
	hash uint64
	log  algo.Log
}

const (
	slotBytes, logSlotBytes = 24, 64

	locked      = 1
	dirty       = 2       // the entry has changed since SaveChanges last wrote it
	untimed     = 1 << 31 // the log may have lost hits at a later time than that of its newest
	flagBits    = 2
	versionStep = 1 << flagBits
	stateShift  = flagBits + 7
	versionMask = 1<<stateShift - versionStep

	lowUntilBits, highUntilBits = 30, 22
	lowUsedBits, highUsedBits   = 25, 16

	// A tag is the low bits of the generation, and then the number of the class.
	generationBits, classBits = 13, 13
	tagBits                   = generationBits + classBits
	tagMask, classMask        = 1<<tagBits - 1, 1<<classBits - 1
	lowGeneration             = 1<<generationBits - 1
)

// entry is the state of one key.
type entry struct {
	algo.State // for bytes, Used is their place in the arena
	hash       uint64
	class      class
	generation uint32 // see algo.Receipt; 0 until a batch spends
	number     uint16 // of the class
	dirty      bool
}

func (e *entry) isBlob() bool { return e.number < blobClasses }

func (e *entry) tag() uint32 { return e.generation&lowGeneration<<classBits | uint32(e.number) }

func (e *entry) flags() uint32 {
	if e.dirty {
		return dirty
	}
	return 0
}

func unpack(hash, hot, cold uint64) algo.State {
	hot ^= hash << stateShift
	return algo.State{
		Until: int64(cold>>(64-highUntilBits)<<lowUntilBits | hot>>(64-lowUntilBits)),
		Used:  int64(cold>>tagBits%(1<<highUsedBits)<<lowUsedBits | hot>>stateShift%(1<<lowUsedBits)),
	}
}

// pack returns a state's part of the two words.
func pack(hash uint64, s algo.State) (hot, cold uint64) {
	until, used := uint64(s.Until), uint64(s.Used)
	hot = until<<(64-lowUntilBits) | used%(1<<lowUsedBits)<<stateShift
	return hot ^ hash<<stateShift, until>>lowUntilBits<<(64-highUntilBits) | used>>lowUsedBits<<tagBits
}

func (e *entry) pack() (hot, cold uint64) {
	hot, cold = pack(e.hash, e.State)
	return hot | uint64(e.flags()), cold | uint64(e.tag())
}

// lock takes the slot and returns its hot word. The caller holds the shard's mutex, so
// the only rival is a single decision, which is brief.
func (s *slot) lock() uint64 {
	for tries := 0; ; tries++ {
		if hot := s.hot.Load(); hot&locked == 0 && s.hot.CompareAndSwap(hot, hot|locked) {
			return hot
		}
		yieldAfter(tries)
	}
}

// lock takes the slot, like slot.lock, and returns the meta word. Storing that unlocks it.
func (s *logSlot) lock() uint32 {
	for tries := 0; ; tries++ {
		if meta := s.meta.Swap(locked); meta&locked == 0 {
			return meta
		}
		yieldAfter(tries)
	}
}

func yieldAfter(tries int) {
	if tries > 100 {
		runtime.Gosched()
	}
}

// release writes both words of a locked slot, and so unlocks it.
func (s *slot) release(hot, cold uint64) {
	version := s.hot.Load()
	if s.cold.Load() != cold {
		s.cold.Store(cold)
		version += versionStep
	}
	s.hot.Store(hot | version&versionMask)
}

// fill puts an entry in an empty slot. A slot that was once used is still locked, and
// one that never was has no readers until it has a hash.
func (s *slot) fill(e *entry) {
	hot, cold := e.pack()
	was := s.hot.Load()
	hot |= (was + versionStep) & versionMask
	s.cold.Store(cold)
	if was&locked != 0 {
		s.hash.Store(e.hash)
		s.hot.Store(hot)
	} else {
		s.hot.Store(hot)
		s.hash.Store(e.hash)
	}
}
