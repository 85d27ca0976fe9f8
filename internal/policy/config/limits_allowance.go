package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/algo"
)

// Allowance is what a limit gives a caller. The zero Allowance is unlimited.
type Allowance struct {
	Rule     algo.Rule // zero for no rate
	InFlight int64     // 0 for no cap
}

// HasRate reports whether Rule is set.
func (a Allowance) HasRate() bool { return a.Rule.Limit > 0 }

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
	rule, err := algo.NewRule(b.kind, b.rate, b.burst)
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
