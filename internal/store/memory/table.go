package memory

import (
	"cmp"
	"errors"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// table holds the keys of one limit name.
type table struct {
	store  *Store
	shards atomic.Pointer[shards]
	name   string
	kind   algo.Kind

	layout           sync.Mutex // held to change the cap and the shards with it, or to walk them all
	maxBytes         atomic.Int64
	keepAll, durable atomic.Bool

	rules   atomic.Pointer[[]*algo.Rule] // by number; only ever appended to
	mu      sync.Mutex
	numbers map[algo.Rule]uint16

	_                             [64]byte // keeps the counters off the lines that every decision reads
	keys, bytes, evicted, refused atomic.Int64
}

// shards divides a table by the top bits of the hash.
type shards struct {
	shift  uint
	blocks []atomic.Pointer[block]
	locks  []sync.Mutex
	rank   uint64 // plus a shard's index, the order in which mutexes are taken
}

// shardBytes is about the most that one shard holds, which bounds the stall of a rebuild.
const (
	shardBytes   = 512 << 10
	maxShardBits = 16
)

var nextRank atomic.Uint64

func shardCount(maxBytes int64) int {
	return 1 << min(bits.Len64(uint64(max(maxBytes/shardBytes, 1)))-1, maxShardBits)
}

func newShards(count int) *shards {
	s := &shards{
		shift:  uint(63 - bits.TrailingZeros(uint(count))),
		blocks: make([]atomic.Pointer[block], count),
		locks:  make([]sync.Mutex, count),
		rank:   nextRank.Add(1 << maxShardBits),
	}
	for i := range s.blocks {
		s.blocks[i].Store(noBlock)
	}
	return s
}

func (s *shards) index(hash uint64) uint64 { return hash >> 1 >> (s.shift & 63) }

func newTable(s *Store, spec store.Spec) *table {
	t := &table{store: s, name: spec.Name, kind: spec.Rule.Kind, numbers: map[algo.Rule]uint16{}}
	t.rules.Store(new([]*algo.Rule))
	t.maxBytes.Store(cmp.Or(spec.MaxBytes, store.DefaultMaxBytes))
	t.shards.Store(newShards(shardCount(t.maxBytes.Load())))
	return t
}

// configure applies a spec's settings. The caller holds the store's mutex.
func (t *table) configure(spec store.Spec) {
	maxBytes := cmp.Or(spec.MaxBytes, store.DefaultMaxBytes)
	t.keepAll.Store(spec.KeepAll || t.kind == algo.Record)
	t.durable.Store(spec.Durable)
	if t.maxBytes.Load() != maxBytes {
		t.layout.Lock()
		defer t.layout.Unlock()
		t.maxBytes.Store(maxBytes)
		t.reshard(newShards(shardCount(maxBytes)))
	}
}

// number returns the small number by which entries name a rule.
func (t *table) number(rule algo.Rule) (uint16, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if number, known := t.numbers[rule]; known {
		return number, nil
	}
	if len(t.numbers) > ruleMask {
		return 0, errors.New("one name has had 16,384 different sets of numbers: use a new name")
	}
	number := uint16(len(t.numbers))
	rules := append(*t.rules.Load(), &rule)
	t.rules.Store(&rules)
	t.numbers[rule] = number
	return number, nil
}

func (t *table) rule(number uint16) *algo.Rule { return (*t.rules.Load())[number] }

// hashKey is never 0, which marks an empty slot.
func hashKey(key string, seed uint64) uint64 { return xxh3.HashStringSeed(key, seed) | 1 }

func (s *Store) changedFlag(durable bool) *atomic.Bool {
	if durable {
		return &s.changed[1]
	}
	return &s.changed[0]
}

// Handle is a table with one rule, and what a decision needs from the store.
type Handle struct {
	table    *table
	timeline *timeline
	changed  *atomic.Bool
	seed     uint64
	number   uint16
	rule     algo.Rule
}

// touch notes a change for the next snapshot.
func (h *Handle) touch() {
	if !h.changed.Load() {
		h.changed.Store(true)
	}
}
