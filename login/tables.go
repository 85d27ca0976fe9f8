package login

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// table is one of a guard's limits or tables of records. Attempt tokens hold these
// numbers, so new tables go at the end.
type table uint8

// Whatever both trusted sources and strangers write to comes as a pair, the
// strangers' second, so that a flood of strangers fills only their own.
const (
	accounts table = iota
	networks
	verified
	passes
	deviceSources
	networkSources
	strangerSources
	attempts
	strangerAttempts
	flights
	strangerFlights
	challenges
	strangerChallenges
	tokenBudget
	deviceBudget
	networkBudget
	strangerBudget
	strangerPace
	sourceBudget
	sourceCeiling
	deviceCodes
	strangerCodes
	failures
	alerts
	tableCount
)

// layout gives each table's name in the store, and what it is keyed by.
var layout = [tableCount]struct {
	name string
	key  span
}{
	accounts:           {"accounts", byExact},
	networks:           {"networks", byExactNetwork},
	verified:           {"verified", byExactNetworkPassword},
	passes:             {"passes", byID},
	deviceSources:      {"device-sources", byDevice},
	networkSources:     {"network-sources", byExactNetwork},
	strangerSources:    {"stranger-sources", byFoldedSource},
	attempts:           {"attempts", byID},
	strangerAttempts:   {"stranger-attempts", byID},
	flights:            {"flights", byPassword},
	strangerFlights:    {"stranger-flights", byPassword},
	challenges:         {"challenges", byChallenge},
	strangerChallenges: {"stranger-challenges", byChallenge},
	tokenBudget:        {"token-budget", byDevice},
	deviceBudget:       {"device-budget", byExact},
	networkBudget:      {"network-budget", byExact},
	strangerBudget:     {"stranger-budget", byFolded},
	strangerPace:       {"stranger-pace", byFolded},
	sourceBudget:       {"source-budget", bySource},
	sourceCeiling:      {"source-ceiling", bySource},
	deviceCodes:        {"device-codes", byExact},
	strangerCodes:      {"stranger-codes", byFolded},
	failures:           {"failures", byFolded},
	alerts:             {"alerts", byFolded},
}

// side picks a pair's table for a source.
func (t table) side(source Lane) table {
	if source == Stranger {
		return t + 1
	}
	return t
}

type counter interface{ rule() (algo.Rule, error) }

func (b Budget) rule() (algo.Rule, error) {
	return algo.NewRule(algo.Bucket, algo.Rate{Count: 1, Window: b.Every}, int64(b.Burst))
}

func (l Limit) rule() (algo.Rule, error) {
	return algo.NewRule(algo.Sliding, algo.Rate{Count: int64(l.Count), Window: l.Per}, 0)
}

func (g *Guard) bind(st store.Store, memoryCap int64) (err error) {
	p := &g.policy
	counters := [tableCount]counter{
		tokenBudget:    Limit{p.TokenFailures, p.DeviceLife},
		deviceBudget:   p.Devices,
		networkBudget:  p.Networks,
		strangerBudget: p.Strangers,
		strangerPace:   p.StrangerPace,
		sourceBudget:   p.Source,
		sourceCeiling:  p.SourceCeiling,
		deviceCodes:    p.Codes,
		strangerCodes:  p.Codes,
		failures:       Limit{algo.ExactLimit, p.FailureWindow},
		alerts:         Limit{1, p.AttackEvery},
	}
	bind := func(t table, c counter) (limit *store.Limit, err error) {
		spec := store.Spec{
			Name: "login/" + g.name + "/" + layout[t].name, Rule: algo.RecordRule, MaxBytes: memoryCap,
			KeepAll: true, NeverLift: true, Durable: t == accounts || t == passes,
		}
		if c != nil {
			if spec.Rule, err = c.rule(); err != nil {
				return nil, err
			}
		}
		return st.Bind(spec)
	}
	for t := range tableCount {
		if g.limits[t], err = bind(t, counters[t]); err != nil {
			return err
		}
	}
	g.unreserved, err = bind(strangerBudget, Budget{p.Strangers.Burst - p.Reserve, p.Strangers.Every})
	return err
}

// batch is one round trip to the store, with at most one step on each table.
type batch struct {
	guard *Guard
	keys  keys
	ops   []store.Op
	on    [tableCount]*store.Op
	store.Outcome
}

var batches = sync.Pool{New: func() any { return &batch{ops: make([]store.Op, 0, tableCount)} }}

func (g *Guard) newBatch(k keys) *batch {
	b := batches.Get().(*batch)
	b.guard, b.keys = g, k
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

// add appends a step with a cost of one.
func (b *batch) add(verb store.Verb, t table) *store.Op {
	b.ops = b.ops[:len(b.ops)+1]
	op := &b.ops[len(b.ops)-1]
	op.Limit, op.Key, op.Verb, op.Cost = b.guard.limits[t], b.keys.part(layout[t].key), verb, 1
	b.on[t] = op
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

// used returns how much of a limit is spent.
func (b *batch) used(t table) int {
	return int(b.on[t].Limit.Rule.Capacity - b.on[t].Remaining)
}
