package memory

import (
	"runtime"
	"sync/atomic"

	"github.com/weir/weir/internal/algo"
)

// slot is one key's place in a table: an entry, packed into 24 bytes.
//
// Most decisions change only the low bits of the state, which share a word with the
// lock, so they take one compare-and-swap. The other two words change only under the
// lock, and each such change moves the version on, which fails any swap that was
// worked out from their old values. The version comes round again, and a rebuild may
// give the slot to a key with an equal state, so the hash is also mixed into the hot word.
type slot struct {
	hash atomic.Uint64 // 0 where the slot is empty
	hot  atomic.Uint64 // low Until (30 bits), low Used (26), version (7), lock (1)
	cold atomic.Uint64 // high Until (22 bits), high Used (15), life (13), rule (14)
}

const (
	slotBytes = 24

	locked      = 1
	versionStep = 2
	versionMask = 1<<8 - versionStep

	lowUntilBits, lowUsedBits, highUsedBits = 30, 26, 15
	lifeBits, ruleBits                      = 13, 14

	ruleMask = 1<<ruleBits - 1
	lifeMask = (1<<lifeBits - 1) << ruleBits
)

// entry is the state of one key. For a log or a record, Used either has the
// inArena bit and an offset, or is the cost of a log's only hit.
type entry struct {
	algo.State
	hash uint64
	life uint32 // see algo.Receipt; 0 until a batch spends
	rule uint16 // the number, in the table, of the rule that the state was kept under
}

const (
	inArena     = algo.MaxUsed + 1
	inArenaMask = inArena >> lowUsedBits << (lifeBits + ruleBits) // in the cold word
)

func unpack(hash, hot, cold uint64) algo.State {
	hot ^= hash << 8
	return algo.State{
		Until: int64(cold>>(64-22)<<lowUntilBits | hot>>(64-lowUntilBits)),
		Used:  int64(cold>>(lifeBits+ruleBits)%(1<<highUsedBits)<<lowUsedBits | hot>>8%(1<<lowUsedBits)),
	}
}

// pack returns a state's part of the two words.
func pack(hash uint64, s algo.State) (hot, cold uint64) {
	until, used := uint64(s.Until), uint64(s.Used)
	hot = until<<(64-lowUntilBits) | used%(1<<lowUsedBits)<<8
	return hot ^ hash<<8, until>>lowUntilBits<<(64-22) | used>>lowUsedBits<<(lifeBits+ruleBits)
}

// lock takes the slot and returns its entry. The caller holds the shard's mutex, so
// the only rival is a single decision, which is brief.
func (s *slot) lock() entry {
	for tries := 0; ; tries++ {
		if hot := s.hot.Load(); hot&locked == 0 && s.hot.CompareAndSwap(hot, hot|locked) {
			hash, cold := s.hash.Load(), s.cold.Load()
			return entry{unpack(hash, hot, cold), hash, uint32(cold & lifeMask >> ruleBits), uint16(cold & ruleMask)}
		}
		if tries > 100 {
			runtime.Gosched()
		}
	}
}

func (s *slot) unlock() { s.hot.And(^uint64(locked)) }

// release writes both words of a locked slot, and so unlocks it.
func (s *slot) release(hot, cold uint64) {
	version := s.hot.Load()
	if s.cold.Load() != cold {
		s.cold.Store(cold)
		version += versionStep
	}
	s.hot.Store(hot | version&versionMask)
}

func (e *entry) pack() (hot, cold uint64) {
	hot, cold = pack(e.hash, e.State)
	return hot, cold | uint64(e.life)<<ruleBits | uint64(e.rule)
}

// fill puts an entry in an empty slot. A slot that was once used is still locked, and
// one that never was has no visitors until it has a hash.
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
