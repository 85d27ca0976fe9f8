package memory

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/algo"
)

// class is what an entry must know of the rule that it was last kept under: the scale, which
// gives its state a meaning, and the capacity, which tells eviction how much of it is used.
// The capacity is rounded down to 8 significant bits, so windows that differ only in their
// counts fall into few classes. It is stored in the first word, above the scale's number.
type class struct{ first, second uint64 }

const (
	scaleBits    = 49
	capacityBits = 8
)

func classOf(rule *algo.Rule) class {
	scale, shift := rule.Scale(), max(bits.Len64(uint64(rule.Capacity))-capacityBits, 0)
	capacity := uint64(shift)<<capacityBits | uint64(rule.Capacity)>>shift
	return class{capacity<<scaleBits | uint64(scale.A), uint64(scale.B)}
}

func (c class) scale() algo.Scale {
	return algo.Scale{A: int64(c.first % (1 << scaleBits)), B: int64(c.second)}
}

func (c class) capacity() int64 {
	capacity := c.first >> scaleBits
	return int64(capacity % (1 << capacityBits) << (capacity >> capacityBits))
}

// window is that of a sliding log.
func (c class) window() int64 { return c.scale().A }

// A slot names its class by a number. The first classes are those of entries that hold bytes.
const (
	recordClass = iota
	annexClass
	pinnedAnnexClass // an annex that holds a blocked count
	blobClasses

	// removedClass is that of a key which a journal has removed. No rule has its scale, so the
	// key's next step looks for a count that was set aside.
	removedClass = blobClasses

	// ownClass is for all classes beyond those that have numbers. Each such entry's class
	// is kept in its block.
	ownClass = 1<<classBits - 1
)

// reservedClass returns one of the classes above, which belong to no rule.
func reservedClass(number uint16) class { return class{0, uint64(number)} }

// classes gives a table's classes their numbers.
type classes struct {
	list    atomic.Pointer[[]class] // by number; only ever appended to
	mu      sync.RWMutex
	numbers map[class]uint16
}

func (cs *classes) init() {
	cs.list.Store(new([]class))
	cs.numbers = map[class]uint16{}
	for number := range uint16(removedClass + 1) {
		cs.number(reservedClass(number))
	}
}

func (cs *classes) number(c class) uint16 {
	cs.mu.RLock()
	number, known := cs.numbers[c]
	full := len(cs.numbers) == ownClass
	cs.mu.RUnlock()
	if known {
		return number
	} else if full {
		return ownClass
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if number, known = cs.numbers[c]; known {
		return number
	}
	if number = uint16(len(cs.numbers)); number < ownClass {
		list := append(*cs.list.Load(), c)
		cs.list.Store(&list)
		cs.numbers[c] = number
	}
	return number
}

func (cs *classes) numbered(number uint16) class { return (*cs.list.Load())[number] }
