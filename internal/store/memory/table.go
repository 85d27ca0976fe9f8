package memory

import (
	"cmp"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// table holds the keys of one limit name and algorithm.
type table struct {
	store  *Store
	shards atomic.Pointer[shards]
	tableID
	classes classes

	keepAll, durable atomic.Bool
	changed          atomic.Bool  // some shard has
	pause            atomic.Int64 // how long a shard that is full of keys that must stay goes without a rebuild
	user             weak.Pointer[user]

	mu                  sync.Mutex // held to change the settings
	capOrder, keepOrder uint64     // of the handles whose settings are in force

	_                             [64]byte // keeps the counters off the lines that every decision reads
	keys, bytes, evicted, refused atomic.Int64
}

type tableID struct {
	name string
	kind algo.Kind
}

// user is what all the handles of a table hold, so that the store can tell when none is left.
type user struct{ table *table }

// shards divides a table by the top bits of the hash.
type shards struct {
	shift    uint
	all      []shard
	maxBytes int64
}

type shard struct {
	block   atomic.Pointer[block]
	changed atomic.Bool // some entry is dirty
	table   *table
	budget  int    // in bytes
	rank    uint64 // the order in which mutexes are taken
	*shardLock
}

// shardLock is apart from its shard, so that batches do not disturb what single decisions read.
type shardLock struct {
	mu      sync.Mutex
	removed []uint64 // see shardCopy; for the next SaveChanges
}

// shardBytes is about the most that one shard holds, which bounds the stall of a rebuild.
const (
	shardBytes   = 512 << 10
	maxShardBits = 16
)

var nextRank atomic.Uint64

func newShards(t *table, maxBytes int64) *shards {
	indexBits := min(bits.Len64(uint64(max(maxBytes/shardBytes, 1)))-1, maxShardBits)
	s := &shards{shift: uint(63 - indexBits), all: make([]shard, 1<<indexBits), maxBytes: maxBytes}
	locks, rank := make([]shardLock, len(s.all)), nextRank.Add(1<<maxShardBits)
	for i := range s.all {
		sh := &s.all[i]
		sh.table, sh.budget, sh.rank, sh.shardLock = t, int(maxBytes>>indexBits), rank+uint64(i), &locks[i]
		sh.block.Store(noBlock)
	}
	return s
}

func (s *shards) index(hash uint64) uint64 { return hash >> 1 >> (s.shift & 63) }

func (s *shards) of(hash uint64) *shard { return &s.all[s.index(hash)] }

// touch notes, for SaveChanges, that an entry has been marked dirty.
func (sh *shard) touch() {
	if !sh.changed.Load() {
		sh.changed.Store(true)
	}
	if t := sh.table; !t.changed.Load() {
		t.changed.Store(true)
	}
}

func newTable(s *Store, spec *store.Spec) *table {
	t := &table{store: s, tableID: tableID{spec.Name, spec.Rule.Kind}}
	t.classes.init()
	t.keepAll.Store(spec.KeepAll || t.kind == algo.Record)
	t.durable.Store(spec.Durable)
	t.shards.Store(newShards(t, cmp.Or(spec.MaxBytes, store.DefaultMaxBytes)))
	return t
}

// configure applies the settings that a spec gives, unless a spec of a later order has given them.
func (t *table) configure(spec *store.Spec, order uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if spec.Durable {
		t.durable.Store(true)
	}
	pause := time.Second.Microseconds()
	if spec.Rule.Window > 0 {
		pause = min(pause, spec.Rule.Window/16)
	}
	t.pause.Store(pause)
	if (spec.KeepAll || spec.MayEvict) && order >= t.keepOrder && t.kind != algo.Record {
		if t.keepOrder = order; t.keepAll.Swap(spec.KeepAll) && !spec.KeepAll {
			t.reshard(t.shards.Load().maxBytes) // which ends the pauses of full shards
		}
	}
	if spec.MaxBytes != 0 && order >= t.capOrder {
		if t.capOrder = order; t.shards.Load().maxBytes != spec.MaxBytes {
			t.reshard(spec.MaxBytes)
		}
	}
}

// eachShard calls a function with each shard locked, and then another with it unlocked, until
// that fails. If the cap changes meanwhile, it starts again on the new shards.
func (t *table) eachShard(locked func(sh *shard), unlocked func(set *shards) error) error {
	set := t.shards.Load()
	for i := 0; i < len(set.all); i++ {
		sh := &set.all[i]
		sh.mu.Lock()
		if current := t.shards.Load(); current != set {
			sh.mu.Unlock()
			set, i = current, -1
			continue
		}
		locked(sh)
		sh.mu.Unlock()
		if err := unlocked(set); err != nil {
			return err
		}
	}
	return nil
}

// hashKey is never 0, which marks an empty slot.
func hashKey(key string, seed uint64) uint64 { return xxh3.HashStringSeed(key, seed) | 1 }
