package login

import (
	"encoding/binary"
	"errors"
	"strconv"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// A flood of invented names can fill the strangers' tables, and no live count may be
// dropped to make room. So each of those tables has an overflow table, which counts what
// does not fit. It has a fixed number of slots, and keys that hash to one slot share its
// count, which can only over-count. A password is counted there only after a solved
// challenge, so a flood that solves none leaves the slots empty for real people.
//
// The record overflowMark holds the number of slots for as long as any may be in use.
// While it is absent, no overflow table is read.

// overflowing lists the tables that have an overflow table.
var overflowing = [...]table{
	strangerSources, strangerAttempts, strangerBudget, strangerPace, sourceBudget, sourceCeiling, strangerCodes, failures,
}

// slotBytes is the share of a table's cap that each slot has.
const slotBytes = 256

type tableSet uint64

func (s tableSet) has(t table) bool { return s&(1<<t) != 0 }

func (s *tableSet) add(t table) { *s |= 1 << t }

// overflow says where an attempt is counted.
type overflow struct {
	tables tableSet // those whose overflow table is used in their place
	slots  int64    // 0 if no overflow table is in use
}

// slotKey is keyed, so nobody can aim at the slot of another's name. An attempt's own
// record counts nothing and is soon gone, so it keeps its whole key.
func (b *batch) slotKey(t table, key string) string {
	if t == strangerAttempts {
		return key
	}
	sum := b.guard.key.Sum(forSlot, []byte{byte(t)}, key)
	return strconv.FormatUint(binary.LittleEndian.Uint64(sum[:])%uint64(b.overflow.slots), 36)
}

// overflowTTL is the longest that anything stays in a slot.
func (p *Policy) overflowTTL() time.Duration {
	ttl := max(p.Backoff.Forget, p.FailureWindow, p.StrangerPace.Per, p.SourceCeiling.Per)
	for _, b := range [...]Budget{p.Strangers, p.Source, p.Codes} {
		ttl = max(ttl, time.Duration(b.Burst)*b.Every)
	}
	return ttl
}

// overflowView is what a view knows of the overflow tables.
type overflowView struct {
	// full has the tables that had no room for this attempt.
	full tableSet
	// exact and slot are the two readings of each table, while overflow tables are in use.
	exact, slot [len(overflowing)]*store.Op
	// slotsBusyFor is how long the attempt would be counted in a slot even if there were room.
	slotsBusyFor time.Duration
	// otherFailures is the part of the account's failures in the table that is not in use.
	otherFailures int
}

// noteFull reports whether err names a full table that the attempt can do without.
func (v *view) noteFull(err error) bool {
	full, ok := errors.AsType[*store.LimitError](err)
	for _, t := range append(overflowing[:], strangerFlights) {
		if ok && full.Name == v.guard.limits[t].Name && !v.full.has(t) {
			v.full.add(t)
			if v.overflow.slots == 0 {
				v.overflow.slots = v.guard.slots
			}
			return true
		}
	}
	return false
}

func (v *view) readOverflow() {
	for i, t := range overflowing {
		if v.on[t] == nil {
			v.read(t)
		}
		v.exact[i], v.slot[i] = v.on[t], v.push(v.on[t].Verb, t, true)
	}
}

// chooseTables picks each table or its overflow table, so that no earlier count is lost.
func (v *view) chooseTables() {
	v.slotsBusyFor = 0
	for i, t := range overflowing {
		exact, slot := v.exact[i], v.slot[i]
		inSlot := v.full.has(t)
		switch exact.Limit.Rule.Kind {
		case algo.Sliding: // the two logs add up
			if t == failures && inSlot {
				v.otherFailures = used(exact)
			} else if t == failures {
				v.otherFailures = used(slot)
			}
			addLogs(exact, slot)
			if inSlot {
				v.overflow.tables.add(t)
			}
			continue
		case algo.Bucket: // two buckets would refill twice as fast, so a key's debt stays in one
			inSlot = exact.ResetAfter == 0 && (inSlot || slot.ResetAfter > 0)
		default: // a source's record moves into its slot
			inSlot = inSlot || slot.Found != ""
		}
		if inSlot {
			v.overflow.tables.add(t)
			v.on[t] = slot
			if t != strangerCodes {
				v.slotsBusyFor = max(v.slotsBusyFor, slot.ResetAfter)
			}
		}
	}
}

// addLogs makes one reading of a sliding log stand for both.
func addLogs(into, other *store.Op) {
	if used(other) == 0 {
		return
	}
	if used(into) == 0 || into.Allowed && (!other.Allowed || other.Wait < into.Wait) {
		into.Wait = other.Wait
	}
	into.Remaining = max(into.Remaining-int64(used(other)), 0)
	into.Allowed, into.ResetAfter = into.Remaining > 0, max(into.ResetAfter, other.ResetAfter)
}

// strangerSource is the record of the attempt's address as a stranger. A slot holds the
// worst of the streaks that share it, and no passwords.
func (v *view) strangerSource() source {
	s := v.source(v.found(strangerSources))
	if !v.overflow.tables.has(strangerSources) {
		return s
	}
	own := v.source(v.exact[0].Found)
	return source{streak: streak{max(s.count, own.count), max(s.began, own.began), max(s.last, own.last), max(s.until, own.until)}}
}

// overflowGate asks every stranger for a challenge for a minute after a table was found
// full, and asks it of those whose slots are in use.
func (v *view) overflowGate() gate {
	wait := v.slotsBusyFor
	if last := v.guard.lastFull(Stranger).Load(); last != 0 {
		wait = max(wait, store.Micros(last-v.Now)+fullWait)
	}
	return gate{plain: hold{wait, TablesCrowded}}
}

// keepChoice makes a reservation fail if a rival has meanwhile begun to count one of its
// keys in the other table.
func (b *batch) keepChoice(v *view, lane Lane) {
	switch {
	case b.overflow.tables != 0:
		b.swap(overflowMark, v.found(overflowMark), record(b.overflow.slots), v.policy.overflowTTL())
	case b.overflow.slots == 0 && lane == Stranger:
		b.swap(overflowMark, "", "", 0)
	}
	if b.overflow.slots == 0 {
		return
	}
	for i, t := range overflowing {
		inSlot := b.overflow.tables.has(t)
		switch {
		case b.on[t] == nil:
		case t == strangerSources && inSlot:
			b.push(store.Swap, t, false).Old = v.exact[i].Found
		case t == strangerSources:
			b.push(store.Swap, t, true)
		case b.on[t].Limit.Rule.Kind == algo.Bucket && v.exact[i].ResetAfter == 0:
			unused := b.push(store.Need, t, !inSlot)
			unused.Cost = unused.Limit.Rule.Capacity
		}
	}
}
