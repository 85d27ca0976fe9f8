package memory

import (
	"math/rand/v2"
	"time"

	"github.com/weir/weir/internal/algo"
)

// A rebuild is the one way in which a shard grows, shrinks, drops expired entries,
// evicts, and compacts its arena. Each leaves a fixed share of spare room, so its
// cost is spread over many new keys.

const (
	// A small table is kept sparse, for speed; a large one fills to maxLoad, for size.
	sparseSlots = 1024
	maxLoad     = 0.85
	// leastSpare keeps a nearly empty shard from being rebuilt for every new key.
	leastSpare = 10
)

func keysIn(slots int) int {
	if slots <= sparseSlots {
		return slots / 4
	}
	return int(float64(slots) * maxLoad)
}

func slotsFor(keys int) int {
	if 4*keys <= sparseSlots {
		return 4 * keys
	}
	return max(int(float64(keys)/maxLoad)+2, sparseSlots+1)
}

// leastBytes is the size of the smallest block with this room.
func (r room) leastBytes() int { return slotsFor(r.keys)*slotBytes + r.cells*cellBytes }

// spare is the room that a growing block would like beyond r. A rebuild copies keys and
// cells alike, so the kind that is wanted gets enough to pay for copying the other too.
func (r room) spare(want room) room {
	return room{
		keys:  max(r.keys*3/10, min(r.keys, sparseSlots/4), min(r.keys, 1)*leastSpare, min(want.keys, 1)*r.cells/16),
		cells: max(r.cells/2, min(r.cells, 1)*6*leastSpare, min(want.cells, 1)*r.keys),
	}
}

func (r room) times(share float64) room {
	return room{int(share * float64(r.keys)), int(share * float64(r.cells))}
}

// rebuild makes room for want in a shard whose mutex the caller holds, if the cap allows.
func (t *table) rebuild(set *shards, shard uint64, want room, now int64) {
	c := cargoes.Get().(*cargo)
	defer cargoes.Put(c)
	c.unload(t, set.blocks[shard].Load(), now)
	t.install(set, shard, c, want, now)
}

// install makes a cargo the content of a shard. Any entries there are locked.
func (t *table) install(set *shards, shard uint64, c *cargo, want room, now int64) {
	budget := int(t.maxBytes.Load()) / len(set.blocks)
	target, pauseAbove := budget-budget/8, budget-budget/16
	if want == (room{}) { // a restart or a new cap, which forgets only what cannot fit
		target, pauseAbove = budget, budget
	}
	held := c.room()
	if held.plus(want).leastBytes() > target {
		if c.dropExpired(now); !t.keepAll.Load() {
			c.evict(t, target-want.leastBytes(), now)
		}
		held = c.room()
	}
	need := held.plus(want)
	if need.leastBytes() > budget {
		need = held
	}
	// The largest share of the spare room that the budget allows.
	spare, share := need.spare(want), 0.0
	for step := 1.0; step > 1.0/256 && share < 1; step /= 2 {
		if need.plus(spare.times(share+step)).leastBytes() <= budget {
			share += step
		}
	}

	old := set.blocks[shard].Load()
	t.keys.Add(int64(held.keys - old.keys))
	b := old.refit(need.plus(spare.times(share/2)), need.plus(spare.times(share)), budget)
	t.bytes.Add(b.bytes() - old.bytes())
	if b != noBlock {
		c.load(b)
		if held.plus(want).leastBytes() > pauseAbove {
			b.pausedUntil = now + t.pause()
		}
	}
	set.blocks[shard].Store(b)
}

// refit returns an empty block with room for size. That is b itself if it has room
// for least and is not wasteful, so that a table at its cap makes no garbage.
// Otherwise b's entries stay locked for ever, which turns late visitors away.
func (b *block) refit(least, size room, budget int) *block {
	if size.keys == 0 {
		return noBlock
	}
	fitted := b
	if (room{keysIn(len(b.slots)), len(b.arena)}).holds(least) && b.bytes() <= int64(min(budget, 2*size.leastBytes())) {
		for s := range b.occupied {
			s.hash.Store(0)
		}
	} else {
		fitted = &block{slots: make([]slot, slotsFor(size.keys)), arena: make(arena, size.cells), lastLife: b.lastLife}
		if b == noBlock {
			fitted.lastLife = rand.Uint32N(1 << lifeBits) // so that a receipt from before a restart is unlikely to match
		}
	}
	fitted.keys, fitted.pausedUntil = 0, 0
	fitted.free = room{keysIn(len(fitted.slots)), len(fitted.arena)}
	return fitted
}

// pause is how long a shard that is full of keys that must stay goes without a rebuild.
func (t *table) pause() int64 {
	pause := time.Second.Microseconds()
	if t.kind != algo.Record {
		pause = min(pause, t.rule(0).Window/16)
	}
	return pause
}

// reshard moves every entry to a new set of shards, after a change of the cap.
func (t *table) reshard(to *shards) {
	from, now := t.shards.Load(), t.store.timeline.now()
	parts := make([]cargo, len(to.blocks))
	for i := range from.blocks {
		from.locks[i].Lock()
		defer from.locks[i].Unlock()
		b := from.blocks[i].Load()
		for e := range b.seize(now) {
			parts[to.index(e.hash)].add(t, e, b.arena, now)
		}
	}
	t.keys.Store(0)
	t.bytes.Store(0)
	for i := range parts {
		t.install(to, uint64(i), &parts[i], room{}, now)
	}
	t.shards.Store(to)
}
