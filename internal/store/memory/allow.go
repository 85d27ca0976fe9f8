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
// store.Result, in microseconds, except that an admitting bucket leaves it out.
func (h *Handle) Allow(key string, cost int64) (verdict Verdict, remaining, wait, now int64, state algo.State) {
	return h.allow(key, cost, 0)
}

// allow is written for latency: the clock's instruction lets nothing overlap with it, so
// each call or spill on either side of it shows in the benchmark.
func (h *Handle) allow(key string, cost int64, tries int) (verdict Verdict, remaining, wait, now int64, state algo.State) {
	hash := hashKey(key, h.seed)
	set := h.table.shards.Load()
	b := set.blocks[set.index(hash)].Load()
	s, _ := b.find(hash)
	hot, cold := s.hot.Load(), s.cold.Load()
	if s.hash.Load() != hash || uint16(cold&ruleMask) != h.number {
		return Declined, 0, 0, 0, state
	}
	if hot&locked != 0 || cold&inArenaMask != 0 {
		if hot&locked == 0 && s.hot.CompareAndSwap(hot, hot|locked) {
			return h.allowLog(b.arena, s, unpack(hash, hot, cold).Used, cold&(lifeMask|ruleMask), cost)
		}
		return h.retry(key, cost, tries)
	}
	if h.timeline.clock == nil {
		now = h.timeline.system()
	} else {
		now = h.timeline.replaced()
	}

	rule, before, kept := &h.rule, unpack(hash, hot, cold), cold&(lifeMask|ruleMask)
	if before.Until <= now {
		before, kept = algo.State{Until: now}, kept&ruleMask
	}
	if rule.Kind == algo.Bucket {
		state = rule.BucketAdd(before, rule.RefillTime(cost))
		if wait = rule.BucketWait(state, now); wait > 0 {
			if cost > 1 {
				remaining = rule.BucketTokens(before, now)
			}
			goto refused
		}
	} else { // a fixed window, or a log of at most one entry
		if state.Used = before.Used + cost; state.Used > rule.Limit {
			remaining, wait = max(rule.Limit-before.Used, 0), before.Until-now
			goto refused
		}
		switch state.Until = before.Until; {
		case rule.Kind == algo.Fixed && before.Used == 0:
			state.Until = rule.WindowEnd(now)
		case rule.Kind == algo.Fixed:
		case before.Used == 0 || rule.SameCell(before.Until-rule.Window, now):
			state.Until = max(before.Until, now+rule.Window)
		default:
			return Declined, 0, 0, 0, state
		}
	}

	if nextHot, nextCold := pack(hash, state); nextCold|kept == cold {
		if !s.hot.CompareAndSwap(hot, nextHot|hot&versionMask) {
			return h.retry(key, cost, tries)
		}
	} else if s.hot.CompareAndSwap(hot, hot|locked) {
		s.release(nextHot, nextCold|kept)
	} else {
		return h.retry(key, cost, tries)
	}
	h.touch()
	switch {
	case rule.Reciprocal != 0:
		return Admitted, rule.QuickTokens(state, now), 0, now, state
	case rule.Kind == algo.Bucket:
		return Admitted, rule.BucketTokens(state, now), 0, now, state
	}
	return Admitted, rule.Limit - state.Used, state.Until - now, now, state

refused: // writes nothing, so refusing cores do not contend
	if s.hot.Load() != hot {
		return h.retry(key, cost, tries)
	}
	return Refused, remaining, wait, now, before
}

// allowLog decides on a log in the arena whose slot is locked, and unlocks it.
func (h *Handle) allowLog(a arena, s *slot, ref int64, kept uint64, cost int64) (verdict Verdict, remaining, wait, now int64, state algo.State) {
	rule, now := &h.rule, h.timeline.now()
	log := a.log(ref).After(now - rule.Window)
	if len(log.Hits) == 0 {
		kept &= ruleMask
	}
	if log.Total+cost > rule.Limit {
		wait, state = log.Wait(rule, now, cost), log.State(rule, now)
		s.unlock()
		return Refused, max(rule.Limit-log.Total, 0), wait, now, state
	}
	if len(log.Hits) == cap(log.Hits) && !log.Joins(rule, now) {
		if !a.slides(ref, log) {
			s.unlock()
			return Declined, 0, 0, 0, algo.State{}
		}
		log = a.moveLog(ref, log)
	}
	log = log.Add(rule, now, cost)
	a.saveLog(ref, log)
	remaining, state = rule.Limit-log.Total, log.State(rule, now)
	wait = log.Wait(rule, now, remaining+1)
	hot, cold := pack(s.hash.Load(), algo.State{Until: state.Until, Used: ref})
	s.release(hot, cold|kept)
	h.touch()
	return Admitted, remaining, wait, now, state
}

// retry first lets a rival for the same key get well ahead: two cores that take turns on
// one cache line are slower together than either is alone. After a few tries it leaves the
// decision to a batch, which waits its turn.
func (h *Handle) retry(key string, cost int64, tries int) (verdict Verdict, remaining, wait, now int64, state algo.State) {
	if tries == 4 {
		return Declined, 0, 0, 0, state
	}
	for spins := 0; spins < 8192<<tries; {
		spins++
	}
	return h.allow(key, cost, tries+1)
}
