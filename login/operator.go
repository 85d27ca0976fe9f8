package login

import (
	"context"
	"time"

	"github.com/weir/weir/internal/store"
)

// Revoke ends the device tokens, known networks and passes of the account with exactly
// that name, and what logins in flight would earn. Call it when the password changes.
func (g *Guard) Revoke(ctx context.Context, account string) error {
	return g.updateHistory(ctx, account, func(b *batch, h *history) { h.revoked = h.stamp(b.Now) })
}

// Reset forgets an account's failures: its budgets are whole again, and every source's
// delay at it ends. That gives a guesser a fresh start too; a pass does not.
func (g *Guard) Reset(ctx context.Context, account string) error {
	return g.updateHistory(ctx, account, func(b *batch, h *history) {
		h.reset = h.stamp(b.Now)
		for _, t := range [...]table{deviceBudget, networkBudget, strangerBudget, strangerPace, deviceCodes, strangerCodes, failures, alerts} {
			b.add(store.Reset, t)
		}
	})
}

// updateHistory changes an account's history, along with whatever change adds to the batch.
func (g *Guard) updateHistory(ctx context.Context, account string, change func(*batch, *history)) error {
	k, _, err := g.identify(&Request{Account: account})
	if err != nil {
		return err
	}
	b := g.newBatch(k)
	defer b.release()
	for {
		h, err := b.sharedHistory(ctx)
		if err != nil {
			return err
		}
		old := b.found(accounts)
		b.reset()
		change(b, &h)
		b.swap(accounts, old, h.record(), maxTTL)
		if err := b.apply(ctx); err != nil || b.Admitted {
			return err
		}
	}
}

// Explanation is where an account and a source stand.
type Explanation struct {
	// Decision is what Begin would answer now, were the guard not in shadow mode.
	Decision
	// Source is the most trusted lane that the request qualifies for, and SourceFailures
	// the failures that its delay counts.
	Source         Lane
	SourceFailures int
	// Failures is the account's count within Policy.FailureWindow.
	Failures    int
	UnderAttack bool
	// Revoked is when the account was last revoked, or zero.
	Revoked time.Time
	// Budgets has the account's, and the source's own if the request has an address.
	Budgets []Balance
}

// Balance is what is left of one budget.
type Balance struct {
	Name       string // such as "stranger-budget"
	Left, Size int
	// MoreAfter is the time until Left grows, and FullAfter until it is Size.
	MoreAfter, FullAfter time.Duration
}

// Explain says how a request would fare and why, and changes nothing. Without an
// Address, it answers for a stranger who has not been seen before.
func (g *Guard) Explain(ctx context.Context, r Request) (Explanation, error) {
	k, held, err := g.identify(&r)
	if err != nil {
		return Explanation{}, err
	}
	v := view{batch: g.newBatch(k), policy: &g.policy, request: &r}
	defer v.release()
	if err := v.load(ctx, held.trust, false); err != nil {
		return Explanation{}, err
	}
	e := Explanation{Decision: v.judgePassword().Decision, Source: v.who, SourceFailures: int(v.own.count)}
	e.Degraded = v.Degraded
	if v.history.revoked != 0 {
		e.Revoked = time.UnixMicro(v.history.revoked)
	}

	budgets := []table{deviceBudget, networkBudget, strangerBudget, strangerPace, deviceCodes, strangerCodes}
	if r.Address.IsValid() {
		budgets = append(budgets, sourceBudget, sourceCeiling)
	}
	if held.since != 0 {
		budgets = append(budgets, tokenBudget)
	}
	v.reset()
	v.read(failures)
	v.read(budgets...)
	if err := v.apply(ctx); err != nil {
		return Explanation{}, err
	}
	e.Failures = v.used(failures)
	e.UnderAttack = e.Failures >= g.policy.AttackAfter
	e.AskSecondFactor = g.policy.suspects(e.Decision, e.Failures)
	for _, t := range budgets {
		op := v.on[t]
		e.Budgets = append(e.Budgets, Balance{layout[t].name, int(op.Remaining), int(op.Limit.Rule.Capacity), op.Wait, op.ResetAfter})
	}
	return e, nil
}
