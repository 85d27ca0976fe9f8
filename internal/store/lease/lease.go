// Package lease keeps places in flight held. A place is a Take on a limit from Bind, in any batch. In
// a shared store it lapses unless it is renewed, so that the places of a killed instance come back.
package lease

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

const (
	// TTL is how long a place lasts without a renewal, give or take a sixteenth.
	TTL = 20 * time.Second
	// interval is the time between renewals, so two in a row may fail without harm.
	interval = TTL / 4
	// NameSuffix keeps a limit's places apart from its rate. It is part of the stored format.
	NameSuffix = "/in-flight"
)

// Rule returns the rule of a cap on places that must be renewed.
func Rule(places int64) (algo.Rule, error) { return algo.NewLeaseRule(places, TTL) }

// LocalRule returns the rule of a cap on places that never lapse, and so cost no renewals. It is
// for a store that ends with the process: one in memory, which no state folder saves.
func LocalRule(places int64) (algo.Rule, error) { return algo.NewLeaseRule(places, algo.MaxWindow) }

// Spec returns the spec of the named limit's places. They hold on each instance in an outage, and are never evicted.
func (k *Keeper) Spec(name string, rule algo.Rule) store.Spec {
	return store.Spec{Name: name + NameSuffix, Rule: rule, KeepAll: true, NeverLift: true, Holder: k}
}

// log names the places of one key.
type log struct {
	store     store.Store
	name, key string
}

func (l *Lease) log() log { return log{l.limit.Store, l.limit.Name, l.key} }

// Keeper renews leases, of any limits and stores, in batches. The zero Keeper is ready, and needs
// no closing: its one goroutine runs only during a renewal. It is safe for concurrent use.
type Keeper struct {
	// OnError, if it is set, is told of a renewal that failed. The next one may still save the place.
	OnError func(error)

	mu        sync.Mutex
	leases    map[log]map[*Lease]struct{}
	scheduled bool
}

// Lease is a held place.
type Lease struct {
	keeper *Keeper // nil if it needs no renewal
	limit  *store.Limit
	key    string
	old    bool // it has lived through a round of renewals; guarded by keeper.mu
	// local says that the receipt is from an outage. It can be read during a renewal.
	local atomic.Bool

	mu      sync.Mutex   // held throughout a renewal or a release
	receipt algo.Receipt // zero once released
}

// Hold keeps the place that op took until it is released. Op is a step that has run, with Final
// false. If it took nothing, Hold returns nil, which may be released too.
func (k *Keeper) Hold(op *store.Op) *Lease {
	if op.Receipt.Cost == 0 {
		return nil
	}
	l := &Lease{limit: op.Limit, key: op.Key, receipt: op.Receipt}
	if op.Limit.Rule.Window == algo.MaxWindow.Microseconds() {
		return l
	}
	l.keeper = k
	l.local.Store(op.Receipt.Origin != 0)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.leases == nil {
		k.leases = map[log]map[*Lease]struct{}{}
	}
	if held := k.leases[l.log()]; held != nil {
		held[l] = struct{}{}
	} else {
		k.leases[l.log()] = map[*Lease]struct{}{l: {}}
	}
	k.schedule()
	return l
}

func (k *Keeper) schedule() {
	if !k.scheduled && len(k.leases) > 0 {
		k.scheduled = true
		time.AfterFunc(interval, k.renew)
	}
}

// Release gives the place back, even if ctx has ended. It does nothing a second
// time. After an error the place is no longer renewed, so it lapses.
func (l *Lease) Release(ctx context.Context) error {
	if l == nil {
		return nil
	}
	if k := l.keeper; k != nil {
		k.mu.Lock()
		held := k.leases[l.log()]
		if delete(held, l); len(held) == 0 {
			delete(k.leases, l.log())
		}
		k.mu.Unlock()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.receipt.Cost == 0 {
		return nil
	}
	ops := []store.Op{{Limit: l.limit, Key: l.key, Verb: store.Refund, Receipt: l.receipt}}
	l.receipt = algo.Receipt{}
	_, err := store.Apply(context.WithoutCancel(ctx), ops)
	return err
}
