package memory

import (
	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// maxLocked bounds the steps of a batch that allowAll decides.
const maxLocked = 4

// lockedEntry is an entry that has been locked without its shard's mutex.
type lockedEntry struct {
	place
	shard *shard
	ring  algo.Ring
	state algo.State
	tag   uint64 // of an entry in a slot
	dirty bool
	// generation is whole, or else 0. Only a batch can give out a new one.
	generation uint32
	now        int64
	fits       bool
}

// allowAll is Allow for the commonest batch: a few steps that each take from a known key, or
// look at one. It takes no mutex, and waits for no lock, so the order of the steps does not
// matter. If it does not decide, it has changed nothing.
func allowAll(ops []store.Op) (outcome store.Outcome, decided bool) {
	if len(ops) > maxLocked {
		return outcome, false
	}
	for i := range ops {
		if op := &ops[i]; !op.Verb.Asks() || op.Verb == store.Need || op.Limit.Durable {
			return outcome, false
		}
	}
	var space [maxLocked]lockedEntry
	entries := space[:len(ops)]
	for i := range entries {
		if !entries[i].tryLock(&ops[i]) {
			unlockAll(entries[:i])
			return outcome, false
		}
	}

	var clock reading
	outcome.Admitted = true
	for i := range entries {
		e, op := &entries[i], &ops[i]
		e.expire(&op.Limit.Rule, op.Limit.Handle.(*Handle).timeline.nowBy(&clock))
		if e.fits = op.Limit.Rule.Fits(e.state, e.now, op.Cost); e.spends(op) && !e.canSpend(op) {
			unlockAll(entries)
			return store.Outcome{}, false
		}
		outcome.Admitted = outcome.Admitted && (e.fits || op.Verb != store.Take)
	}
	for i := range entries {
		entries[i].finish(&ops[i], outcome.Admitted && entries[i].spends(&ops[i]))
	}
	outcome.Now = entries[0].now
	return outcome, true
}

func unlockAll(entries []lockedEntry) {
	for i := range entries {
		entries[i].unlock()
	}
}

// tryLock takes a step's entry if it is there, is free, and has the class of the step's rule.
func (e *lockedEntry) tryLock(op *store.Op) bool {
	h, inMemory := op.Limit.Handle.(*Handle)
	if !inMemory {
		return false
	}
	_, number := h.classFor(op.Limit)
	hash := hashKey(op.Key, h.seed)
	e.shard = h.table.shards.Load().of(hash)
	b := e.shard.block.Load()
	var held uint64
	if _, at := b.probeLogs(hash, home(hash, len(b.index))); at != 0 {
		e.log, e.index = &b.logs[at-1], len(b.slots)+int(at-1)
		if e.meta = e.log.meta.Swap(locked); e.meta&locked != 0 {
			return false
		}
		held, e.tag, e.dirty, e.ring = e.log.hash, uint64(e.meta>>flagBits), e.meta&dirty != 0, b.arena[e.log.ring:]
	} else {
		i, found := b.find(hash)
		e.slot, e.index = &b.slots[i], int(i)
		hot := e.slot.hot.Load()
		if !found || hot&locked != 0 || !e.slot.hot.CompareAndSwap(hot, hot|locked) {
			return false
		}
		cold := e.slot.cold.Load()
		held, e.tag, e.dirty, e.state = e.slot.hash.Load(), cold&tagMask, hot&dirty != 0, unpack(hash, hot, cold)
	}
	if held != hash || e.tag&classMask != uint64(number) || number == ownClass {
		e.unlock()
		return false
	}
	if !op.Final && e.tag&tagMask>>classBits != 0 && b.generations != nil {
		e.generation = b.generations[e.index]
	}
	return true
}

// expire brings the entry up to now.
func (e *lockedEntry) expire(rule *algo.Rule, now int64) {
	if e.now = now; e.log != nil {
		e.log.log.Expire(e.ring, now-rule.Window)
		e.state = e.log.log.State(rule.Window, now)
	} else if e.state.Until <= now {
		e.state, e.tag = algo.State{Until: now}, e.tag&classMask
	}
}

// spends reports whether a step spends if its batch is admitted.
func (e *lockedEntry) spends(op *store.Op) bool { return e.fits && op.Cost > 0 && op.Verb.Spends() }

// canSpend reports whether the entry can take a step's charge as it is.
func (e *lockedEntry) canSpend(op *store.Op) bool {
	switch {
	case !op.Final && (e.generation == 0 || e.state.Until <= e.now):
		return false
	case e.log != nil:
		return e.log.log.HasRoom(e.ring)
	}
	return op.Limit.Rule.Kind != algo.Sliding || e.state.Used == 0
}

// finish spends the step's cost if it is to, sets its result, and unlocks the entry.
func (e *lockedEntry) finish(op *store.Op, spends bool) {
	rule := &op.Limit.Rule
	var log *algo.Log
	if e.log != nil {
		if log = &e.log.log; spends {
			log.Add(e.ring, rule, e.now, op.Cost)
			e.state, e.meta = log.State(rule.Window, e.now), e.meta|dirty
		}
	} else if spends {
		e.state, _ = rule.Spend(e.state, e.now, op.Cost)
	}
	if spends && !op.Final {
		op.Receipt = rule.Receipt(e.state, e.now, op.Cost, e.generation)
	} else if op.Verb.Spends() {
		op.Receipt = algo.Receipt{}
	}
	settle(op, e.fits, e.state, log, e.ring, e.now)

	if spends && e.slot != nil {
		hot, cold := pack(e.slot.hash.Load(), e.state)
		e.slot.release(hot|dirty, cold|e.tag)
	} else {
		e.unlock()
	}
	if spends && !e.dirty {
		e.shard.touch()
	}
}
