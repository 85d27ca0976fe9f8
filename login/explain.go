package login

import (
	"context"
	"net/netip"
	"time"
)

// Explanation is where an account and a source stand.
type Explanation struct {
	// Decision is what Begin would answer now, were the guard not in shadow mode.
	Decision
	// CodeWait is how long BeginCode would then make a second-factor code wait.
	CodeWait time.Duration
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
	return g.explain(ctx, &r, func(v *view) Explanation {
		e := Explanation{Decision: v.judgePassword().Decision, Source: v.who, SourceFailures: int(v.own.count), Failures: used(v.on[failures])}
		e.Degraded, e.UnderAttack = v.Degraded, e.Failures >= g.policy.AttackAfter
		e.CodeWait = v.judgeCode().RetryAfter
		e.AskSecondFactor = g.policy.suspects(e.Decision, e.Failures)
		if v.history.revoked != 0 {
			e.Revoked = time.UnixMicro(v.history.revoked)
		}
		e.Budgets = v.balances(deviceBudget, networkBudget, strangerBudget, strangerPace, deviceCodes, strangerCodes)
		if r.Address.IsValid() {
			e.Budgets = append(e.Budgets, v.balances(sourceBudget, sourceCeiling)...)
		}
		if v.on[tokenBudget] != nil {
			e.Budgets = append(e.Budgets, v.balances(tokenBudget)...)
		}
		return e
	})
}

// ExplainAddress is Explain for an address alone: how a stranger there would fare at an
// account that has had no failures.
func (g *Guard) ExplainAddress(ctx context.Context, address netip.Addr) (Explanation, error) {
	if !address.IsValid() {
		return Explanation{}, errNoAddress
	}
	return g.explain(ctx, &Request{Address: address}, func(v *view) Explanation {
		var c choice
		c.offer(Stranger, v.addressGate().and(v.overflowGate()))
		d, _ := c.decide(false)
		d.Degraded = v.Degraded
		return Explanation{Decision: d, Source: Stranger, Budgets: v.balances(sourceBudget, sourceCeiling)}
	})
}

func (g *Guard) explain(ctx context.Context, r *Request, describe func(*view) Explanation) (Explanation, error) {
	k, held, err := g.identify(r)
	if err != nil {
		return Explanation{}, err
	}
	v := view{batch: g.newBatch(k), policy: &g.policy, request: r}
	defer v.release()
	if err := v.fetch(ctx, held.trust, everyBudget); err != nil {
		return Explanation{}, err
	}
	return describe(&v), nil
}

func (v *view) balances(budgets ...table) (balances []Balance) {
	for _, t := range budgets {
		op := v.on[t]
		balances = append(balances, Balance{layout[t].name, int(op.Remaining), int(op.Limit.Rule.Capacity), op.Wait, op.ResetAfter})
	}
	return balances
}
