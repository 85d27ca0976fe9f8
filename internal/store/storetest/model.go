package storetest

import (
	"math/big"
	"slices"
	"sort"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// model is one key, kept the slow and obvious way: every charge in a list, and a
// bucket's debt as an exact fraction. It shares no arithmetic with package algo, and
// finds each wait by searching for the first moment at which the answer changes.
type model struct {
	rule    algo.Rule
	charges []*charge
	debt    big.Rat // a bucket's, in tokens, at the time since
	since   int64
}

type charge struct {
	cost     int64
	at       int64
	joinedAt int64    // sliding: the time of the latest hit in its cell
	endsAt   int64    // fixed: the end of its window
	madeFor  int64    // fixed: endsAt when it was made, after which it cannot be refunded
	fullAt   *big.Rat // bucket: when it will have refilled
}

func whole(n int64) *big.Rat { return big.NewRat(n, 1) }

func floor(x *big.Rat) int64 { return new(big.Int).Div(x.Num(), x.Denom()).Int64() }

func least(a, b *big.Rat) *big.Rat {
	if a.Cmp(b) < 0 {
		return a
	}
	return b
}

// refill is the tokens that a bucket gains in a length of time.
func (m *model) refill(length *big.Rat) *big.Rat {
	return new(big.Rat).Mul(length, big.NewRat(m.rule.Limit, m.rule.Window))
}

func (m *model) counts(c *charge, now int64) bool {
	if m.rule.Kind == algo.Fixed {
		return now < c.endsAt
	}
	return now < c.joinedAt+m.rule.Window
}

func (m *model) used(now int64) *big.Rat {
	if m.rule.Kind == algo.Bucket {
		return new(big.Rat).Sub(&m.debt, least(&m.debt, m.refill(whole(now-m.since))))
	}
	var total int64
	for _, c := range m.charges {
		if m.counts(c, now) {
			total += c.cost
		}
	}
	return whole(total)
}

func (m *model) spare(now int64) int64 {
	return floor(new(big.Rat).Sub(whole(m.rule.Capacity), m.used(now)))
}

func (m *model) windowEnd(now int64) int64 {
	if m.rule.Monthly {
		today := time.UnixMicro(now).UTC().Truncate(24 * time.Hour)
		return today.AddDate(0, 0, 1-today.Day()).AddDate(0, 1, 0).UnixMicro()
	}
	return (now/m.rule.Window + 1) * m.rule.Window
}

// advance forgets what has passed under the old rule, then takes on the new one.
func (m *model) advance(rule algo.Rule, now int64) {
	forget := func() {
		if m.rule.Kind != algo.Bucket {
			m.charges = slices.DeleteFunc(m.charges, func(c *charge) bool { return !m.counts(c, now) })
		} else if m.debt.Sign() == 0 {
			m.charges = nil
		}
	}
	if m.rule.Kind == algo.Bucket {
		m.debt.Set(m.used(now))
	}
	m.since = now
	forget()
	m.rule = rule
	switch rule.Kind {
	case algo.Fixed:
		for _, c := range m.charges {
			c.endsAt = m.windowEnd(now)
		}
	case algo.Bucket: // a debt is rounded up to the finest step that the new rate makes
		step := big.NewRat(rule.Limit, rule.Window).Denom().Int64()
		steps := new(big.Rat).Mul(&m.debt, whole(-step))
		m.debt.SetFrac(new(big.Int).Div(steps.Num(), steps.Denom()), big.NewInt(-step))
	default:
		forget()
	}
}

func (m *model) clone() *model {
	twin := &model{rule: m.rule, since: m.since}
	twin.debt.Set(&m.debt)
	for _, c := range m.charges {
		copied := *c
		twin.charges = append(twin.charges, &copied)
	}
	return twin
}

func (m *model) spend(cost, now int64) *charge {
	c := &charge{cost: cost, at: now, joinedAt: now}
	switch m.rule.Kind {
	case algo.Fixed:
		c.endsAt = m.windowEnd(now)
		c.madeFor = c.endsAt
	case algo.Bucket:
		m.debt.Add(&m.debt, whole(cost))
		c.fullAt = new(big.Rat).Quo(&m.debt, m.refill(whole(1)))
		c.fullAt.Add(c.fullAt, whole(now))
	default:
		if n := len(m.charges); n > 0 && m.rule.Limit > 1000 {
			cell, newest := (m.rule.Window+999)/1000, m.charges[n-1].joinedAt
			for _, earlier := range m.charges {
				if earlier.joinedAt == newest && newest/cell == now/cell {
					earlier.joinedAt = now
				}
			}
		}
	}
	m.charges = append(m.charges, c)
	return c
}

func (m *model) refund(c *charge, now int64) (held bool) {
	i := slices.Index(m.charges, c)
	switch {
	case i < 0, m.rule.Kind == algo.Sliding && c.at+m.rule.Window <= now, m.rule.Kind == algo.Fixed && c.madeFor <= now:
		return false
	case m.rule.Kind == algo.Bucket:
		if left := m.refill(new(big.Rat).Sub(c.fullAt, whole(now))); left.Sign() > 0 {
			m.debt.Sub(&m.debt, least(least(left, whole(c.cost)), &m.debt))
		}
	}
	m.charges = slices.Delete(m.charges, i, i+1)
	return true
}

func (m *model) credit(cost int64) {
	if m.rule.Kind == algo.Bucket {
		m.debt.Sub(&m.debt, least(whole(cost), &m.debt))
		return
	}
	for _, c := range slices.Backward(m.charges) {
		taken := min(cost, c.cost)
		c.cost, cost = c.cost-taken, cost-taken
	}
	m.charges = slices.DeleteFunc(m.charges, func(c *charge) bool { return c.cost == 0 })
}

func (m *model) reset() { m.charges, m.debt = nil, big.Rat{} }

// until returns how long it is until cost fits, or 0 if it never will.
func (m *model) until(cost, now int64) time.Duration {
	if cost > m.rule.Capacity {
		return 0
	}
	fits := func(wait int) bool { return m.spare(now+int64(wait)) >= cost }
	horizon := 1
	for !fits(horizon) {
		horizon *= 64
	}
	return store.Micros(int64(sort.Search(horizon, fits)))
}

func (m *model) result(op *store.Op, allowed bool, now int64) store.Result {
	result := store.Result{Allowed: allowed, Remaining: max(m.spare(now), 0), ResetAfter: m.until(m.rule.Capacity, now)}
	if !allowed && op.Verb < store.Charge {
		result.Wait = m.until(op.Cost, now)
	} else {
		result.Wait = m.until(result.Remaining+1, now)
	}
	return result
}
