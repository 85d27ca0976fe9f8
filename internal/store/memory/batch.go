package memory

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/weir/weir/internal/store"
)

// batch is the working space of one Run.
type batch struct {
	steps []step
	held  []heldShard
}

type heldShard struct {
	rank uint64
	lock *sync.Mutex
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// run also reports whether a durable limit changed.
func (b *batch) run(ops []store.Op) (outcome store.Outcome, durable bool, err error) {
	b.steps = slices.Grow(b.steps[:0], len(ops))[:len(ops)]
	defer clear(b.steps)
	for i := range ops {
		handle, inMemory := ops[i].Limit.Handle.(*Handle)
		if !inMemory {
			return outcome, false, store.ErrMixedStores
		}
		s := &b.steps[i]
		s.op, s.Handle, s.hash = &ops[i], handle, hashKey(ops[i].Key, handle.seed)
	}
	b.lockShards()
	defer b.unlockShards()
	if len(b.held) < len(b.steps) && b.collides() {
		return outcome, false, errCollision
	}

	for {
		outcome = b.judge()
		if !outcome.Admitted {
			break
		}
		var ready bool
		if ready, err = b.findRoom(); err != nil {
			return store.Outcome{}, false, err
		} else if ready {
			break
		}
	}
	for i := range b.steps {
		s := &b.steps[i]
		changed := s.finish(outcome.Admitted)
		durable = durable || changed && s.op.Limit.Durable
	}
	return outcome, durable, nil
}

// lockShards takes each step's shard, in an order that all batches share.
func (b *batch) lockShards() {
	for {
		b.held = b.held[:0]
		for i := range b.steps {
			s := &b.steps[i]
			s.shards = s.table.shards.Load()
			s.shard = s.shards.index(s.hash)
			b.held = append(b.held, heldShard{s.shards.rank + s.shard, &s.shards.locks[s.shard]})
		}
		if len(b.held) > 1 {
			slices.SortFunc(b.held, func(a, b heldShard) int { return cmp.Compare(a.rank, b.rank) })
			b.held = slices.Compact(b.held)
		}
		for _, shard := range b.held {
			shard.lock.Lock()
		}
		if !b.resharded() {
			return
		}
		b.unlockShards()
	}
}

var errCollision = errors.New("two keys of one decision have the same hash: decide them separately")

// collides reports whether two steps have one entry, whose lock the second would wait for
// for ever. Chance never brings that about, but the hash is not proof against crafted pairs.
func (b *batch) collides() bool {
	for i := range b.steps {
		for j := range i {
			if b.steps[i].hash == b.steps[j].hash && b.steps[i].table == b.steps[j].table {
				return true
			}
		}
	}
	return false
}

func (b *batch) resharded() bool {
	for i := range b.steps {
		if s := &b.steps[i]; s.shards != s.table.shards.Load() {
			return true
		}
	}
	return false
}

func (b *batch) unlockShards() {
	for _, shard := range b.held {
		shard.lock.Unlock()
	}
}

// judge locks and reads every step's entry, and says whether the gates pass.
func (b *batch) judge() store.Outcome {
	for i := range b.steps {
		b.steps[i].lock()
	}
	var system reading
	first := b.steps[0].timeline
	outcome := store.Outcome{Admitted: true, Now: first.nowBy(&system)}
	for i := range b.steps {
		s := &b.steps[i]
		s.now = outcome.Now
		if s.timeline != first {
			s.now = s.timeline.nowBy(&system)
		}
		s.judge()
		outcome.Admitted = outcome.Admitted && (s.allowed || !s.op.Verb.Gates())
	}
	return outcome
}

// findRoom reports whether every step can go ahead. If not, it has unlocked the
// entries, and either has rebuilt a shard or returns an error.
func (b *batch) findRoom() (ready bool, err error) {
	for i := range b.steps {
		s := &b.steps[i]
		if s.want = s.roomNeeded(); s.want == (room{}) {
			continue
		}
		want := b.wantedBeside(i)
		switch {
		case s.block.free.holds(want):
		case !s.rebuilt && s.now >= s.block.pausedUntil:
			b.unlockEntries()
			s.table.rebuild(s.shards, s.shard, want, s.now)
			s.rebuilt = true
			return false, nil
		case s.canDoWithoutRoom():
			s.want, s.cramped = room{}, true
		default:
			b.unlockEntries()
			s.table.refused.Add(1)
			return false, &store.LimitError{Name: s.table.name, Err: store.ErrFull}
		}
	}
	return true, nil
}

// wantedBeside sums the room wanted in step i's shard by the steps up to i.
func (b *batch) wantedBeside(i int) (want room) {
	for j := range b.steps[:i+1] {
		if s := &b.steps[j]; s.shards == b.steps[i].shards && s.shard == b.steps[i].shard {
			want = want.plus(s.want)
		}
	}
	return want
}

func (b *batch) unlockEntries() {
	for i := range b.steps {
		if s := &b.steps[i]; s.slot != nil {
			s.slot.unlock()
		}
	}
}
