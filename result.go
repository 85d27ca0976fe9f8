package weir

import (
	"context"
	"time"

	"github.com/weir/weir/internal/store"
)

// Result is what one check found; see [Check.Report].
type Result struct {
	Limiter *Limiter
	Key     string
	Cost    int
	// Policy is the numbers that applied.
	Policy Policy
	Shadow bool
	// Allowed says whether the cost fitted this check. Another check may still have refused the request.
	Allowed bool
	// Remaining is the cost that still fits.
	Remaining int
	// MoreAfter is the time until a refused cost would fit, or otherwise until Remaining grows.
	MoreAfter time.Duration
	// ResetAfter is the time until the key has its whole allowance again.
	ResetAfter time.Duration
	// At is the time of the decision, by the store's clock.
	At time.Time
}

func (c *Check) describe(to *Result, found *store.Result, outcome store.Outcome) {
	to.Limiter, to.Key, to.Cost, to.Policy, to.Shadow = c.limiter, c.key, c.cost, c.limiter.policy, c.shadow
	if !c.policy.isZero() {
		to.Policy = c.policy
	}
	to.Allowed, to.Remaining, to.MoreAfter, to.ResetAfter = found.Allowed, int(found.Remaining), found.Wait, found.ResetAfter
	to.At = time.UnixMicro(outcome.Now)
}

// Event tells an observer of one check; see [WithObserver].
type Event struct {
	Result
	// Admitted says whether the request went ahead, which takes every check of its decision.
	Admitted bool
	// Degraded means that the shared store was out, and its outage policy decided.
	Degraded bool
	// Err is why nothing was decided, or why a wait ended. The Result then only names the check.
	Err error
}

func (b *batch) observe(ctx context.Context, checks []Check, err error) {
	for i := range checks {
		c := &checks[i]
		if c.limiter == nil || c.limiter.observer == nil {
			continue
		}
		event := Event{Err: err}
		if err == nil {
			c.describe(&event.Result, &b.ops[i].Result, b.outcome)
			event.Admitted, event.Degraded = b.outcome.Admitted, b.outcome.Degraded
		} else {
			c.describe(&event.Result, &store.Result{}, store.Outcome{})
			event.At = time.Time{}
		}
		c.limiter.observer(ctx, event)
	}
}
