package memory

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/weir/weir/internal/algo"
)

// ruleCache turns classes into rules. Neighbouring entries mostly share one.
type ruleCache struct {
	kind  algo.Kind
	class class
	rule  algo.Rule
}

func (rc *ruleCache) of(c class) *algo.Rule {
	if c != rc.class {
		rc.class, rc.rule = c, c.scale().Rule(rc.kind, c.capacity())
	}
	return &rc.rule
}

const blocked = math.MaxUint64

// score orders live entries for eviction: by the share of the allowance that is used, then
// by the time of expiry, then by age. A blocked key scores blocked.
func score(e *entry, rules *ruleCache, lastGeneration uint32, now int64) uint64 {
	share := float32(0.5) // for an annex
	if e.number == pinnedAnnexClass {
		return blocked
	} else if !e.isBlob() {
		rule := rules.of(e.class)
		remaining := rule.Remaining(e.State, now)
		if remaining == 0 {
			return blocked
		}
		share = float32(rule.Capacity-remaining) / float32(rule.Capacity)
	}
	// A fixed window's keys all expire together. Generations are handed out in order, so they
	// keep a newcomer from being the first to go.
	youth := cmp.Or(e.generation, uint32(e.hash>>32)) - lastGeneration - 1
	// Positive floats order as their bits do, and the top bits keep small shares apart.
	return uint64(math.Float32bits(share)>>16)<<50 | uint64(e.Until>>15)<<generationBits | uint64(youth&lowGeneration)
}

// evict drops the least used entries until the rest and want take at most maxBytes, or
// the rest are all blocked.
func (c *shardCopy) evict(t *table, lastGeneration uint32, want room, maxBytes int, now int64) {
	rules := ruleCache{kind: t.kind}
	c.scores = c.scores[:0]
	for i := range c.entries {
		e := &c.entries[i].entry
		if c.scores = append(c.scores, score(e, &rules, lastGeneration, now)); e.hash == c.inUse || annexHash(e.hash) == c.inUse {
			c.scores[i] = blocked
		}
	}
	for {
		total := c.room().plus(want).leastBytes()
		threshold, found := c.threshold(float64(total-maxBytes) / float64(total))
		if total <= maxBytes || !found {
			return
		}
		kept, lostCuts := 0, map[uint64]bool{}
		for i, score := range c.scores {
			if e := &c.entries[i]; score > threshold {
				c.entries[kept], c.scores[kept] = *e, score
				kept++
			} else if e.isBlob() && t.kind == algo.Bucket {
				lostCuts[annexHash(e.hash)] = true
			}
		}
		// Without their cuts, a bucket's receipts would give back too much, so they become void.
		for i := 0; i < kept && len(lostCuts) > 0; i++ {
			if e := &c.entries[i]; lostCuts[e.hash] {
				e.generation = 0
			}
		}
		t.evicted.Add(int64(len(c.entries) - kept))
		c.entries, c.scores = c.entries[:kept], c.scores[:kept]
	}
}

// threshold estimates, from a sample, the score at or below which a share of all the
// entries lie. It never reaches a blocked key.
func (c *shardCopy) threshold(share float64) (score uint64, found bool) {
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

// roomAt returns the first time, from a given one on, at which a rebuild could drop enough
// entries to make room for want. It uses up the copy.
func (c *shardCopy) roomAt(t *table, want room, budget int, now, from int64) int64 {
	c.compact(now)
	if !t.keepAll.Load() {
		c.untilEvictable(t, now)
	}
	slices.SortFunc(c.entries, func(a, b copied) int { return cmp.Compare(a.Until, b.Until) })
	all := c.entries
	dropped := sort.Search(len(all), func(n int) bool {
		c.entries = all[n:]
		return c.room().plus(want).leastBytes() <= budget
	})
	if dropped == 0 {
		return from
	}
	return max(all[dropped-1].Until, from)
}

// untilEvictable brings each entry's Until forward to when it is no longer blocked.
func (c *shardCopy) untilEvictable(t *table, now int64) {
	rules := ruleCache{kind: t.kind}
	var v value
	for i := range c.entries {
		e := &c.entries[i]
		switch c.read(e, &v); {
		case score(&e.entry, &rules, 0, now) != blocked:
			e.Until = now
		case v.log != nil:
			e.Until = now + v.log.Wait(v.extent, rules.of(e.class), now, 1)
		case t.kind == algo.Bucket && !e.isBlob():
			e.Until = now + rules.of(e.class).Wait(e.State, now, 1)
		}
	}
}
