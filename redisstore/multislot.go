package redisstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// multiSlot is a decision whose keys no one script can reach: they are in several of a
// cluster's slots, or in one that is being moved.
//
// It goes in stages: the limits' gates, the swaps, then the effects that have no gate.
// A stage takes effect only if all before it passed, and a refusal gives back what the
// gates took. Meanwhile others may be refused for usage that is about to be given back.
type multiSlot struct {
	store *Store
	ops   []store.Op
	keys  []key
	// refunds says that it gives back charges, all of which Redis holds.
	refunds bool

	outcome store.Outcome
	err     error
}

// part is the ops at some places of a multiSlot, decided as one batch.
type part struct {
	batch
	places  []int
	outcome store.Outcome
	err     error
}

const stages = 3

func stage(verb store.Verb) int {
	switch {
	case verb == store.Swap:
		return 1
	case verb.Gates() || verb.Reads():
		return 0
	}
	return 2
}

// runMultiSlot works on a copy, so that it can go on to give back after its caller has left.
func (s *Store) runMultiSlot(ctx context.Context, ops []store.Op, keys []key, refunds bool) (store.Outcome, error) {
	d := &multiSlot{store: s, refunds: refunds, ops: slices.Clone(ops), keys: slices.Clone(keys), outcome: store.Outcome{Admitted: true}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		d.run()
	}()
	select {
	case <-ctx.Done():
		return store.Outcome{}, ctx.Err()
	case <-done:
	}
	if d.err != nil {
		return store.Outcome{Degraded: d.outcome.Degraded}, d.err
	}
	copy(ops, d.ops)
	return d.outcome, nil
}

func (d *multiSlot) run() {
	if d.refunds && !d.allUp() { // failing now leaves the receipt usable
		d.outcome, d.err = store.Outcome{Degraded: true}, errDown
		return
	}
	var passed []*part
	for current := 0; current < stages && d.err == nil; current++ {
		if d.refunds && current == stages-1 && d.outcome.Admitted {
			// A refund that fails may have happened in part, so its swap must stay.
			passed = slices.DeleteFunc(passed, func(p *part) bool { return p.guardsRefund })
		}
		var parts []*part
		for i, op := range d.ops {
			if stage(op.Verb) == current {
				parts = d.add(parts, i, op, !d.outcome.Admitted)
			}
		}
		for _, p := range d.decide(parts) {
			if d.note(p); p.outcome.Admitted {
				passed = append(passed, p)
			}
		}
	}
	if !d.outcome.Admitted {
		d.rollBack(passed)
	}
}

// allUp reports whether the breakers are closed for all the refunds.
func (d *multiSlot) allUp() bool {
	batchers := *d.store.batchers.Load()
	for i, k := range d.keys {
		if refundsShared(d.ops[i]) && !batchers[k.tag%len(batchers)].isUp() {
			return false
		}
	}
	return true
}

// add puts an op for a place into the part that has its slot.
func (d *multiSlot) add(parts []*part, place int, op store.Op, refused bool) []*part {
	k := d.keys[place]
	i := slices.IndexFunc(parts, func(p *part) bool { return p.keys[0].tag == k.tag })
	if i < 0 {
		i, parts = len(parts), append(parts, &part{batch: batch{refused: refused, guardsRefund: d.refunds && op.Verb == store.Swap}})
	}
	p := parts[i]
	p.places, p.ops, p.keys, p.oldEnds = append(p.places, place), append(p.ops, op), append(p.keys, k), append(p.oldEnds, 0)
	return parts
}

// decide runs parts at once. One whose slot is being moved is replaced by a part for
// each of its keys, since a single key is always on one node or the other.
func (d *multiSlot) decide(parts []*part) (decided []*part) {
	batchers := *d.store.batchers.Load()
	var others sync.WaitGroup
	for i, p := range parts {
		run := func() {
			p.outcome, p.err = d.store.decide(context.Background(), batchers[p.keys[0].tag%len(batchers)], p.batch)
		}
		if i < len(parts)-1 {
			others.Go(run)
		} else {
			run()
		}
	}
	others.Wait()

	var singles []*part
	for _, p := range parts {
		if !errors.Is(p.err, errResharding) || p.alone {
			decided = append(decided, p)
			continue
		}
		for i, place := range p.places {
			single := d.add(nil, place, p.ops[i], p.refused)[0]
			single.alone, singles = true, append(singles, single)
		}
	}
	if singles != nil {
		decided = append(decided, d.decide(singles)...)
	}
	return decided
}

// note adds a part's results to the decision's.
func (d *multiSlot) note(p *part) {
	for i, place := range p.places {
		d.ops[place] = p.ops[i]
	}
	d.err = cmp.Or(d.err, p.err)
	d.outcome = store.Outcome{
		Admitted: d.outcome.Admitted && p.outcome.Admitted,
		Degraded: d.outcome.Degraded || p.outcome.Degraded,
		Now:      max(d.outcome.Now, p.outcome.Now),
	}
}

// rollBack undoes the gates of the parts that passed. What cannot be given back stays spent.
func (d *multiSlot) rollBack(passed []*part) {
	var refunds, swaps []*part
	for _, p := range passed {
		for i, op := range p.ops {
			switch place := p.places[i]; {
			case op.Verb == store.Take && op.Receipt.Cost > 0:
				op.Verb, d.ops[place].Receipt = store.Refund, algo.Receipt{}
				refunds = d.add(refunds, place, op, false)
			case op.Verb == store.Swap:
				op.Old, op.Value = op.Value, op.Old
				if left := p.oldEnds[i] - p.outcome.Now; left > 0 { // else the outage policy decided
					op.TTL = store.Micros(left)
				}
				// A swap is a gate, so each goes apart: one that fails must hold back no other.
				swaps = append(swaps, d.add(nil, place, op, false)...)
			}
		}
	}
	for _, p := range d.decide(append(refunds, swaps...)) {
		d.store.refusals.invalidate(p.ops)
		for i, undone := range p.ops {
			if op := &d.ops[p.places[i]]; p.err == nil {
				op.Remaining, op.Wait, op.ResetAfter = undone.Remaining, undone.Wait, undone.ResetAfter
			}
		}
	}
}
