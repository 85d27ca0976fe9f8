package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// Limit is one entry of limits.
type Limit struct {
	Name  string
	At    Position
	Match Match
	Key   Key
	// IgnoreCase folds the case of the key's values, and trims the space around them.
	IgnoreCase bool

	Allowance
	Tiers     map[string]Allowance
	Overrides []Override
	Exempt    []Exemption

	Cost          int64
	CostHeader    string   // of the response; its value replaces Cost
	CountStatuses Statuses // nil counts every response
	Shadow        bool

	MemoryCap      int64
	RefuseWhenFull bool
}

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

// Needs is a set of things that a limit must be told, beyond the method, path and address.
type Needs uint8

// What a limit can need.
const (
	NeedsHost Needs = 1 << iota
	NeedsHeader
	NeedsUser
	NeedsBody
	NeedsStatus         // of the response
	NeedsResponseHeader // for the cost
	NeedsEnd            // of the request, to free its place in flight
	NeedsCaller         // of the API, to give the key
)

// Needs tells a front end that sees only part of an exchange whether it can apply the limit.
func (l *Limit) Needs() (needs Needs) {
	capped := l.InFlight > 0 || slices.ContainsFunc(l.Overrides, func(o Override) bool { return o.InFlight > 0 })
	for _, tier := range l.Tiers {
		capped = capped || tier.InFlight > 0
	}
	for need, has := range map[Needs]bool{
		NeedsHost:           l.Match.Hosts != nil,
		NeedsHeader:         l.Match.Headers != nil || l.Key.Has(KeyHeader) || l.Key.Has(KeyCookie),
		NeedsUser:           l.Key.Has(KeyUser),
		NeedsBody:           l.Key.Has(KeyField),
		NeedsStatus:         l.CountStatuses != nil,
		NeedsResponseHeader: l.CostHeader != "",
		NeedsEnd:            capped,
		NeedsCaller:         l.Key.Has(KeyGiven),
	} {
		if has {
			needs |= need
		}
	}
	return needs
}

func (s *Settings) newLimit() Limit {
	return Limit{Key: Key{{Kind: KeyIP}}, Cost: 1, MemoryCap: s.Store.MemoryCap}
}

func (s *Settings) readLimits(list node) {
	taken, alike := names{}, map[string]int{}
	list.each(func(n node) {
		n.name = "a limit"
		l := s.newLimit()
		name := l.read(n, s.IPv6Prefix)["name"]
		taken.claim(name, "the limit", l.Name)
		if match := fmt.Sprint(l.Match); !l.Key.Has(KeyGiven) {
			if alike[match]++; alike[match] == store.MaxOps+1 {
				n.fail(fmt.Sprintf("more than %d limits apply to one request", store.MaxOps), "give each its own match, or use one limit with overrides")
			}
		}
		s.Limits = append(s.Limits, l)
	})
}

func (l *Limit) read(n node, ipv6Prefix int) map[string]node {
	var (
		base             numbers
		tiers, overrides node
		whenFull         string
	)
	l.At = n.position()
	found := n.fields(base.with(fields{
		"name":           parsed(&l.Name, parseLimitName),
		"match":          l.Match.read,
		"key":            l.Key.read,
		"ignore_case":    boolean(&l.IgnoreCase),
		"algorithm":      func(n node) { base.unknownKind = !n.passes(parsed(&base.kind, algo.ParseKind)) },
		"tiers":          keep(&tiers),
		"overrides":      keep(&overrides),
		"exempt":         func(n node) { l.Exempt = readExemptions(n) },
		"cost":           number(&l.Cost, 0, algo.MaxCount),
		"cost_header":    parsed(&l.CostHeader, parseHeaderName),
		"count_statuses": statuses(&l.CountStatuses),
		"shadow":         boolean(&l.Shadow),
		"memory_cap":     size(&l.MemoryCap, store.MinMaxBytes),
		"when_full":      oneOf(&whenFull, "evict", "refuse"),
	}), "name: per-address")
	l.RefuseWhenFull = whenFull == "refuse"
	l.Allowance = base.allowance(n, found, l.Cost)

	tiers.entries(func(name string, _, value node) {
		if l.Tiers == nil {
			l.Tiers = map[string]Allowance{}
		}
		l.Tiers[name] = base.vary(value, l.Cost)
	})
	overrides.entries(func(text string, key, value node) {
		_, err := l.Key.Split(text, ipv6Prefix)
		key.check(err)
		l.Overrides = append(l.Overrides, Override{text, base.vary(value, l.Cost)})
	})
	l.checkEffects(found)
	return found
}

func parseLimitName(text string) (string, error) {
	if strings.HasPrefix(text, "login/") || strings.HasPrefix(text, "envoy/") {
		return "", errors.New("names that start with login/ or envoy/ are Weir's own: use one such as login-page")
	}
	return text, store.Spec{Name: text}.Validate()
}

// checkEffects refuses the fields that would silently do nothing.
func (l *Limit) checkEffects(found map[string]node) {
	useless := func(why string, names ...string) {
		for _, name := range names {
			if field := found[name]; field.present() {
				field.fail(name+" has no effect "+why, "remove one of the two")
			}
		}
	}
	if l.Key.Has(KeyGiven) {
		useless("with key: given, which only callers of the API use", "match", "in_flight", "cost_header", "count_statuses", "exempt")
	}
	if l.InFlight > 0 && !found["rate"].present() && l.Tiers == nil && l.Overrides == nil {
		useless("on in_flight without a rate", "cost", "cost_header", "count_statuses")
	}
	if l.Cost == 0 && !found["cost_header"].present() {
		found["cost"].fail("a cost of 0 counts nothing", "use 1 or more, or add cost_header to charge afterwards")
	}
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
