package memory

import (
	"github.com/weir/weir/internal/algo"
)

// Verdict is the end of a single decision.
type Verdict uint8

// Declined means that nothing was decided or changed, and the caller must run a batch.
const (
	Declined Verdict = iota
	Refused
	Admitted
)

// Allow is a batch of one Take without a receipt, for a cost from 1 to the rule's
// Capacity. It takes no mutex and allocates nothing. It declines anything out of the
// ordinary, such as a new key, a changed rule or a rebuild.
//
// The results are separate so that they stay in registers. Wait is that of
// store.Result, in microseconds, except that an admitting bucket leaves it to Rule.Wait.
func (h *Handle) Allow(key string, cost int64) (verdict Verdict, remaining, wait, now int64, state algo.State) {
	return h.allow(key, cost, 0)
}

// allow is written for latency: the clock's instruction lets nothing overlap with it, so
// each call or spill on either side of it shows in the benchmark.
func (h *Handle) allow(key string, cost int64, tries int) (verdict Verdict, remaining, wait, now int64, state algo.State) {
	hash := hashKey(key, h.seed)
	sh := h.table.shards.Load().of(hash)
	b, rule := sh.block.Load(), &h.rule
	if rule.Kind == algo.Sliding {
		if _, at := b.probeLogs(hash, home(hash, len(b.index))); at != 0 {
			return h.allowLog(sh, b, &b.logs[at-1], key, hash, cost, tries)
		}
	}
	i, _ := b.find(hash)
	s := &b.slots[i]
	hot, cold := s.hot.Load(), s.cold.Load()
	if s.hash.Load() != hash || uint32(cold&classMask)+1 != h.allowed.Load() {
		return Declined, 0, 0, 0, state
	}
	if hot&locked != 0 {
		return h.retry(key, cost, tries)
	}
	if h.timeline.clock == nil {
		now = h.timeline.system()
	} else {
		now = h.timeline.replaced()
	}

	before, tag := unpack(hash, hot, cold), cold&tagMask
	if before.Until <= now {
		before, tag = algo.State{Until: now}, tag&classMask
	}
	if state, wait = rule.Spend(before, now, cost); wait > 0 { // writes nothing, so refusing cores do not contend
		if cost > 1 {
			remaining = rule.Remaining(before, now)
		}
		if s.hot.Load() != hot {
			return h.retry(key, cost, tries)
		}
		return Refused, remaining, wait, now, before
	}
	if rule.Kind == algo.Sliding && before.Used > 0 { // a second hit needs a logSlot
		return Declined, 0, 0, 0, state
	}

	if nextHot, nextCold := pack(hash, state); nextCold|tag == cold {
		if !s.hot.CompareAndSwap(hot, nextHot|hot&versionMask|dirty) {
			return h.retry(key, cost, tries)
		}
	} else if s.hot.CompareAndSwap(hot, hot|locked) {
		s.release(nextHot|dirty, nextCold|tag)
	} else {
		return h.retry(key, cost, tries)
	}
	if hot&dirty == 0 {
		sh.touch()
	}
	return Admitted, rule.Remaining(state, now), state.Until - now, now, state
}

// allowLog reads the clock before it locks the log, so that the lock is held for a few
// nanoseconds. By then a rival may have used a later time. If that added a hit, the log
// shows when. Any other change sets untimed, and then no hit is added at the early reading.
func (h *Handle) allowLog(sh *shard, b *block, s *logSlot, key string, hash uint64, cost int64, tries int) (verdict Verdict, remaining, wait, now int64, state algo.State) {
	if h.timeline.clock == nil {
		now = h.timeline.system()
	} else {
		now = h.timeline.replaced()
	}
	meta := s.meta.Swap(locked)
	if meta&locked != 0 {
		return h.retry(key, cost, tries)
	}
	if s.hash != hash || meta>>flagBits&classMask+1 != h.allowed.Load() {
		s.meta.Store(meta)
		return Declined, 0, 0, 0, state
	}

	rule, log, ring := &h.rule, &s.log, algo.Ring(b.arena[s.ring:])
	held := log.Total()
	// A log that has no room until hits expire at this reading has seen no later one.
	if meta&untimed != 0 && held+cost <= rule.Limit || log.Newest() > now {
		now = h.timeline.now()
	}
	log.Expire(ring, now-rule.Window)
	if remaining = rule.Limit - log.Total(); cost > remaining {
		wait, state = log.Wait(ring, rule, now, cost), log.State(rule.Window, now)
		if log.Total() != held {
			meta |= untimed
		}
		s.meta.Store(meta)
		return Refused, max(remaining, 0), wait, now, state
	}
	if !log.Add(ring, rule, now, cost) {
		s.meta.Store(meta | untimed)
		return Declined, 0, 0, 0, state
	}
	remaining -= cost
	wait, state = log.Wait(ring, rule, now, remaining+1), log.State(rule.Window, now)
	if s.meta.Store(meta&^untimed | dirty); meta&dirty == 0 {
		sh.touch()
	}
	return Admitted, remaining, wait, now, state
}

// Lengths of the pause after a lost race, in turns of an empty loop. They give the lowest 99th
// percentile with many callers on one key. A log's is short, since its lock is held so briefly.
const counterPause, logPause = 8192, 64

// retry first lets a rival for the same key get ahead, since two cores that take turns on one
// cache line are slow. After a few tries it leaves the decision to a batch, which waits its turn.
func (h *Handle) retry(key string, cost int64, tries int) (verdict Verdict, remaining, wait, now int64, state algo.State) {
	if tries == 6 {
		return Declined, 0, 0, 0, state
	}
	pause := counterPause
	if h.rule.Kind == algo.Sliding {
		pause = logPause << tries
	}
	for spins := 0; spins < pause; {
		spins++
	}
	return h.allow(key, cost, tries+1)
}
