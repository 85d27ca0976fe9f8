package memory

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// batch is the working space of one Run.
type batch struct {
	steps []step
	held  []*shard
	// The steps' scratch space. Growing it leaves the slices that they hold as they are.
	words []uint32
	hits  algo.Hits
	text  []byte
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// run also reports whether a durable limit changed.
func (b *batch) run(ops []store.Op) (outcome store.Outcome, durable bool, err error) {
	b.steps = slices.Grow(b.steps[:0], len(ops))[:len(ops)]
	defer b.release()
	for i := range ops {
		handle, inMemory := ops[i].Limit.Handle.(*Handle)
		if !inMemory {
			return outcome, false, store.ErrMixedStores
		}
		s := &b.steps[i]
		s.batch, s.op, s.rule, s.table = b, &ops[i], &ops[i].Limit.Rule, handle.table
		s.hash = hashKey(ops[i].Key, handle.seed)
		s.class, s.number = handle.classFor(ops[i].Limit)
	}
	b.lockShards()
	defer b.unlockShards()
	if len(b.held) < len(b.steps) && b.collides() {
		return outcome, false, errCollision
	}

	for {
		outcome = b.check()
		var ready bool
		if ready, err = b.findRoom(); err != nil {
			return store.Outcome{}, false, err
		} else if ready {
			break
		}
	}
	for i := range b.steps {
		s := &b.steps[i]
		s.finish()
		durable = durable || s.changes && s.op.Limit.Durable
	}
	return outcome, durable, nil
}

// release lets go of what a pooled batch would keep from the garbage collector.
func (b *batch) release() {
	clear(b.steps)
	clear(b.held[:min(len(b.steps), cap(b.held))])
}

// lockShards takes each step's shard, in an order that all batches share.
func (b *batch) lockShards() {
	for {
		b.held = b.held[:0]
		for i := range b.steps {
			s := &b.steps[i]
			s.shards = s.table.shards.Load()
			s.shard = s.shards.of(s.hash)
			b.held = append(b.held, s.shard)
		}
		if len(b.held) > 1 {
			slices.SortFunc(b.held, func(a, b *shard) int { return cmp.Compare(a.rank, b.rank) })
			b.held = slices.Compact(b.held)
		}
		for _, shard := range b.held {
			shard.mu.Lock()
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
		shard.mu.Unlock()
	}
}

// check locks and reads every step's entry, says whether the gates pass, and works out what
// each step would write.
func (b *batch) check() store.Outcome {
	b.words = b.words[:0]
	for i := range b.steps {
		b.steps[i].lock()
	}
	var system reading
	first := b.steps[0].table.store
	outcome := store.Outcome{Admitted: true, Now: first.timeline.nowBy(&system)}
	for i := range b.steps {
		s := &b.steps[i]
		s.now = outcome.Now
		if s.table.store != first {
			s.now = s.table.store.timeline.nowBy(&system)
		}
		s.check()
		outcome.Admitted = outcome.Admitted && (s.allowed || !s.op.Verb.Gates())
	}
	for i := range b.steps {
		b.steps[i].plan(outcome.Admitted)
	}
	return outcome
}

const maxRebuilds = 4

// findRoom reports whether every step can go ahead. If not, it has unlocked the
// entries, and either has rebuilt a shard or returns an error.
func (b *batch) findRoom() (ready bool, err error) {
	for i := range b.steps {
		s := &b.steps[i]
		for s.want = s.roomNeeded(); s.want != (room{}); s.want = s.roomNeeded() {
			want := b.wantedBeside(i)
			if s.block.free.holds(want) {
				break
			}
			if s.rebuilds < maxRebuilds && s.now >= s.block.pausedUntil {
				b.unlockEntries()
				s.asked, s.rebuilds = s.asked.plus(want), s.rebuilds+1
				s.shard.rebuild(s.asked, s.hash, s.now)
				for i := range b.steps {
					b.steps[i].attempt = attempt{}
				}
				return false, nil
			}
			if !s.wantLess() {
				b.unlockEntries()
				s.table.refused.Add(1)
				return false, &store.LimitError{Name: s.table.name, Err: store.ErrFull, Wait: store.Micros(s.shard.waitForRoom(want, s.now))}
			}
		}
	}
	return true, nil
}

// wantedBeside sums the room wanted in step i's shard by the steps up to i.
func (b *batch) wantedBeside(i int) (want room) {
	for j := range b.steps[:i+1] {
		if s := &b.steps[j]; s.shard == b.steps[i].shard {
			want = want.plus(s.want)
		}
	}
	return want
}

func (b *batch) unlockEntries() {
	for i := range b.steps {
		b.steps[i].place.unlock()
	}
}
