package rules

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/lease"
)

// Batch is checks that are decided together, all or nothing. A Ticket fills one from a
// request, and the JSON API from a call.
type Batch struct {
	store.Outcome
	Checks []Check
	// Ops are the steps on the checks' rates, and Limits[i] is the limit behind Ops[i].
	Ops    []store.Op
	Limits []*Limit

	steps []store.Op // Ops, and then the steps on bans and places
}

// Check is one limit applied to one key.
type Check struct {
	Limit *Limit
	Key   string // as stored
	Allowance
	Cost int64
	// Refundable keeps the receipt of the charge.
	Refundable bool

	// Reason is why the check failed, if it did, and Wait how long it will go on failing.
	Reason Reason
	Wait   time.Duration

	rate, ban, place step
	used             int64 // of the rate, whatever a ban makes its step say
	// For a request: who shares the key fairly, the place that it holds, and whether its cost is a reservation, or was one.
	caller                   string
	held                     *lease.Lease
	reserves, settledAlready bool
}

// step is an index in Batch.steps plus 1, or 0 for none.
type step uint16

// Reset empties the batch.
func (b *Batch) Reset() {
	b.Outcome, b.Checks, b.Ops, b.Limits = store.Outcome{}, b.Checks[:0], nil, b.Limits[:0]
}

// Add appends a check with the allowance of the key and the tier, and the limit's cost.
// The caller may change it until the next Add.
func (b *Batch) Add(l *Limit, key, tier string) *Check {
	b.Checks = append(b.Checks, Check{})
	c := &b.Checks[len(b.Checks)-1] // filled in place, since it is too large to copy quickly
	c.Limit, c.Key, c.Allowance, c.Cost = l, key, l.AllowanceOf(key, tier), max(l.Cost, 1)
	return c
}

// RateOf returns a check's step on its rate, or nil if it has none.
func (b *Batch) RateOf(c *Check) *store.Op { return b.at(c.rate) }

// PlaceOf returns a check's step on its in-flight limit, or nil if it has none.
func (b *Batch) PlaceOf(c *Check) *store.Op { return b.at(c.place) }

func (b *Batch) at(s step) *store.Op {
	if s == 0 {
		return nil
	}
	return &b.steps[s-1]
}

// Take spends from every check or from none. It starts the bans that a refusal calls for, and tells the limits' meters.
func (b *Batch) Take(ctx context.Context) error { return b.conclude(ctx, b.run(ctx, take)) }

// Peek says whether Take would pass, and changes nothing.
func (b *Batch) Peek(ctx context.Context) error { return b.run(ctx, peek) }

// Charge spends from every rate, even into debt.
func (b *Batch) Charge(ctx context.Context) error { return b.run(ctx, charge) }

type mode uint8

const (
	take mode = iota
	charge
	peek
	preview // a peek at only the checks that can refuse
)

// run asks the store once, and notes each check's Reason.
func (b *Batch) run(ctx context.Context, m mode) (err error) {
	b.build(m)
	if m == take && len(b.steps) > len(b.Ops) { // a place that is taken must be known of
		ctx = context.WithoutCancel(ctx)
	}
	if b.Outcome, err = Apply(ctx, b.steps); err != nil {
		return err
	}
	for i := range b.Checks {
		c := &b.Checks[i]
		b.judge(ctx, c)
		b.Admitted = b.Admitted && (m == charge || !c.refuses())
	}
	return nil
}

