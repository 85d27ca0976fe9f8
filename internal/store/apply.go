package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/algo"
)

// Apply runs a batch atomically, in one round trip, and fills in each step's Result.
// An empty batch is admitted.
//
// Steps with the same limit name, key and verb count as one step with the sum of
// their costs; the first gets the receipt. Any other repeat of a key is an error.
//
// ErrCost and ErrFull come in a *LimitError and mean that nothing changed. A Try
// causes neither. After a context's error, the batch may or may not have run.
func Apply(ctx context.Context, ops []Op) (Outcome, error) {
	if len(ops) == 0 {
		return Outcome{Admitted: true}, nil
	}
	if len(ops) > MaxOps {
		return Outcome{}, fmt.Errorf("%d checks in one decision: the most is %d", len(ops), MaxOps)
	}
	repeats := false
	for i := range ops {
		if err := ops[i].validate(); err != nil {
			return Outcome{}, &LimitError{Name: ops[i].Limit.Name, Err: err}
		}
		repeats = repeats || twinOf(&ops[i], ops[:i]) != nil
	}
	if repeats {
		return applyFolded(ctx, ops)
	}
	return ops[0].Limit.Store.Run(ctx, ops)
}

func (op *Op) validate() error {
	rule := &op.Limit.Rule
	switch {
	case (op.Verb >= Get) != (rule.Kind == algo.Record):
		return errors.New("records and limits have different verbs")
	case op.Cost < 0 || op.Cost > algo.MaxCount:
		return fmt.Errorf("%w: %d is not from 0 to %d", ErrCost, op.Cost, algo.MaxCount)
	case op.Cost > rule.Capacity && op.Verb.Asks() && op.Verb != Try:
		return fmt.Errorf("%w: %d is more than the %d allowed at once", ErrCost, op.Cost, rule.Capacity)
	case op.Verb == Renew && rule.Kind != algo.Sliding:
		return errors.New("only a sliding limit's charges can be renewed")
	case op.Verb.UsesReceipt() && !plausible(op.Receipt):
		return errors.New("the receipt is damaged")
	case len(op.Value) > MaxValueLen:
		return fmt.Errorf("a record of %d bytes: the most is %d", len(op.Value), MaxValueLen)
	case op.Value != "" && (op.TTL < time.Microsecond || op.TTL > algo.MaxWindow):
		return fmt.Errorf("a record's TTL of %s: use from a microsecond to ten years", op.TTL)
	}
	return nil
}

func plausible(r algo.Receipt) bool {
	return min(r.Cost, r.At, r.Slack, r.Made) >= 0 && max(r.Cost, r.Slack) <= algo.MaxCount && max(r.At, r.Made) <= algo.MaxTime
}

func twinOf(op *Op, among []Op) *Op {
	for i := range among {
		if other := &among[i]; other.Limit.Name == op.Limit.Name && other.Key == op.Key &&
			other.Limit.Store == op.Limit.Store && other.Limit.Rule.Kind == op.Limit.Rule.Kind {
			return other
		}
	}
	return nil
}

// applyFolded runs a batch that names some key twice.
func applyFolded(ctx context.Context, ops []Op) (Outcome, error) {
	folded := make([]Op, 0, len(ops))
	for _, op := range ops {
		switch first := twinOf(&op, folded); {
		case first == nil:
			folded = append(folded, op)
		case op.Verb == Refund && op.Receipt.Cost == 0: // the repeat in an earlier batch
		case op.Verb != first.Verb || op.Verb.UsesReceipt() || op.Verb > Get || op.Limit.Rule != first.Limit.Rule:
			return Outcome{}, &LimitError{Name: op.Limit.Name, Err: errors.New("one decision uses a key in two ways")}
		default:
			first.Cost += op.Cost
		}
	}
	outcome, err := Apply(ctx, folded)
	for i := range ops {
		first := twinOf(&ops[i], folded)
		ops[i].Result, ops[i].Receipt = first.Result, first.Receipt
		first.Receipt = algo.Receipt{}
	}
	return outcome, err
}
