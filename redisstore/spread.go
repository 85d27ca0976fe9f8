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

// spread is a decision whose keys no one script can reach: they are in several of a
// cluster's slots, or in one that is being moved.
//
// It goes in stages: the limits' gates, the swaps, then the effects that have no gate.
// A stage takes effect only if all before it passed, and a refusal gives back what
// the gates took. Others may meanwhile be refused for usage that is about to be given
// back, but nobody is admitted on the strength of it.
type spread struct {
	store *Store
	ops   []store.Op
	keys  []key

	mu      sync.Mutex
	outcome store.Outcome
	err     error
	undos   []undo
}

// undo gives back what the op at a place took.
type undo struct {
	place int
	op    store.Op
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

// runSpread works on a copy, so that it can go on to give back after its caller has left.
func (s *Store) runSpread(ctx context.Context, ops []store.Op, keys []key) (store.Outcome, error) {
	d := &spread{store: s, ops: slices.Clone(ops), keys: slices.Clone(keys), outcome: store.Outcome{Admitted: true}}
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

func (d *spread) run() {
	for current := 0; current < stages && d.err == nil; current++ {
		var places []int
		for i := range d.ops {
			if stage(d.ops[i].Verb) == current {
				places = append(places, i)
			}
		}
		d.ask(d.ops, places, !d.outcome.Admitted, d.note)
	}
	if !d.outcome.Admitted || d.err != nil {
		d.giveBack()
	}
}

// ask decides the ops at some places, every slot's at once, and reports each part under d.mu.
func (d *spread) ask(ops []store.Op, places []int, refused bool, report func([]int, store.Outcome, error)) {
	var (
		parts sync.WaitGroup
		part  func(places []int, alone bool)
	)
	part = func(places []int, alone bool) {
		b := batch{refused: refused, alone: alone}
		for _, i := range places {
			b.ops, b.keys = append(b.ops, ops[i]), append(b.keys, d.keys[i])
		}
		lanes := *d.store.lanes.Load()
		outcome, err := d.store.decide(context.Background(), lanes[b.keys[0].tag%len(lanes)], b)
		if errors.Is(err, errResharding) {
			if err = errDown; !alone { // a single key is always on one node or the other
				for _, i := range places {
					parts.Go(func() { part([]int{i}, true) })
				}
				return
			}
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		for j, i := range places {
			ops[i] = b.ops[j]
		}
		report(places, outcome, err)
	}
	byTag := map[int][]int{}
	for _, i := range places {
		byTag[d.keys[i].tag] = append(byTag[d.keys[i].tag], i)
	}
	for _, together := range byTag {
		parts.Go(func() { part(together, false) })
	}
	parts.Wait()
}

// note adds a part's outcome to the decision's.
func (d *spread) note(places []int, part store.Outcome, err error) {
	d.err = cmp.Or(d.err, err)
	d.outcome = store.Outcome{
		Admitted: d.outcome.Admitted && part.Admitted,
		Degraded: d.outcome.Degraded || part.Degraded,
		Now:      max(d.outcome.Now, part.Now),
	}
	if !part.Admitted {
		return
	}
	for _, i := range places {
		switch op := d.ops[i]; {
		case op.Verb == store.Take && op.Receipt.Cost > 0:
			op.Verb = store.Refund
			d.undos = append(d.undos, undo{i, op})
		case op.Verb == store.Swap:
			// The memory store does not say when the old record would have ended.
			op.Old, op.Value, op.TTL = op.Value, op.Old, cmp.Or(store.Micros(max(op.Receipt.At-part.Now, 0)), op.TTL)
			d.undos = append(d.undos, undo{i, op})
		}
	}
}

// giveBack undoes the gates that passed. What cannot be given back stays spent.
func (d *spread) giveBack() {
	ops := make([]store.Op, len(d.ops))
	var refunds, swaps []int
	for _, u := range d.undos {
		if ops[u.place] = u.op; u.op.Verb == store.Swap {
			swaps = append(swaps, u.place)
		} else {
			refunds = append(refunds, u.place)
		}
		d.ops[u.place].Receipt = algo.Receipt{}
	}
	report := func(places []int, _ store.Outcome, err error) {
		for _, i := range places {
			if op := &d.ops[i]; err == nil {
				op.Remaining, op.Wait, op.ResetAfter = ops[i].Remaining, ops[i].Wait, ops[i].ResetAfter
			}
		}
	}
	// A swap is a gate, so each goes apart: one that fails must hold back no other.
	for _, i := range swaps {
		d.ask(ops, []int{i}, false, report)
	}
	d.ask(ops, refunds, false, report)
}
