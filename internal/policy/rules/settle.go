package rules

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// Settle corrects what an admitted request reserved, now that its response is known: a
// status that a limit does not count is given back, and a cost in a header replaces the
// rule's own. Ops then hold what remains. It works once, even if the client has gone, and
// does nothing for most requests. The header may be nil.
func (t *Ticket) Settle(ctx context.Context, status int, header http.Header) error {
	if !t.settles || !t.Admitted {
		return nil
	}
	t.settles = false
	var charges, refunds corrections
	for i, l := range t.Limits {
		op := t.Ops[i]
		reserved := op.Cost
		switch cost := l.finalCost(status, header); {
		case op.Final, !op.Allowed: // the second is a shadow limit that would have refused
		case cost > reserved:
			charges.add(i, op, store.Charge, cost-reserved)
		case cost < reserved:
			// A refund is whole, so the true cost goes on first, and no gap lets others in.
			if cost > 0 {
				charges.add(i, op, store.Charge, cost)
			}
			refunds.add(i, op, store.Refund, 0)
		}
	}
	if len(charges.ops)+len(refunds.ops) == 0 {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if err := t.correct(ctx, charges); err != nil {
		return err
	}
	return t.correct(ctx, refunds)
}

// finalCost keeps the rule's cost where the header is missing or is not a number.
func (l *Limit) finalCost(status int, header http.Header) int64 {
	if l.CountStatuses != nil && !l.CountStatuses.Has(status) {
		return 0
	}
	if lines := header[l.CostHeader]; len(lines) > 0 {
		if cost, err := strconv.ParseFloat(strings.TrimSpace(lines[0]), 64); err == nil && cost >= 0 {
			return int64(min(math.Ceil(cost), algo.MaxCount))
		}
	}
	return l.Cost
}

// corrections is a batch whose steps follow up on the Ticket's steps at the same index of origins.
type corrections struct {
	ops     []store.Op
	origins []int
}

func (c *corrections) add(origin int, op store.Op, verb store.Verb, cost int64) {
	op.Verb, op.Cost = verb, cost
	c.ops, c.origins = append(c.ops, op), append(c.origins, origin)
}

func (t *Ticket) correct(ctx context.Context, c corrections) error {
	if len(c.ops) == 0 {
		return nil
	}
	outcome, err := store.Apply(ctx, c.ops)
	if err != nil {
		return err
	}
	// The steps' waits count from t.Now, and these were measured later.
	late := store.Micros(max(0, outcome.Now-t.Now))
	t.Now += late.Microseconds()
	for i := range t.Ops {
		op := &t.Ops[i]
		op.Wait, op.ResetAfter = max(0, op.Wait-late), max(0, op.ResetAfter-late)
	}
	for i, origin := range c.origins {
		t.Ops[origin].Result = c.ops[i].Result
		t.Ops[origin].Allowed = true
	}
	return nil
}
