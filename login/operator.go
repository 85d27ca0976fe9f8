package login

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/weir/weir/internal/store"
)

var errOutage = fmt.Errorf("%w: nothing was changed; try again when it is back", store.ErrUnavailable)

// Revoke ends the device tokens, known networks and passes of the account with exactly
// that name, and what logins in flight would earn. Call it when the password changes.
func (g *Guard) Revoke(ctx context.Context, account string) error {
	return g.update(ctx, Request{Account: account}, func(b, read *batch) {
		h := read.history()
		h.revoked = h.stamp(read.Now)
		b.swap(accounts, read.found(accounts), h.record(), maxTTL)
	})
}

// Reset forgets an account's failures: its budgets are whole again, and every source's
// delay at it ends, under every spelling that [Guard.Fold] maps to the same name. That
// gives a guesser a fresh start too; a pass does not.
func (g *Guard) Reset(ctx context.Context, account string) error {
	return g.update(ctx, Request{Account: account}, func(b, read *batch) {
		now := read.history().stamp(read.Now)
		for _, t := range read.historyTables() {
			h := readHistory(read.found(t))
			h.reset = now
			b.swap(t, read.found(t), h.record(), maxTTL)
		}
		b.forget(deviceBudget, networkBudget, strangerBudget, strangerPace, deviceCodes, strangerCodes, failures, alerts)
	})
}

// ResetAddress forgets the failures that count against an address across all accounts.
// An IPv6 address stands for its /48. Its delay at any one account ends with [Guard.Reset].
func (g *Guard) ResetAddress(ctx context.Context, address netip.Addr) error {
	if !address.IsValid() {
		return errNoAddress
	}
	return g.update(ctx, Request{Address: address}, func(b, _ *batch) { b.forget(sourceBudget, sourceCeiling) })
}

// update reads the history, and applies what change adds to a batch. It fails unless
// every instance will see the change.
func (g *Guard) update(ctx context.Context, r Request, change func(b, read *batch)) error {
	k, _, err := g.identify(&r)
	if err != nil {
		return err
	}
	b, read := g.newBatch(k), g.newBatch(k)
	defer b.release()
	defer read.release()
	for {
		if _, err := read.sharedHistory(ctx); err != nil {
			return err
		}
		b.reset()
		b.overflow.slots = read.markedSlots()
		change(b, read)
		switch err := b.apply(ctx); {
		case err == nil && b.Degraded:
			return errOutage
		case err != nil || b.Admitted:
			return err
		}
	}
}

// sharedHistory reads an account's history for work that one instance may not do alone.
func (b *batch) sharedHistory(ctx context.Context) (history, error) {
	b.reset()
	b.read(b.historyTables()...)
	b.read(overflowMark)
	if err := b.apply(ctx); err != nil {
		return history{}, err
	}
	if b.Degraded {
		return history{}, errOutage
	}
	return b.history(), nil
}

// forget resets limits, and their slots in overflow tables.
func (b *batch) forget(tables ...table) {
	for _, t := range tables {
		b.add(store.Reset, t)
		if b.overflow.slots != 0 && b.guard.overflowLimits[t] != nil {
			b.push(store.Reset, t, true)
		}
	}
}
