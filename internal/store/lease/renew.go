package lease

import (
	"context"
	"slices"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// batchSize keeps one renewal short, since a release of any of its leases waits for it.
const batchSize = 64

// group is leases that one step renews: those in one entry of a key's log.
type group []*Lease

func (k *Keeper) renew() {
	for _, groups := range plan(k.due()) {
		for batch := range slices.Chunk(groups, batchSize) {
			if err := renewBatch(batch); err != nil && k.OnError != nil {
				k.OnError(err)
			}
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.scheduled = false
	k.schedule()
}

// due leaves out the leases taken since the last round, so a short request is never renewed.
func (k *Keeper) due() (leases []*Lease) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, held := range k.leases {
		for l := range held {
			if l.old {
				leases = append(leases, l)
			}
			l.old = true
		}
	}
	return leases
}

// MoveLeases implements store.Holder. It locks one lease at a time, so it cannot deadlock with a round of renewals.
func (k *Keeper) MoveLeases(limit *store.Limit, key string) {
	var shared []*Lease
	k.mu.Lock()
	for l := range k.leases[log{limit.Store, limit.Name, key}] {
		if !l.local.Load() {
			shared = append(shared, l)
		}
	}
	k.mu.Unlock()
	for _, l := range shared {
		if renewBatch([]group{{l}}) != nil {
			return // the next round reports it
		}
	}
}

// round names the groups that may share a batch, which takes one store, and each key once.
type round struct {
	store  store.Store
	number int
}

func plan(leases []*Lease) map[round][]group {
	type entry struct {
		log
		receipt algo.Receipt // without a cost, and with its cell for a time
	}
	entries := map[entry]group{}
	for _, l := range leases {
		l.mu.Lock()
		e := entry{l.log(), l.receipt}
		l.mu.Unlock()
		e.receipt.Cost, e.receipt.At = 0, e.receipt.At/l.limit.Rule.Cell
		entries[e] = append(entries[e], l)
	}
	rounds, seen := map[round][]group{}, map[log]int{}
	for e, g := range entries {
		r := round{e.store, seen[e.log]}
		rounds[r] = append(rounds[r], g)
		seen[e.log]++
	}
	return rounds
}

func renewBatch(groups []group) error {
	var ops []store.Op
	var renewed []group
	for _, g := range groups {
		op := store.Op{Limit: g[0].limit, Key: g[0].key, Verb: store.Renew}
		for _, l := range g {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.receipt.Cost > 0 {
				op.Receipt, op.Cost = l.receipt, op.Cost+l.receipt.Cost
			}
		}
		if op.Receipt.Cost = op.Cost; op.Cost > 0 {
			ops, renewed = append(ops, op), append(renewed, g)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), interval)
	defer cancel()
	if _, err := store.Apply(ctx, ops); err != nil {
		return err
	}
	for i, g := range renewed {
		for _, l := range g {
			if cost := l.receipt.Cost; cost > 0 && ops[i].Receipt.Cost > 0 {
				l.receipt = ops[i].Receipt
				l.receipt.Cost = cost
				l.local.Store(l.receipt.Origin != 0)
			}
		}
	}
	return nil
}
