package redisstore

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// fallback is the memory store that counts while Redis is out.
type fallback struct {
	store.Store
	// origin marks the receipts of its charges. It is kept among the counts, and so lasts as long.
	origin uint32
	own    *store.Limit // the table that holds origin
}

func newFallback(ctx context.Context, memoryStore store.Store) (f fallback, err error) {
	f = fallback{Store: memoryStore, origin: 1 + rand.Uint32N(math.MaxUint32)}
	if f.own, err = f.Bind(store.Spec{Name: "redisstore/fallback", Rule: algo.RecordRule, MaxBytes: store.MinMaxBytes}); err != nil {
		return f, err
	}
	claim := []store.Op{{Limit: f.own, Key: "origin", Verb: store.Swap, Value: string(wire.AppendUint32(nil, f.origin)), TTL: algo.MaxWindow}}
	if _, err = store.Apply(ctx, claim); len(claim[0].Found) == len(claim[0].Value) {
		f.origin = wire.Uint32([]byte(claim[0].Found))
	}
	return f, err
}

// failingGate refuses the batch that it is added to.
func (f *fallback) failingGate() store.Op {
	return store.Op{Limit: f.own, Key: "gate", Verb: store.Swap, Old: "never written"}
}

// localLimit returns the fallback's twin of a limit, with the same numbers.
func localLimit(limit *store.Limit) (*store.Limit, error) {
	return limit.Handle.(*handle).local.WithRule(limit.Rule)
}

// mirror applies to the fallback what the next outage must not undo, from a batch that Redis
// has decided: resets and durable records.
func (f *fallback) mirror(ctx context.Context, ops []store.Op, admitted bool) {
	for i := range ops {
		switch op := &ops[i]; {
		case op.Limit.Durable && op.Limit.Rule.Kind == algo.Record:
			f.copyRecord(ctx, op, admitted)
		case admitted && op.Verb == store.Reset:
			f.apply(ctx, *op)
		}
	}
}

// release gives back the fallback's charges that the ops of an admitted batch had receipts for.
// A lease that was renewed is now in Redis, and was still held if it was held here.
func (f *fallback) release(ctx context.Context, ops []store.Op, receipts []algo.Receipt) {
	for i, receipt := range receipts {
		if op := &ops[i]; receipt.Origin == f.origin {
			op.Allowed = f.apply(ctx, store.Op{Limit: op.Limit, Key: op.Key, Verb: op.Verb, Receipt: receipt}).Allowed || op.Verb == store.Refund
		}
	}
}

func (f *fallback) copyRecord(ctx context.Context, op *store.Op, admitted bool) {
	copied := store.Op{Limit: op.Limit, Key: op.Key, Verb: store.Get}
	value, ttl := op.Found, op.ResetAfter
	if admitted && op.Verb != store.Get {
		value = op.Value
	} else if value == "" {
		return // this answer may be older than a write that is already copied
	}
	// A record that is read again and again must not be saved to disk each time.
	if held := f.apply(ctx, copied); held.Found != value || (held.ResetAfter-ttl).Abs() > time.Second {
		copied.Verb, copied.Value, copied.TTL = store.Put, value, ttl
		f.apply(ctx, copied)
	}
}

// apply runs an op on its limit's twin. One that fails, as in a full table, has no result.
func (f *fallback) apply(ctx context.Context, op store.Op) store.Result {
	var err error
	if op.Limit, err = localLimit(op.Limit); err != nil {
		return store.Result{}
	}
	ops := []store.Op{op}
	if _, err = store.Apply(context.WithoutCancel(ctx), ops); err != nil {
		return store.Result{}
	}
	return ops[0].Result
}
