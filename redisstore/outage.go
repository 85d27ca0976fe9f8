package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

var (
	errDown          = fmt.Errorf("%w: Redis is out", store.ErrUnavailable)
	errOtherInstance = fmt.Errorf("%w: another instance made the charge while Redis was out, and only that one can refund it", store.ErrUnavailable)
)

// decide has Redis decide a batch whose keys share a batcher, or else the outage policy.
func (s *Store) decide(ctx context.Context, via *batcher, b batch) (store.Outcome, error) {
	var receipts []algo.Receipt // the fallback's, by op, since a renewal replaces its own
	for i := range b.ops {
		if hasLocalReceipt(&b.ops[i]) {
			receipts = append(append(receipts, make([]algo.Receipt, i-len(receipts))...), b.ops[i].Receipt)
		}
	}
	outcome, err := via.run(ctx, b)
	if err == nil {
		s.fallback.mirror(ctx, b.ops, outcome.Admitted)
		if outcome.Admitted {
			s.fallback.release(ctx, b.ops, receipts)
		}
	}
	switch {
	case !errors.Is(err, errOut):
		return outcome, err
	case s.running.Err() != nil:
		return store.Outcome{}, errClosed
	case slices.ContainsFunc(b.ops, func(op store.Op) bool { return op.Verb != store.Get }):
		s.degraded.Add(1)
	}
	denied := s.outage == Deny && slices.ContainsFunc(b.ops, func(op store.Op) bool { return op.Verb != store.Try })
	if denied || !b.refused && (b.guardsRefund || slices.ContainsFunc(b.ops, needsRedis)) {
		return store.Outcome{Degraded: true}, errDown
	}
	return s.decideLocally(ctx, b)
}

// needsRedis reports whether an op would be reported as done, yet be undone when Redis is back.
func needsRedis(op store.Op) bool {
	return op.Verb == store.Reset || refundsShared(op) || op.Limit.Durable && !op.Verb.Reads() && op.Verb != store.Need
}

// refundsShared reports whether an op gives back a charge that Redis holds.
func refundsShared(op store.Op) bool {
	return op.Verb == store.Refund && op.Receipt.Cost > 0 && op.Receipt.Origin == 0
}

// hasLocalReceipt reports whether an op refunds or renews a charge that was made during an outage.
func hasLocalReceipt(op *store.Op) bool { return op.Verb.UsesReceipt() && op.Receipt.Origin != 0 }

// findRefunds says where the charges are that a batch gives back: in Redis, in the fallback, or both.
func (s *Store) findRefunds(ops []store.Op) (shared, local bool, err error) {
	for i := range ops {
		if op := &ops[i]; op.Verb == store.Refund {
			if hasLocalReceipt(op) && op.Receipt.Origin != s.fallback.origin {
				return false, false, errOtherInstance
			}
			shared, local = shared || refundsShared(*op), local || hasLocalReceipt(op)
		}
	}
	return shared, local, nil
}

// lifts reports whether an outage suspends a limit.
func (s *Store) lifts(limit *store.Limit) bool {
	return s.outage == Allow && !limit.NeverLift && limit.Rule.Kind != algo.Record
}

// decideLocally runs a batch on the fallback, less the limits that are lifted.
func (s *Store) decideLocally(ctx context.Context, b batch) (outcome store.Outcome, err error) {
	kept := make([]store.Op, 0, len(b.ops)+1)
	for _, op := range b.ops {
		if s.lifts(op.Limit) {
			continue
		}
		if op.Limit.Holder != nil && op.Verb.Asks() {
			op.Limit.Holder.MoveLeases(op.Limit, op.Key)
		}
		if op.Receipt.Origin != s.fallback.origin {
			op.Receipt = algo.Receipt{}
		}
		if op.Limit, err = localLimit(op.Limit); err != nil {
			return store.Outcome{Degraded: true}, err
		}
		kept = append(kept, op)
	}
	if b.refused {
		kept = append(kept, s.fallback.failingGate())
	}
	if len(kept) == 0 {
		outcome = store.Outcome{Admitted: true, Now: s.localNow().UnixMicro()}
	} else if outcome, err = s.fallback.Run(ctx, kept); err != nil {
		return store.Outcome{Degraded: true}, err
	}
	for i := range b.ops {
		op := &b.ops[i]
		if s.lifts(op.Limit) {
			op.Settle(true, algo.State{Until: outcome.Now}, outcome.Now)
			op.Receipt = algo.Receipt{}
			continue
		}
		if op.Verb == store.Renew && op.Receipt.Origin != s.fallback.origin { // the lease moves here, and only its time is known
			kept[0].Allowed = op.Receipt.At+op.Limit.Rule.Window > outcome.Now
		}
		op.Result, op.Receipt, kept = kept[0].Result, kept[0].Receipt, kept[1:]
		if op.Verb.Spends() && op.Receipt.Cost > 0 {
			op.Receipt.Origin = s.fallback.origin
		}
	}
	outcome.Degraded = true
	return outcome, nil
}

func (s *Store) localNow() time.Time {
	if s.clock != nil {
		return s.clock.Now()
	}
	return time.Now()
}
