package rules

import (
	"context"
	"slices"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
)

// Apply is store.Apply for steps of which some may be on limits with scope: instance, while
// the others are in a shared store. It is still all or nothing, and takes one round trip.
func Apply(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	for i := 1; i < len(ops); i++ {
		if ops[i].Limit.Store != ops[0].Limit.Store {
			return applyToBoth(ctx, ops)
		}
	}
	return store.Apply(ctx, ops)
}

// applyToBoth asks this instance's store first, since only its steps can be undone without a round trip.
func applyToBoth(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	var local, shared []store.Op
	for _, op := range ops {
		if isLocal(op.Limit) {
			op.Final = false
			local = append(local, op)
		} else {
			shared = append(shared, op)
		}
	}
	outcome, err := applyInTurn(ctx, local, shared)
	for i := range ops {
		from := &shared
		if isLocal(ops[i].Limit) {
			from = &local
		}
		verb := ops[i].Verb
		ops[i], *from = (*from)[0], (*from)[1:]
		ops[i].Verb = verb
	}
	return outcome, err
}

func applyInTurn(ctx context.Context, local, shared []store.Op) (outcome store.Outcome, err error) {
	if !slices.ContainsFunc(local, func(op store.Op) bool { return op.Verb.Asks() }) { // corrections, which cannot be undone
		if outcome, err = store.Apply(ctx, shared); err == nil && outcome.Admitted {
			_, err = store.Apply(ctx, local)
		}
		return outcome, err
	}
	here, err := store.Apply(ctx, local)
	if err != nil {
		return here, err
	}
	if !here.Admitted { // the others are still asked, since one of them may have the longer wait
		onlyRead(shared)
	}
	outcome, err = store.Apply(ctx, shared)
	if here.Admitted && (err != nil || !outcome.Admitted) {
		undo(context.WithoutCancel(ctx), local)
	}
	outcome.Admitted = outcome.Admitted && here.Admitted
	return outcome, err
}

func onlyRead(ops []store.Op) {
	for i := range ops {
		switch op := &ops[i]; op.Verb {
		case store.Swap:
			op.Verb = store.Get
		case store.Try:
			op.Verb, op.Cost = store.Peek, min(op.Cost, op.Limit.Rule.Capacity)
		case store.Take:
			op.Verb = store.Peek
		default:
		}
	}
}

// undo gives back what steps in this process have taken.
func undo(ctx context.Context, ops []store.Op) {
	for i := range ops {
		if op := &ops[i]; op.Verb.Spends() && op.Receipt.Cost > 0 {
			_ = refund(ctx, op) // memory does not fail
		}
	}
}

// refund gives a step's charge back, and leaves in the step what remains.
func refund(ctx context.Context, op *store.Op) error {
	ops := []store.Op{{Limit: op.Limit, Key: op.Key, Verb: store.Refund, Receipt: op.Receipt}}
	_, err := store.Apply(ctx, ops)
	if err == nil {
		op.Result, op.Receipt.Cost = ops[0].Result, 0
	}
	return err
}

func isLocal(l *store.Limit) bool {
	_, local := l.Store.(*memory.Store)
	return local
}
