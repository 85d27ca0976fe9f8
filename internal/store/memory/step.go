package memory

import (
	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// step is one Op at work on its key's entry.
type step struct {
	*Handle
	op     *store.Op
	hash   uint64
	shards *shards
	shard  uint64
	block  *block
	slot   *slot // nil for a key that the table does not hold
	now    int64

	// The key's state at now, under this step's rule.
	state   algo.State
	log     algo.Log
	onlyHit [1]algo.Hit // backs a log that is not in the arena
	value   string
	ref     int64 // the log's or the record's place in the arena, or 0
	life    uint32
	stored  entry

	allowed bool
	want    room
	rebuilt bool // its shard has been rebuilt for it
	cramped bool // it goes ahead without the room that it wanted
}

func (s *step) lock() {
	s.block = s.shards.blocks[s.shard].Load()
	s.slot, s.stored, s.cramped = nil, entry{rule: s.number}, false
	if slot, found := s.block.find(s.hash); found {
		s.slot, s.stored = slot, slot.lock()
	}
}

// judge brings a copy of the entry up to now, and says whether the step is allowed.
func (s *step) judge() {
	s.state, s.life, s.ref = s.stored.State, s.stored.life, 0
	if s.stored.Used&inArena != 0 {
		s.ref = s.stored.Used
	}
	live := s.state.Until > s.now
	was := &s.rule
	if s.stored.rule != s.number {
		was = s.table.rule(s.stored.rule)
	}
	switch kind := s.rule.Kind; {
	case kind == algo.Sliding:
		s.log = s.storedLog(was).After(s.now - min(was.Window, s.rule.Window))
		s.state = s.log.State(&s.rule, s.now)
	case !live:
		s.state, s.value = algo.State{Until: s.now}, ""
	case kind == algo.Fixed:
		s.state = s.rule.FixedAdopt(s.state, was, s.now)
	case kind == algo.Bucket:
		s.state = s.rule.BucketAdopt(s.state, was, s.now)
	default:
		s.value = s.block.arena.record(s.ref)
	}
	if s.state.Until <= s.now {
		s.life = 0
	}

	switch verb := s.op.Verb; {
	case verb.Asks() || verb == store.Charge:
		s.allowed = s.rule.Fits(s.state, s.now, s.op.Cost)
	case verb == store.Swap:
		s.allowed = s.value == s.op.Old
	default:
		s.allowed = true
	}
}

func (s *step) storedLog(was *algo.Rule) algo.Log {
	switch {
	case s.ref != 0:
		return s.block.arena.log(s.ref)
	case s.stored.Until <= s.now:
		return algo.Log{Hits: s.onlyHit[:0]}
	}
	s.onlyHit[0] = algo.Hit{At: s.stored.Until - was.Window, Cost: s.stored.Used}
	return algo.Log{Hits: s.onlyHit[:], Total: s.stored.Used}
}

// spends reports whether the step adds to its key's usage, if its batch is admitted.
func (s *step) spends() bool {
	return s.op.Cost > 0 && s.op.Verb.Spends() && (s.allowed || !s.op.Verb.Asks())
}

func (s *step) writesRecord() bool { return s.op.Verb == store.Put || s.op.Verb == store.Swap }

// roomNeeded is the new room that the step takes, if its batch is admitted.
func (s *step) roomNeeded() (want room) {
	switch {
	case s.writesRecord() && s.op.Value != "":
		if capacity := recordCapacity(s.op.Value); s.ref == 0 || capacity > cap(s.block.arena.log(s.ref).Hits) {
			want.cells = 1 + capacity
		}
	case !s.spends():
		return want
	case s.logIsTight() && (s.ref == 0 || !s.block.arena.slides(s.ref, s.log)):
		want.cells = 1 + logCapacity(len(s.log.Hits))
	}
	if s.slot == nil {
		want.keys = 1
	}
	return want
}

// logIsTight reports whether a new hit would find no cell after the newest.
func (s *step) logIsTight() bool {
	return s.rule.Kind == algo.Sliding && len(s.log.Hits) == cap(s.log.Hits) && !s.log.Joins(&s.rule, s.now)
}

// canDoWithoutRoom holds for a known key's hit, which can join the one before it,
// and for a shadow, which goes uncounted.
func (s *step) canDoWithoutRoom() bool {
	return s.op.Verb == store.Try || s.slot != nil && s.rule.Kind == algo.Sliding
}

// finish applies the step if its batch was admitted, sets its result, and unlocks its
// entry. It reports whether it changed the key.
func (s *step) finish(admitted bool) (changed bool) {
	op := s.op
	if op.Verb == store.Renew && admitted {
		before := s.log.Total
		if op.Receipt.Life == s.life {
			s.giveBack()
		}
		s.allowed, changed = s.log.Total < before, true
	}
	if op.Verb.Spends() {
		op.Receipt = algo.Receipt{}
	}
	switch {
	case !admitted:
	case s.cramped && s.slot == nil:
		s.table.refused.Add(1)
	case s.spends():
		s.spend()
		changed = true
	case s.writesRecord():
		s.writeRecord()
		changed = true
	case op.Verb == store.Reset || op.Verb == store.Credit || op.Verb == store.Refund && op.Receipt.Life == s.life && s.life != 0:
		s.giveBack()
		changed = true
	}
	s.report()

	if changed || s.stored.rule != s.number && !op.Verb.Reads() {
		s.save()
	} else if s.slot != nil {
		s.slot.unlock()
	}
	return changed
}

func (s *step) spend() {
	cost := s.op.Cost
	switch s.rule.Kind {
	case algo.Fixed:
		s.state = s.rule.FixedAdd(s.state, s.now, cost)
	case algo.Bucket:
		s.state = s.rule.BucketAdd(s.state, s.rule.RefillTime(cost))
	default:
		if s.want.cells > 0 {
			s.ref = s.block.allocate(s.want.cells - 1)
		}
		if s.ref != 0 && s.logIsTight() {
			s.log = s.block.arena.moveLog(s.ref, s.log)
		}
		s.log = s.log.Add(&s.rule, s.now, cost)
		s.state = s.log.State(&s.rule, s.now)
	}
	if s.life == 0 {
		s.life = s.block.newLife()
	}
	s.op.Receipt = s.rule.Receipt(s.state, s.now, cost, s.life)
}

// giveBack does a Reset, a Credit, or a Refund whose receipt is of the key's present life.
func (s *step) giveBack() {
	op, rule := s.op, &s.rule
	switch {
	case op.Verb == store.Reset:
		s.state, s.log = algo.State{Until: s.now}, algo.Log{Hits: s.log.Hits[:0]}
	case rule.Kind == algo.Sliding && op.Verb == store.Credit:
		s.log = s.log.Credit(op.Cost)
	case rule.Kind == algo.Sliding:
		s.log = s.log.Refund(rule, op.Receipt, s.now)
	case rule.Kind == algo.Bucket && op.Verb == store.Credit:
		s.state = rule.BucketCredit(s.state, rule.RefillTime(op.Cost), s.now)
	case rule.Kind == algo.Bucket:
		s.state = rule.BucketRefund(s.state, op.Receipt, s.now)
	case op.Verb == store.Credit:
		s.state = algo.FixedCredit(s.state, s.now, op.Cost)
	default:
		s.state = algo.FixedRefund(s.state, op.Receipt, s.now)
	}
	if rule.Kind == algo.Sliding {
		s.state = s.log.State(rule, s.now)
	}
}

func (s *step) writeRecord() {
	s.state.Until = s.now
	if s.op.Value == "" {
		return
	}
	if s.want.cells > 0 {
		s.ref = s.block.allocate(s.want.cells - 1)
	}
	s.block.arena.saveRecord(s.ref, s.op.Value)
	s.state.Until += s.op.TTL.Microseconds()
}

func (s *step) report() {
	op := s.op
	if s.rule.Kind == algo.Record {
		op.Result = store.Result{Allowed: s.allowed, Found: s.value, ResetAfter: store.Micros(s.state.Until - s.now)}
		return
	}
	op.Settle(s.allowed, s.state, s.now)
	if cost, waits := op.Awaited(); waits && s.rule.Kind == algo.Sliding {
		op.Wait = store.Micros(s.log.Wait(&s.rule, s.now, cost))
	}
}

// save writes the entry back and unlocks it.
func (s *step) save() {
	e := entry{State: s.state, hash: s.hash, life: s.life, rule: s.number}
	if s.ref != 0 {
		e.Used = s.ref
		if s.rule.Kind == algo.Sliding {
			s.block.arena.saveLog(s.ref, s.log)
		}
	}
	switch {
	case s.slot != nil:
		s.slot.release(e.pack())
		if e.Until <= s.now {
			s.block.pausedUntil = 0 // a rebuild now has something to free
		}
	case e.Until > s.now:
		s.block.insert(&e)
		s.table.keys.Add(1)
	default:
		return
	}
	s.touch()
}
