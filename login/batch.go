package login

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// batch is one round trip to the store, with at most one step on each table.
type batch struct {
	guard    *Guard
	keys     keys
	ops      []store.Op
	on       [tableCount]*store.Op
	overflow overflow
	store.Outcome
}

var batches = sync.Pool{New: func() any { return &batch{ops: make([]store.Op, 0, int(tableCount)+len(overflowing))} }}

func (g *Guard) newBatch(k keys) *batch {
	b := batches.Get().(*batch)
	b.guard, b.keys, b.overflow = g, k, overflow{}
	return b
}

func (b *batch) reset() {
	clear(b.ops)
	b.ops, b.on = b.ops[:0], [tableCount]*store.Op{}
}

func (b *batch) release() {
	b.reset()
	b.guard = nil
	batches.Put(b)
}

// add appends the step on a table, or on its overflow table if the attempt is counted there.
func (b *batch) add(verb store.Verb, t table) *store.Op {
	b.on[t] = b.push(verb, t, b.overflow.tables.has(t))
	return b.on[t]
}

// push appends a step with a cost of one.
func (b *batch) push(verb store.Verb, t table, inOverflow bool) *store.Op {
	b.ops = b.ops[:len(b.ops)+1]
	op := &b.ops[len(b.ops)-1]
	op.Limit, op.Key, op.Verb, op.Cost = b.guard.limits[t], b.keys.part(layout[t].key), verb, 1
	if inOverflow {
		op.Limit, op.Key = b.guard.overflowLimits[t], b.slotKey(t, op.Key)
	}
	return op
}

func (b *batch) read(tables ...table) {
	for _, t := range tables {
		if b.guard.limits[t].Rule.Kind == algo.Record {
			b.add(store.Get, t)
		} else {
			b.add(store.Peek, t)
		}
	}
}

func (b *batch) put(t table, value string, ttl time.Duration) {
	op := b.add(store.Put, t)
	op.Value, op.TTL = value, ttl
}

// swap makes the whole batch depend on the record still being old.
func (b *batch) swap(t table, old, value string, ttl time.Duration) {
	op := b.add(store.Swap, t)
	op.Old, op.Value, op.TTL = old, value, ttl
}

func (b *batch) apply(ctx context.Context) (err error) {
	b.Outcome, err = store.Apply(ctx, b.ops)
	return err
}

// found returns a record as the batch found it; empty if it has no step on the table.
func (b *batch) found(t table) string {
	if b.on[t] == nil {
		return ""
	}
	return b.on[t].Found
}

// wait returns how long it is until a limit has room for one more.
func (b *batch) wait(t table) time.Duration { return b.on[t].RetryAfter() }

// used returns how much of a step's limit is spent.
func used(op *store.Op) int { return int(op.Limit.Rule.Capacity - op.Remaining) }

// markedSlots returns the number of slots in overflowMark, or 0.
func (b *batch) markedSlots() int64 {
	r := readRecord(b.found(overflowMark))
	return r.int()
}

var bothHistories = []table{accounts, foldedAccounts}

// historyTables returns where the account's history is: under its exact name, and under
// its folded name if that differs.
func (b *batch) historyTables() []table {
	if b.keys.part(byExact) == b.keys.part(byFolded) {
		return bothHistories[:1]
	}
	return bothHistories
}

// history has the revocation of the exact name, and the last reset under any spelling.
func (b *batch) history() history {
	h := readHistory(b.found(accounts))
	h.reset = max(h.reset, readHistory(b.found(foldedAccounts)).reset)
	return h
}
