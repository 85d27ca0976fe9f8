package memory

import (
	"github.com/weir/weir/internal/algo"
)

// Answer is the result of a single decision. Its times are microseconds.
type Answer struct {
	Allowed                          bool
	Remaining, Wait, ResetAfter, Now int64
}

// Allow is a batch of one Take without a receipt, for a cost from 1 to the rule's
// Capacity. It takes no mutex and allocates nothing. Anything out of the ordinary,
// such as a new key, a changed rule or a rebuild, it declines: ok is then false,
// nothing has changed, and the caller runs the batch.
func (h *Handle) Allow(key string, cost int64) (answer Answer, ok bool) {
	t := h.table
	hash := t.hash(key)
	set := t.shards.Load()
	b := set.blocks[set.index(hash)].Load()
	s, found := b.find(hash)
	if !found {
		return answer, false
	}
	rule := &h.rule
	for tries := range maxTries {
		if tries > 0 {
			backOff(tries)
		}
		time, use := s.time.Load(), s.use.Load()
		if time&locked != 0 {
			continue
		}
		if uint16(use) != h.number {
			break
		}
		if rule.Kind == algo.Sliding {
			if s.claim(hash, time, use) {
				return h.allowLog(b.arena, s, time, use, cost)
			}
			continue
		}

		now := t.store.timeline.now()
		answer.Now = now
		state := algo.State{Until: int64(time >> untilShift), Used: int64(use >> usedShift)}
		lifeLow, lifeHigh := time&lifeInTime, use&lifeInUse
		if state.Until <= now {
			state, lifeLow, lifeHigh = algo.State{Until: now}, 0, 0
		}
		var after algo.State
		if rule.Kind == algo.Bucket {
			after = rule.BucketAdd(state, rule.RefillTime(cost))
			answer.Wait = rule.BucketWait(after, now)
			answer.Allowed = answer.Wait <= 0
		} else {
			after = rule.FixedAdd(state, now, cost)
			answer.Wait = after.Until - now
			answer.Allowed = after.Used <= rule.Limit
		}

		if !answer.Allowed {
			// A refusal writes nothing, so refusing cores do not contend.
			if s.hash.Load() != hash || s.time.Load() != time || s.use.Load() != use {
				continue
			}
			answer.Remaining, answer.ResetAfter = rule.Remaining(state, now), state.Until-now
			return answer, true
		}
		if !s.claim(hash, time, use) {
			continue
		}
		if next := uint64(after.Used)<<usedShift | lifeHigh | uint64(h.number); next != use {
			s.use.Store(next)
		}
		s.time.Store(uint64(after.Until)<<untilShift | lifeLow)
		t.touch()
		answer.Remaining, answer.ResetAfter = rule.Remaining(after, now), after.Until-now
		answer.Wait = rule.Wait(after, now, answer.Remaining+1)
		return answer, true
	}
	return answer, false
}

// claim locks the slot if it still holds what was read from it.
func (s *slot) claim(hash, time, use uint64) bool {
	if !s.time.CompareAndSwap(time, time|locked) {
		return false
	}
	if s.hash.Load() == hash && s.use.Load() == use {
		return true
	}
	s.time.Store(time)
	return false
}

// allowLog decides on a sliding log whose slot is locked, and unlocks it.
func (h *Handle) allowLog(a arena, s *slot, time, use uint64, cost int64) (answer Answer, ok bool) {
	rule, now := &h.rule, h.table.store.timeline.now()
	answer.Now = now
	e := unpack(0, time, use)
	var onlyHit [1]algo.Hit
	log := a.liveLog(&e, rule, &onlyHit, now)
	if len(log.Hits) == 0 {
		e.life = 0
	}
	need := cost
	if answer.Allowed = log.Total+cost <= rule.Limit; answer.Allowed {
		if len(log.Hits) == cap(log.Hits) && !log.Joins(rule, now) {
			if e.Used&inArena == 0 || !a.slides(e.Used, log) {
				s.time.Store(time)
				return answer, false
			}
			log = a.moveLog(e.Used, log)
		}
		log.Add(rule, now, cost)
		need = rule.Limit - log.Total + 1
		h.table.touch()
	}
	state := log.State(rule, now)
	answer.Remaining, answer.Wait, answer.ResetAfter = max(rule.Limit-log.Total, 0), log.Wait(rule, now, need), state.Until-now
	if e.Used&inArena != 0 {
		a.saveLog(e.Used, log)
		state.Used = e.Used
	}
	e.State = state
	time, next := e.pack()
	if next != use {
		s.use.Store(next)
	}
	s.time.Store(time)
	return answer, true
}

const maxTries = 6

// backOff lets a rival for the same key get well ahead. Two cores that take turns
// on one cache line are slower together than either is alone.
//
//go:noinline
func backOff(tries int) (spins int) {
	for spins < 1024<<tries {
		spins++
	}
	return spins
}
