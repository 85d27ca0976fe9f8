package rules

import (
	"context"
	"net/netip"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/store"
)

// Forbidden is the error for a caller that is on the deny list, or that an operator has banned.
type Forbidden struct {
	Ban        *controls.Ban // nil for the deny list
	RetryAfter time.Duration // 0 if there is no end
}

func (f *Forbidden) Error() string {
	if f.Ban == nil {
		return "the address is on the deny list"
	}
	return "there is a ban on " + f.Ban.Target
}

// CheckCaller returns a *Forbidden if a caller may send no request at all. Either of its parts may be missing.
func (e *Engine) CheckCaller(addr netip.Addr, user string) error {
	if addr.IsValid() && e.settings.Deny.Contains(addr) {
		return &Forbidden{}
	}
	ban := e.options.Controls.Ban(addr, user)
	switch {
	case ban == nil:
		return nil
	case ban.Until.IsZero():
		return &Forbidden{Ban: ban}
	}
	return &Forbidden{Ban: ban, RetryAfter: max(ban.Until.Sub(e.now()), time.Millisecond)}
}

// bannedRecord is the value of a key's record while ban_for holds it, and the version of that format.
const bannedRecord = "1"

// banStep reads the key's ban. As a gate, it refuses the batch if there is one.
func (c *Check) banStep(gate bool) store.Op {
	if gate {
		return store.Op{Limit: c.Limit.bans, Key: c.Key, Verb: store.Swap} // from no record to none
	}
	return store.Op{Limit: c.Limit.bans, Key: c.Key, Verb: store.Get}
}

// startBan bans a key that its rate has just refused, unless another request was first. The ban
// lasts until the rate has room too, so that no second ban can lengthen the wait that was stated.
func (b *Batch) startBan(ctx context.Context, c *Check) {
	l := c.Limit
	ctx = context.WithoutCancel(ctx)
	if c.reserves && c.settled != nil && !b.settledCostsRefuse(ctx, c) {
		return
	}
	ops := []store.Op{{Limit: l.bans, Key: c.Key, Verb: store.Swap, Value: bannedRecord, TTL: min(max(l.BanFor, c.Wait), algo.MaxWindow)}}
	if _, err := store.Apply(ctx, ops); err != nil {
		l.monitor.Warn("a key could not be banned", "limit", l.Name, "error", err)
		return
	}
	b.fail(c, BannedByLimit, ops[0].ResetAfter)
}

// settledCostsRefuse reports whether the key is over its rate without the reservations of requests
// in progress. A page that loads 30 images at once has not earned the ban for 20 missing ones.
func (b *Batch) settledCostsRefuse(ctx context.Context, c *Check) bool {
	ops := []store.Op{{Limit: c.settled, Key: c.Key, Verb: store.Peek, Cost: 1}}
	_, err := store.Apply(ctx, ops)
	return err == nil && !ops[0].Allowed
}

// refundShadow gives back what a shadow limit spent on a request that its ban would have refused.
func (b *Batch) refundShadow(ctx context.Context, c *Check) {
	if op := b.RateOf(c); op.Verb == store.Try && op.Receipt.Cost > 0 {
		_ = refund(ctx, op) // at worst, the shadow count is too high
	}
}
