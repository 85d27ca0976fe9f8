package memory

import (
	"runtime"
	"sync/atomic"

	"github.com/weir/weir/internal/algo"
)

// slot is one key's place in a table: an entry, packed into 24 bytes.
type slot struct {
	hash atomic.Uint64 // 0 where the slot is empty
	time atomic.Uint64 // Until (52 bits), the low part of life (11), the lock (1)
	use  atomic.Uint64 // Used (41 bits), the high part of life (7), rule (16)
}

const (
	slotBytes = 24

	locked      = 1
	untilShift  = 12
	usedShift   = 23
	ruleBits    = 16
	lifeLowBits = 11
	lifeBits    = 18

	lifeInTime = 1<<untilShift - 1 - locked
	lifeInUse  = 1<<usedShift - 1<<ruleBits
)

// entry is the state of one key. For a log or a record, Used either has the
// inArena bit and an offset, or is the cost of a log's only hit.
type entry struct {
	algo.State
	hash uint64
	life uint32 // see algo.Receipt; 0 until a batch spends
	rule uint16 // the number, in the table, of the rule that the state was kept under
}

const inArena = algo.MaxUsed + 1

func unpack(hash, time, use uint64) entry {
	return entry{
		State: algo.State{Until: int64(time >> untilShift), Used: int64(use >> usedShift)},
		hash:  hash,
		life:  uint32(time&lifeInTime>>1 | use&lifeInUse>>ruleBits<<lifeLowBits),
		rule:  uint16(use),
	}
}

func (e *entry) pack() (time, use uint64) {
	life := uint64(e.life)
	return uint64(e.Until)<<untilShift | life<<1&lifeInTime,
		uint64(e.Used)<<usedShift | life>>lifeLowBits<<ruleBits&lifeInUse | uint64(e.rule)
}

// lock takes the slot and returns its entry. The caller holds the shard's mutex, so
// the only rival is a single decision, which is brief.
func (s *slot) lock() entry {
	for tries := 0; ; tries++ {
		if time := s.time.Load(); time&locked == 0 && s.time.CompareAndSwap(time, time|locked) {
			return unpack(s.hash.Load(), time, s.use.Load())
		}
		if tries > 100 {
			runtime.Gosched()
		}
	}
}

func (s *slot) unlock() { s.time.And(^uint64(locked)) }

// put fills a slot that is locked or empty, and leaves it unlocked.
func (s *slot) put(e *entry) {
	time, use := e.pack()
	s.use.Store(use)
	if s.hash.Load() != e.hash {
		s.time.Store(locked)
		s.hash.Store(e.hash)
	}
	s.time.Store(time)
}
