package memory

import "math/rand/v2"

// A rebuild is the one way in which a shard grows, shrinks, drops expired entries,
// evicts, and compacts its arena. Each leaves a fixed share of spare room, so its
// cost is spread over many new keys.

// leastSpare keeps a nearly empty shard from being rebuilt for every new key.
const leastSpare = 10

// A small block takes up to this much spare room at once, in place of many small rebuilds.
const quickLogs, quickWords = 512, 16 << 10

// spare is the room that a growing block would like beyond r. A rebuild copies every kind
// of room, so the kind that is wanted gets enough to pay for copying the others too.
func (r room) spare(want room) room {
	work := r.keys + r.logs + r.words/64
	spare := room{
		keys:  max(r.keys*3/10, min(r.keys, sparseSlots/4), min(r.keys, 1)*leastSpare),
		logs:  max(r.logs*3/10, min(r.logs, 1)*leastSpare),
		words: max(r.words/2, min(r.words, 1)*24*leastSpare),
	}
	if want.keys > 0 {
		spare.keys = max(spare.keys, work*3/10)
	}
	if want.logs > 0 {
		spare.logs = max(spare.logs, work/2, min(work, quickLogs))
	}
	if want.words > 0 {
		spare.words = max(r.words, spare.words, work*8, min(r.logs*160, quickWords))
	}
	return spare
}

func (r room) times(share float64) room {
	return room{keys: int(share * float64(r.keys)), logs: int(share * float64(r.logs)), words: int(share * float64(r.words))}
}

// rebuild makes room for want in a shard whose mutex the caller holds, if the cap allows.
// It does not evict the key that wants the room, whose hash is inUse.
func (sh *shard) rebuild(want room, inUse uint64, now int64) {
	c := shardCopies.Get().(*shardCopy)
	defer shardCopies.Put(c)
	c.unload(sh.table, sh.block.Load(), now)
	c.inUse = inUse
	sh.fit(c, want, now)
}

// fit makes as much of a copy as the cap allows the content of a shard. Any entries there are locked.
// It evicts once they need nearly all of the budget, and then down to a lower target.
func (sh *shard) fit(c *shardCopy, want room, now int64) {
	t := sh.table
	target, nearlyAll := sh.budget-sh.budget/8, sh.budget-sh.budget/16
	if want == (room{}) { // a restart or a new cap, which forgets only what cannot fit
		target, nearlyAll = sh.budget, sh.budget
	}
	want.extras |= sh.block.Load().free.extras & withGenerations // receipts may be out
	held := c.room()
	tight := held.plus(want).leastBytes() > target
	if tight {
		if c.compact(now); !t.keepAll.Load() && c.room().plus(want).leastBytes() > nearlyAll {
			c.evict(t, sh.block.Load().generation, want, target, now)
		}
		held = c.room()
	}
	need := held.plus(want)
	pause := need.leastBytes() > nearlyAll
	if need.leastBytes() > sh.budget {
		need = held
	}
	if b := sh.install(c, need, want); b != noBlock {
		if b.tight = tight; pause {
			b.pausedUntil = now + t.pause.Load()
		}
	}
}

// install makes a copy the content of a shard, in a block with the room that it needs and
// as much to spare as the budget allows. Any entries there are locked.
func (sh *shard) install(c *shardCopy, need, want room) *block {
	spare, share := need.spare(want), 0.0
	for step := 1.0; step > 1.0/256 && share < 1; step /= 2 {
		if need.plus(spare.times(share+step)).leastBytes() <= sh.budget {
			share += step
		}
	}
	t, old := sh.table, sh.block.Load()
	t.keys.Add(int64(len(c.entries) - old.keys))
	b := old.refit(need.plus(spare.times(share/2)), need.plus(spare.times(share)), sh.budget)
	t.bytes.Add(int64(b.bytes() - old.bytes()))
	c.load(b)
	if t.store.journal {
		sh.removed = append(sh.removed, c.removed...)
	}
	sh.block.Store(b)
	return b
}

// refit returns an empty block with room for size. That is b itself if it has room
// for least and is not wasteful, so that a table at its cap makes no garbage.
// Otherwise b's entries stay locked for ever, which turns late readers away.
func (b *block) refit(least, size room, budget int) *block {
	if size.keys+size.logs == 0 {
		return noBlock
	}
	fitted := b
	if b.size().holds(least) && b.bytes() <= min(budget, 2*size.leastBytes()) {
		for i := range b.slots {
			if s := &b.slots[i]; s.hash.Load() != 0 {
				s.hash.Store(0)
			}
		}
		for i := range b.index {
			b.index[i].Store(0)
		}
	} else {
		fitted = newBlock(size)
		if fitted.generation = b.generation; b == noBlock {
			fitted.generation = rand.Uint32() // so that no receipt from before a restart is likely to match
		}
	}
	fitted.free = fitted.size()
	fitted.keys, fitted.annexes, fitted.tight = 0, 0, false
	fitted.pausedUntil, fitted.pauseIsWait = 0, false
	return fitted
}

// waitForRoom returns how long it is until a shard that has no room for want will have it.
// The caller holds the shard's mutex, and no entry.
func (sh *shard) waitForRoom(want room, now int64) int64 {
	b := sh.block.Load()
	if b == noBlock {
		return 0
	}
	if !b.pauseIsWait {
		c := shardCopies.Get().(*shardCopy)
		defer shardCopies.Put(c)
		sh.copyLive(c, false, now)
		want.extras |= b.free.extras & withGenerations // as in fit
		b.pausedUntil, b.pauseIsWait = c.roomAt(sh.table, want, sh.budget, now, max(b.pausedUntil, now)), true
	}
	return b.pausedUntil - now
}

// reshard moves every entry to the shards of a new cap. The caller holds the table's mutex.
func (t *table) reshard(maxBytes int64) {
	from, to, now := t.shards.Load(), newShards(t, maxBytes), t.store.timeline.now()
	parts := make([]shardCopy, len(to.all))
	var v value
	for i := range from.all {
		sh := &from.all[i]
		sh.mu.Lock()
		defer sh.mu.Unlock()
		b := sh.block.Load()
		for p := range b.places {
			b.lock(t, &p, &v)
			parts[to.index(v.hash)].take(&v, now)
		}
		for _, hash := range sh.removed {
			part := &parts[to.index(hash)]
			part.removed = append(part.removed, hash)
		}
	}
	t.keys.Store(0)
	t.bytes.Store(0)
	for i := range parts {
		to.all[i].fit(&parts[i], room{}, now)
		to.all[i].changed.Store(true)
	}
	t.shards.Store(to)
	t.changed.Store(true)
}
