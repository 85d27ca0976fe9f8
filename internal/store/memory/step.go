package memory

import (
	"slices"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// step is one Op at work on its key's entry. It goes through lock, check and plan, which
// change nothing and may be repeated after a rebuild, and then finish.
type step struct {
	batch  *batch
	op     *store.Op
	rule   *algo.Rule
	table  *table
	shards *shards
	shard  *shard
	hash   uint64
	class  class
	number uint16
	// A rebuild drops what has expired and trims rings, which can change what a step wants.
	// So each one for a step makes all the room that it has asked for.
	asked    room
	rebuilds int
	attempt
}

// attempt is what a step has found and planned since it last locked its entry.
type attempt struct {
	block *block
	place place
	now   int64

	// v is the key's value at now, under this step's rule. Its log is the block's own until
	// detach copies it to scratch.
	v       value
	scratch algo.Log
	found   string // the record as it was
	annex   *annex // nil unless it has been read

	allowed   bool
	spends    bool
	addsLater bool // the hit goes straight into the block's log, at finish
	changes   bool // the step changes what the key has used
	writes    bool // the entry is to be written, perhaps only for its new class
	want      room
}

func (s *step) lock() {
	s.block = s.shard.block.Load()
	if s.place = s.block.placeOf(s.hash); s.place.exists() {
		s.block.lock(s.table, &s.place, &s.v)
	} else {
		s.v.hash, s.v.class, s.v.number = s.hash, s.class, s.number
	}
}

// check brings the value up to now and under the step's rule, and says whether the step is allowed.
func (s *step) check() {
	v := &s.v
	if v.expire(s.now); v.Until <= s.now {
		v.Until = s.now
	}
	switch {
	case s.rule.Kind == algo.Sliding && v.log == nil:
		v.log, v.extent = &s.scratch, noRing
		if v.Used > 0 {
			v.log.Add(noRing, s.rule, v.Until-v.class.window(), v.Used)
		}
	case s.rule.Kind == algo.Record && v.Until > s.now:
		s.batch.text = appendBytes(s.batch.text[:0], v.extent)
		s.found = string(s.batch.text)
	}
	if v.class != s.class || !s.place.exists() && s.block.annexes > 0 {
		s.writes = s.changeRule() && !s.op.Verb.Reads()
	}

	switch verb := s.op.Verb; {
	case verb.Asks() || verb == store.Charge:
		s.allowed = s.rule.Fits(v.State, s.now, s.op.Cost)
	case verb == store.Swap:
		s.allowed = s.found == s.op.Old
	default:
		s.allowed = true
	}
}

// plan works out the step's effect on its value.
func (s *step) plan(admitted bool) {
	if !admitted {
		return
	}
	op := s.op
	switch op.Verb {
	case store.Put, store.Swap:
		s.putRecord()
	case store.Reset:
		s.reset()
	case store.Credit:
		s.credit()
	case store.Refund:
		s.refund()
	case store.Renew:
		s.allowed = s.refund()
	default:
	}
	if s.v.Until <= s.now {
		s.v.generation = 0
	}
	if op.Cost > 0 && op.Verb.Spends() && (s.allowed || !op.Verb.Asks()) {
		s.spend()
	}
	s.writes = s.writes || s.changes
}

func (s *step) spend() {
	v := &s.v
	s.spends, s.changes, v.generations = true, true, !s.op.Final
	if v.log == nil {
		v.State, _ = s.rule.Spend(v.State, s.now, s.op.Cost)
		return
	}
	if s.addsLater = v.log != &s.scratch && v.log.HasRoom(v.extent); s.addsLater {
		return
	}
	v.logSlot, v.hits = s.place.exists() && !s.block.tight, s.rule.Limit
	if !v.log.HasRoom(v.extent) {
		s.detach()
	}
	s.add()
}

func (s *step) add() {
	s.v.log.Add(s.v.extent, s.rule, s.now, s.op.Cost)
	s.v.State = s.v.log.State(s.rule.Window, s.now)
}

// detach copies the log to where it has room for one more hit, and changes no entry.
func (s *step) detach() {
	v, from := &s.v, s.v.extent
	s.scratch = *v.log
	s.batch.words, v.extent = appendExtent(s.batch.words, v.log.Words(from)+ringSlack)
	v.log = &s.scratch
	v.log.Move(from, v.extent)
}

// hits unpacks the log, into space that the next call reuses.
func (s *step) hits() algo.Hits {
	s.batch.hits = slices.AppendSeq(s.batch.hits[:0], s.v.log.All(s.v.extent))
	return s.batch.hits
}

func (s *step) setHits(hits algo.Hits) {
	v := &s.v
	s.batch.words, v.extent = appendExtent(s.batch.words, hits.RingCapacity())
	s.scratch = hits.Pack(v.extent)
	v.log, v.State = &s.scratch, s.scratch.State(s.rule.Window, s.now)
}

func (s *step) reset() {
	if s.v.State = (algo.State{Until: s.now}); s.v.log != nil {
		s.setHits(nil)
	}
	if s.peekAnnex().until() > s.now {
		*s.readAnnex() = annex{changed: true}
	}
	s.changes = true
}

func (s *step) credit() {
	if s.v.log != nil {
		s.setHits(s.hits().Credit(s.op.Cost))
	} else {
		s.v.State = s.rule.Credit(s.v.State, s.now, s.op.Cost)
	}
	s.changes = true
}

// refund reports whether the key still held the charge.
func (s *step) refund() (held bool) {
	v, receipt, before := &s.v, s.op.Receipt, s.v.State
	switch {
	case v.generation == 0 || receipt.Generation != v.generation:
		return false
	case s.rule.Kind == algo.Sliding:
		var hits algo.Hits
		if hits, held = s.hits().Refund(s.rule, receipt, s.now); held {
			s.setHits(hits)
		}
	case s.rule.Kind == algo.Fixed:
		v.State = algo.FixedRefund(before, receipt, s.now)
	default:
		var cut algo.Cut
		if v.State, cut = s.rule.BucketRefund(before, receipt, s.peekAnnex().cuts, s.now); cut.Length > 0 {
			a := s.readAnnex()
			a.cuts, a.cutsUntil, a.changed = algo.AddCut(a.cuts, cut), max(a.cutsUntil, before.Until), true
		}
	}
	s.changes = v.State != before
	return held || s.changes
}

func (s *step) putRecord() {
	v := &s.v
	if v.Until, v.extent, s.changes = s.now, nil, true; s.op.Value != "" {
		s.batch.words, v.extent = appendBlob(s.batch.words, s.op.Value)
		v.Until += s.op.TTL.Microseconds()
	}
}

// roomNeeded is the new room that finish takes.
func (s *step) roomNeeded() (want room) {
	if !s.writes {
		return room{}
	}
	want = s.block.roomFor(&s.place, &s.v, s.now)
	if s.writesAnnex() {
		p, v := s.packAnnex()
		want = want.plus(s.block.roomFor(&p, &v, s.now))
	}
	return want
}

// wantLess has the step ask for less room, and reports whether it could. No way of doing so
// admits more, except that a partly used count under another window can be lost, as in eviction.
func (s *step) wantLess() bool {
	v := &s.v
	switch {
	case v.optional != optional{}:
		v.optional = optional{}
	case !s.changes:
		s.writes = false
	case s.writesAnnex() && !s.annex.pinned:
		// Without their cuts, a bucket's other receipts would give back too much.
		s.annex.changed, v.generation = false, 0
	case s.place.exists() && v.log == &s.scratch && v.log.Len() > 1:
		s.setHits(s.hits().JoinNewest())
	case s.op.Verb == store.Try: // a shadow goes uncounted
		s.table.refused.Add(1)
		s.place.unlock()
		s.relock()
	default:
		return false
	}
	return true
}

// relock drops what the step has planned, and leaves it only reporting.
func (s *step) relock() {
	s.attempt = attempt{now: s.now}
	s.lock()
	s.check()
	s.writes = false
}

// finish writes what the step has planned, sets its result, and unlocks its entry.
func (s *step) finish() {
	op, v := s.op, &s.v
	if s.addsLater {
		s.add()
	}
	if op.Verb.Spends() {
		op.Receipt = algo.Receipt{}
	}
	if s.spends {
		if v.generation == 0 {
			v.generation = s.block.newGeneration()
		}
		if !op.Final {
			op.Receipt = s.rule.Receipt(v.State, s.now, op.Cost, v.generation)
		}
	}
	s.report()
	if !s.writes {
		s.place.unlock()
		return
	}

	if v.Until <= s.now && s.place.exists() {
		s.block.pausedUntil, s.block.pauseIsWait = 0, false // a rebuild now has something to free
	}
	v.dirty = true
	added := s.block.write(&s.place, v, s.now)
	if s.writesAnnex() {
		p, annex := s.packAnnex()
		added += s.block.write(&p, &annex, s.now)
	}
	if added > 0 {
		s.table.keys.Add(int64(added))
	}
	s.shard.touch()
}

func (s *step) report() {
	op, v := s.op, &s.v
	if s.rule.Kind == algo.Record {
		op.Result = store.Result{Allowed: s.allowed, Found: s.found, ResetAfter: store.Micros(v.Until - s.now)}
		return
	}
	settle(op, s.allowed, v.State, v.log, v.extent, s.now)
}

// settle sets the result of a step on a limit. The log is nil for a counter, and may be for one hit.
func settle(op *store.Op, allowed bool, after algo.State, log *algo.Log, ring algo.Ring, now int64) {
	op.Settle(allowed, after, now)
	if cost, waits := op.Awaited(); waits && log != nil {
		op.Wait = store.Micros(log.Wait(ring, &op.Limit.Rule, now, cost))
	} else if waits && op.Limit.Rule.Kind == algo.Sliding {
		op.Wait = op.ResetAfter
	}
}
