package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for time_zone, in an image that has no zone files

	"github.com/weir/weir/internal/algo"
)

// Allowance is what a limit gives a caller. The zero Allowance is unlimited.
type Allowance struct {
	Rule     algo.Rule // zero for no rate
	InFlight int64     // 0 for no cap
}

// HasRate reports whether Rule is set.
func (a Allowance) HasRate() bool { return a.Rule.Limit > 0 }

// Vary returns the limit's allowance with the numbers that are not zero replaced. A new rate brings its own burst.
func (l *Limit) Vary(rate algo.Rate, burst, inFlight int64) (varied Allowance, err error) {
	varied = Allowance{l.Rule, cmp.Or(inFlight, l.InFlight)}
	switch {
	case inFlight > 0 && l.Needs()&NeedsEnd == 0:
		return varied, errors.New("it has no in_flight to replace")
	case rate.Count == 0 && burst == 0:
		return varied, nil
	case !l.HasRate():
		return varied, errors.New("it has no rate to replace, only in_flight")
	}
	if varied.Rule, err = newRule(l.Rule.Kind, cmp.Or(rate, l.Rule.Rate()), burst, l.TimeZone); err == nil && !l.CostFrom.LLM && l.Cost > varied.Rule.Capacity {
		err = fmt.Errorf("a cost of %d never fits in %d", l.Cost, varied.Rule.Capacity)
	}
	return varied, err
}

// CountingRule counts the use of a caller with no limit, in the windows of the limit's own rate.
// A token bucket has no windows, so its use is counted in a sliding one.
func (l *Limit) CountingRule() algo.Rule {
	kind, rate := l.Rule.Kind, l.Rule.Rate()
	if kind == algo.Bucket {
		kind = algo.Sliding
	}
	rate.Count = algo.MaxCount
	rule, _ := newRule(kind, rate, 0, l.TimeZone) // the window has been checked
	return rule
}

// Override is the allowance of one key, written as Key.Split reads it.
type Override struct {
	Key string
	Allowance
}

// numbers is an allowance as it is typed.
type numbers struct {
	kind            algo.Kind
	unknownKind     bool // so the numbers cannot be judged
	rate            algo.Rate
	burst, inFlight int64
	zone            string
}

// newRule leaves a tier's window of less than a day in UTC, where a time zone has no meaning.
func newRule(kind algo.Kind, rate algo.Rate, burst int64, zone string) (algo.Rule, error) {
	rule, err := algo.NewRule(kind, rate, burst)
	if err != nil || zone == "" || rate.Window < 24*time.Hour {
		return rule, err
	}
	return rule.In(zone)
}

func (b *numbers) with(others fields) fields {
	others["rate"] = parsed(&b.rate, algo.ParseRate)
	others["burst"] = number(&b.burst, 1, algo.MaxCount)
	others["in_flight"] = number(&b.inFlight, 1, 1_000_000_000)
	return others
}

func (b *numbers) allowance(n node, found map[string]node, cost int64) Allowance {
	allowance := Allowance{InFlight: b.inFlight}
	if b.rate.Count == 0 {
		unread := found["rate"].present() || found["in_flight"].present() && !found["burst"].present()
		if !unread && (n.isMap() || n.value == nil) {
			n.fail("rate is missing in "+n.name, "add rate: 100/min")
		}
		return allowance
	}
	rule, err := newRule(b.kind, b.rate, b.burst, b.zone)
	if !b.unknownKind && cmp.Or(found["burst"], found["rate"], n).check(err) && cost > rule.Capacity {
		cmp.Or(found["cost"], n).fail(fmt.Sprintf("a cost of %d never fits in %d", cost, rule.Capacity), "lower the cost, or raise the rate or burst")
	}
	allowance.Rule = rule
	return allowance
}

// vary reads a tier or an override: a rate, "unlimited", or the numbers that differ.
// A new rate brings its own burst.
func (b numbers) vary(n node, cost int64) Allowance {
	if n.isMap() {
		found := n.fields(b.with(fields{}))
		if found["rate"].present() && !found["burst"].present() {
			b.burst = 0
		}
		return b.allowance(n, found, cost)
	}
	text, ok := n.scalar()
	if !ok || strings.EqualFold(text, "unlimited") {
		return Allowance{}
	}
	rate, err := algo.ParseRate(text)
	if !n.check(err) {
		return Allowance{}
	}
	b.rate, b.burst = rate, 0
	return b.allowance(n, nil, cost)
}