func (b *Batch) build(m mode) {
	b.steps, b.Limits = b.steps[:0], b.Limits[:0]
	more := false
	for i := range b.Checks {
		c := &b.Checks[i]
		c.rate, c.ban, c.place, c.Reason, c.Wait = 0, 0, 0, Passed, 0
		more = more || c.InFlight > 0 || c.Limit.bans != nil
		advisory := c.Limit.Shadow || c.Unlimited
		if c.Rate == nil || m == preview && advisory {
			continue
		}
		op := b.newStep(&c.rate)
		op.Limit, op.Key, op.Verb, op.Cost = c.Rate, c.Key, m.verb(advisory), c.Cost
		op.Final = !c.Refundable && (!advisory || c.Limit.bans == nil)
		if advisory && m == peek { // no cost is an error here
			op.Cost = min(op.Cost, c.Rate.Rule.Capacity)
		}
		b.Limits = append(b.Limits, c.Limit)
	}
	for i := 0; more && m != charge && i < len(b.Checks); i++ {
		if c := &b.Checks[i]; m != preview || !c.Limit.Shadow {
			b.addBanAndPlace(c, b.Checks[:i], m)
		}
	}
	b.Ops = b.steps[:len(b.Limits):len(b.Limits)]
}

func (m mode) verb(advisory bool) store.Verb {
	switch {
	case m == charge:
		return store.Charge
	case m == peek:
		return store.Peek
	case m == preview:
		return store.Need
	case advisory:
		return store.Try
	}
	return store.Take
}

func (b *Batch) newStep(s *step) *store.Op {
	b.steps = append(b.steps, store.Op{})
	*s = step(len(b.steps))
	return &b.steps[len(b.steps)-1]
}

// addBanAndPlace shares the steps of an earlier check on the same key, since a call takes one place.
func (b *Batch) addBanAndPlace(c *Check, earlier []Check, m mode) {
	for i := range earlier {
		if twin := &earlier[i]; twin.Limit == c.Limit && twin.Key == c.Key {
			c.ban, c.place = twin.ban, twin.place
			return
		}
	}
	if c.Limit.bans != nil && c.Rate != nil && !c.Unlimited {
		*b.newStep(&c.ban) = c.banStep(m == take && !c.Limit.Shadow)
	}
	if c.InFlight > 0 {
		*b.newStep(&c.place) = c.placeStep(m.verb(c.Limit.Shadow))
	}
}

// inFlightWait is the Retry-After of an in-flight limit, since nobody knows when a request will end.
const inFlightWait = time.Second

func (b *Batch) judge(ctx context.Context, c *Check) {
	if op := b.RateOf(c); op != nil {
		c.used = c.Rate.Rule.Capacity - op.Remaining
		if op.Allowed = op.Allowed || c.Unlimited; !op.Allowed {
			c.Reason, c.Wait = OverRate, op.Wait
		}
	}
	if ban := b.at(c.ban); ban != nil && ban.Found != "" {
		b.refundShadow(ctx, c)
		b.fail(c, BannedByLimit, ban.ResetAfter)
	}
	if op := b.PlaceOf(c); op != nil && !op.Allowed && c.Reason == Passed {
		c.Reason, c.Wait = TooManyInFlight, inFlightWait
	}
}

// fail refuses a check for at least wait, and makes its rate's step say so, for the headers.
func (b *Batch) fail(c *Check, reason Reason, wait time.Duration) {
	c.Reason, c.Wait = reason, max(c.Wait, wait)
	if op := b.RateOf(c); op != nil {
		op.Result = store.Result{Wait: c.Wait, ResetAfter: max(op.ResetAfter, c.Wait)}
	}
}

// conclude ends a decision whose last run gave err. A limit that had room for a request that another refused counts nothing.
func (b *Batch) conclude(ctx context.Context, err error) error {
	if err != nil {
		b.Admitted = false
		cause, _ := errors.AsType[*store.LimitError](err)
		for _, l := range b.Limits {
			if cause != nil && cause.Name == l.Name && errors.Is(err, store.ErrFull) {
				l.Meter.Refused("", false)
				break
			}
		}
		return err
	}
	for i := range b.Checks {
		c := &b.Checks[i]
		if c.Reason == OverRate && c.ban != 0 {
			b.startBan(ctx, c)
		}
		if c.Reason != Passed {
			c.Limit.Meter.Refused(c.Key, c.Limit.Shadow)
		} else if b.Admitted {
			c.Limit.Meter.Admitted()
		}
	}
	return nil
}
