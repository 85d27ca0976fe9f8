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

var errDown = fmt.Errorf("%w: Redis is out", store.ErrUnavailable)

// decide has Redis decide a batch whose keys share a batcher, or else the outage policy.
func (s *Store) decide(ctx context.Context, l *batcher, b batch) (store.Outcome, error) {
	outcome, err := l.run(ctx, b)
	if err == nil {
		s.remember(ctx, b.ops, outcome.Admitted)
	}
	if !errors.Is(err, errOut) {
		return outcome, err
	}
	if s.running.Err() != nil {
		return store.Outcome{}, errClosed
	}
	s.degraded.Add(1)
	if s.outage == Deny || !b.refused && slices.ContainsFunc(b.ops, mustLast) {
		return store.Outcome{Degraded: true}, errDown
	}
	outcome, err = s.decideHere(ctx, b)
	outcome.Degraded = true
	return outcome, err
}

// remember copies to the memory store the durable records that Redis has shown, so that
// an outage does not undo a revocation that this process knew of.
func (s *Store) remember(ctx context.Context, ops []store.Op, admitted bool) {
	for i := range ops {
		op := &ops[i]
		if !op.Limit.Durable || op.Limit.Rule.Kind != algo.Record {
			continue
		}
		value, ttl := op.Found, op.ResetAfter
		if admitted && op.Verb != store.Get {
			value = op.Value
		} else if value == "" {
			continue // this answer may be older than a write that is already copied
		}
		copied := store.Op{Limit: op.Limit.Handle.(*handle).local, Key: op.Key, Verb: store.Put, Value: value, TTL: ttl}
		_, _ = store.Apply(context.WithoutCancel(ctx), []store.Op{copied}) // a full table does without the copy
	}
}

// mustLast reports whether an op makes a change that may not be kept by one process alone.
func mustLast(op store.Op) bool {
	return op.Limit.Durable && !op.Verb.Reads() && op.Verb != store.Need
}

// lifts reports whether an outage suspends a limit.
func (s *Store) lifts(limit *store.Limit) bool {
	return s.outage == Allow && !limit.NeverLift && limit.Rule.Kind != algo.Record
}

// decideHere runs a batch on the memory store, less the limits that are lifted.
func (s *Store) decideHere(ctx context.Context, b batch) (outcome store.Outcome, err error) {
	kept := make([]store.Op, 0, len(b.ops)+1)
	for _, op := range b.ops {
		if !s.lifts(op.Limit) {
			op.Limit = op.Limit.Handle.(*handle).local
			kept = append(kept, op)
		}
	}
	if b.refused {
		kept = append(kept, s.veto)
	}
	if len(kept) == 0 {
		outcome = store.Outcome{Admitted: true, Now: s.localNow().UnixMicro()}
	} else if outcome, err = s.local.Run(ctx, kept); err != nil {
		return store.Outcome{}, err
	}
	for i := range b.ops {
		op := &b.ops[i]
		if s.lifts(op.Limit) {
			op.Settle(true, algo.State{Until: outcome.Now}, outcome.Now)
			op.Receipt = algo.Receipt{}
		} else {
			op.Result, op.Receipt, kept = kept[0].Result, kept[0].Receipt, kept[1:]
		}
	}
	return outcome, nil
}

func (s *Store) localNow() time.Time {
	if s.clock != nil {
		return s.clock.Now()
	}
	return time.Now()
}
