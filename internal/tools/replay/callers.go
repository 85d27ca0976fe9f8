package replay

import (
	"hash/maphash"
	"iter"

	"github.com/weir/weir/internal/algo"
)

type caller struct {
	requests int64
	demand   demand
	firstHit [1]algo.Hit // most callers never need room for more
}

// callers finds a caller by the hash of its key, as the store does. With no keys and no
// allocation of its own for each, a million callers give the collector little to do.
type callers struct {
	numbers map[uint64]uint32
	pages   []*[pageLen]caller
}

const pageLen = 128

var seed = maphash.MakeSeed()

// find adds the caller if it is new.
func (cs *callers) find(key string) *caller {
	hash := maphash.String(seed, key)
	if number, known := cs.numbers[hash]; known {
		return cs.at(number)
	}
	if cs.numbers == nil {
		cs.numbers = map[uint64]uint32{}
	}
	number := uint32(len(cs.numbers))
	if cs.numbers[hash] = number; number%pageLen == 0 {
		cs.pages = append(cs.pages, new([pageLen]caller))
	}
	c := cs.at(number)
	c.demand.hits = c.firstHit[:0]
	return c
}

func (cs *callers) at(number uint32) *caller { return &cs.pages[number/pageLen][number%pageLen] }

func (cs *callers) count() int { return len(cs.numbers) }

func (cs *callers) all() iter.Seq[*caller] {
	return func(yield func(*caller) bool) {
		for number := range uint32(cs.count()) {
			if !yield(cs.at(number)) {
				return
			}
		}
	}
}
