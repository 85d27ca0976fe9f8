package memory

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/weir/weir/internal/algo"
)

// cargo is the entries of a shard, lifted out of its block: to rebuild it, to
// divide it anew, or to save it.
type cargo struct {
	entries  []entry
	arena    arena
	scores   []uint64 // see score
	lastLife uint32   // the block's
}

var cargoes = sync.Pool{New: func() any { return new(cargo) }}

func (c *cargo) empty() { c.entries, c.arena = c.entries[:0], c.arena[:0] }

// linger is how long, in microseconds, an expired entry keeps its slot while there is
// room. A key that comes and goes, as in a bucket that refills quickly, is then not new
// each time.
const linger = 60_000_000

// unload takes the entries of b in place of its own, and leaves all of b's locked.
func (c *cargo) unload(t *table, b *block, now int64) {
	c.empty()
	c.lastLife = b.lastLife
	beyond := now - linger
	if t.kind == algo.Record { // whose keys seldom come back
		beyond = now
	}
	for e := range b.seize(beyond) {
		c.add(t, e, b.arena, now)
	}
}

// add copies an entry from a block.
func (c *cargo) add(t *table, e entry, from arena, now int64) {
	if e.Until <= now {
		e.Used = 0
	}
	if e.Used&inArena == 0 {
		c.entries = append(c.entries, e)
		return
	}
	_, x, _ := from.open(e.Used)
	c.addWithCells(t, e, from.log(e.Used), x.capacity, now)
}

func (c *cargo) dropExpired(now int64) {
	c.entries = slices.DeleteFunc(c.entries, func(e entry) bool { return e.Until <= now })
}

// addWithCells copies a live record or log, less any expired hits, and plans at most
// capacity cells for it.
func (c *cargo) addWithCells(t *table, e entry, cells algo.Log, capacity int, now int64) {
	if t.kind == algo.Sliding {
		cells = cells.After(now - t.rule(e.rule).Window)
		capacity = min(capacity, logCapacity(len(cells.Hits)))
	}
	if t.kind == algo.Sliding && len(cells.Hits) == 1 {
		e.Used = cells.Total
	} else {
		e.Used = inArena | int64(len(c.arena))
		c.arena = append(c.arena, algo.Hit{At: extent{0, len(cells.Hits), capacity}.pack(), Cost: cells.Total})
		c.arena = append(c.arena, cells.Hits...)
	}
	c.entries = append(c.entries, e)
}

// roomOf is the room that an entry of the cargo takes in a block.
func (c *cargo) roomOf(e *entry) room {
	if e.Used&inArena == 0 {
		return room{keys: 1}
	}
	return room{1, 1 + unpackExtent(c.arena[e.Used&^inArena].At).capacity}
}

// hitsOf returns the cells in use of an entry that is in the cargo's arena, where
// extents have no spare cells after them.
func (c *cargo) hitsOf(e *entry) algo.Log {
	offset := int(e.Used &^ inArena)
	header := c.arena[offset]
	return algo.Log{Hits: c.arena[offset+1:][:unpackExtent(header.At).length], Total: header.Cost}
}

func (c *cargo) room() (total room) {
	for i := range c.entries {
		total = total.plus(c.roomOf(&c.entries[i]))
	}
	return total
}

// load fills an empty block that has room for the cargo.
func (c *cargo) load(b *block) {
	for _, e := range c.entries {
		if e.Used&inArena != 0 {
			ref := b.allocate(c.roomOf(&e).cells - 1)
			b.arena.saveLog(ref, b.arena.moveLog(ref, c.hitsOf(&e)))
			e.Used = ref
		}
		b.insert(&e)
	}
}

const blocked = math.MaxUint64

// score orders entries for eviction: by the share of the allowance that is used, then
// by the time of expiry, then by age. A blocked key scores blocked.
func (c *cargo) score(t *table, e *entry, now int64) uint64 {
	rule, state := t.rule(e.rule), e.State
	if e.Used&inArena != 0 {
		state.Used = c.hitsOf(e).Total
	}
	remaining := rule.Remaining(state, now)
	if remaining == 0 {
		return blocked
	}
	// Positive floats order as their bits do, and the top bits keep small shares apart.
	share := math.Float32bits(float32(rule.Capacity-remaining)/float32(rule.Capacity)) >> 16
	// A fixed window's keys all expire together. Lives are handed out in order, so they
	// keep a newcomer from being the first to go.
	youth := cmp.Or(e.life, uint32(e.hash>>32)) - c.lastLife - 1
	return uint64(share)<<50 | uint64(e.Until>>15)<<lifeBits | uint64(youth%(1<<lifeBits))
}

// evict drops the least used entries until the rest take at most maxBytes, or are all blocked.
func (c *cargo) evict(t *table, maxBytes int, now int64) {
	c.scores = c.scores[:0]
	for i := range c.entries {
		c.scores = append(c.scores, c.score(t, &c.entries[i], now))
	}
	for {
		total := c.room().leastBytes()
		threshold, found := c.threshold(float64(total-maxBytes) / float64(total))
		if total <= maxBytes || !found {
			return
		}
		kept := 0
		for i, score := range c.scores {
			if score > threshold {
				c.entries[kept], c.scores[kept] = c.entries[i], score
				kept++
			}
		}
		t.evicted.Add(int64(len(c.entries) - kept))
		c.entries, c.scores = c.entries[:kept], c.scores[:kept]
	}
}

// threshold estimates, from a sample, the score at or below which a share of all the
// entries lie. It never reaches a blocked key.
func (c *cargo) threshold(share float64) (score uint64, found bool) {
	const sampleSize = 256
	sample := make([]uint64, 0, 2*sampleSize)
	for i := 0; i < len(c.scores); i += max(len(c.scores)/sampleSize, 1) {
		sample = append(sample, c.scores[i])
	}
	if len(sample) == 0 || share <= 0 {
		return 0, false
	}
	slices.Sort(sample)
	score = min(sample[min(int(share*float64(len(sample))), len(sample)-1)], blocked-1)
	return score, slices.Min(c.scores) <= score
}
