package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	// NormalizeEmail gives one spelling to the addresses of one mailbox.
	NormalizeEmail bool

	Allowance
	TimeZone  string               // in which fixed windows of days begin; empty for UTC
	Tiers     map[string]Allowance // by the name in lower case
	Overrides []Override
	Exempt    []Exemption

	Cost          int64
	CostHeader    string // of the response; its value replaces Cost
	CostFrom      CostSource
	CountStatuses Statuses // nil counts every response
	Shadow        bool
	// BanFor is how long a key is refused after its first refusal by the rate.
	BanFor time.Duration
	// PerInstance keeps the counts out of a shared store.
	PerInstance bool

	// MaxWait is how long a request may wait for its turn, and MaxQueue how many may wait on one instance.
	MaxWait  time.Duration
	MaxQueue int
	// FairBy tells apart the callers that share a key's places. It is nil for first come, first served.
	FairBy Key

	MemoryCap      int64
	RefuseWhenFull bool

	statesCost bool
}

// DefaultOutput is what cost_from: llm reserves for the output of a call that names no cap, from a key that holds so much.
func (l *Limit) DefaultOutput(capacity int64) int64 {
	if l.statesCost {
		return l.Cost
	}
	return min(1024, capacity/10)
}

// CostSource says where in an answer's body its cost stands. The zero CostSource is nowhere.
type CostSource struct {
	LLM      bool
	JSONPath string
}

func parseCostSource(text string) (CostSource, error) {
	kind, path, _ := strings.Cut(text, ":")
	switch path = strings.TrimSpace(path); {
	case strings.EqualFold(text, "llm"):
		return CostSource{LLM: true}, nil
	case strings.EqualFold(kind, "json") && !slices.ContainsFunc(strings.Split(path, "."), isNoMember):
		return CostSource{JSONPath: path}, nil
	}
	return CostSource{}, fmt.Errorf(`unknown cost_from %q: use llm, or the members that lead to a number in a JSON answer, without array indexes, such as "json:usage.units"`, text)
}

func isNoMember(name string) bool {
	return strings.Trim(name, "0123456789") == "" || strings.ContainsAny(name, "*#[")
}

// Needs is a set of things that a limit must be told, beyond the method, path and address.
type Needs uint16

// What a limit can need.
const (
	NeedsHost Needs = 1 << iota
	NeedsHeader
	NeedsUser
	NeedsBody
	NeedsStatus         // of the response
	NeedsResponseHeader // for the cost
	NeedsResponseBody   // for the cost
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
		NeedsUser:           l.Key.NamesCaller(),
		NeedsResponseBody:   l.CostFrom != CostSource{},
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

const defaultMaxQueue = 2000

func (s *Settings) newLimit() Limit {
	return Limit{Key: Key{{Kind: KeyIP}}, Cost: 1, MaxQueue: defaultMaxQueue, MemoryCap: s.Store.MemoryCap}
}

func (s *Settings) readLimits(list node) {
	taken, alike := names{}, map[string]int{}
	list.each(func(n node) {
		n.name = "a limit"
		l := s.newLimit()
		name := l.read(n, s.IPv6Prefix)["name"]
		taken.claim(name, "the limit", l.Name)
		if match := fmt.Sprint(l.Match); !l.Key.Has(KeyGiven) {
			before := alike[match]
			if alike[match] += l.steps(); before <= store.MaxOps && alike[match] > store.MaxOps {
				n.fail(fmt.Sprintf("more than %d limits apply to one request", store.MaxOps), "give each its own match, or use one limit with overrides")
			}
		}
		s.Limits = append(s.Limits, l)
	})
	s.Auth.Claims = s.ClaimNames()
}

// steps is how many steps of the store's batch the limit takes: in_flight and ban_for each add one to a rate's.
func (l *Limit) steps() int {
	steps := 1
	if l.HasRate() && l.Needs()&NeedsEnd != 0 {
		steps++
	}
	if l.BanFor > 0 {
		steps++
	}
	return steps
}

func (l *Limit) read(n node, ipv6Prefix int) map[string]node {
	var (
		base                       numbers
		tiers, overrides           node
		whenFull, normalize, scope string
	)
	l.At = n.position()
	found := n.fields(base.with(fields{
		"name":           parsed(&l.Name, parseLimitName),
		"match":          l.Match.read,
		"key":            l.Key.read,
		"ignore_case":    boolean(&l.IgnoreCase),
		"normalize":      oneOf(&normalize, "email"),
		"algorithm":      func(n node) { base.unknownKind = !n.passes(parsed(&base.kind, algo.ParseKind)) },
		"time_zone":      text(&l.TimeZone),
		"tiers":          keep(&tiers),
		"overrides":      keep(&overrides),
		"exempt":         func(n node) { l.Exempt = readExemptions(n) },
		"cost":           number(&l.Cost, 0, algo.MaxCount),
		"cost_header":    parsed(&l.CostHeader, parseHeaderName),
		"cost_from":      parsed(&l.CostFrom, parseCostSource),
		"ban_for":        span(&l.BanFor),
		"scope":          oneOf(&scope, "shared", "instance"),
		"max_wait":       span(&l.MaxWait),
		"max_queue":      number(&l.MaxQueue, 1, 1_000_000),
		"fair_by":        l.FairBy.read,
		"count_statuses": statuses(&l.CountStatuses),
		"shadow":         boolean(&l.Shadow),
		"memory_cap":     size(&l.MemoryCap, store.MinMaxBytes),
		"when_full":      oneOf(&whenFull, "evict", "refuse"),
	}), "name: per-address")
	l.RefuseWhenFull, l.NormalizeEmail, l.PerInstance = whenFull == "refuse", normalize == "email", scope == "instance"
	if l.Allowance = base.allowance(n, found, l.Cost); l.TimeZone != "" && l.HasRate() {
		if rule, err := l.Rule.In(l.TimeZone); found["time_zone"].check(err) {
			l.Rule, base.zone = rule, l.TimeZone
		}
	}

	tierNames := names{}
	tiers.entries(func(name string, key, value node) {
		tierNames.claim(key, "the tier", name)
		if l.Tiers == nil {
			l.Tiers = map[string]Allowance{}
		}
		l.Tiers[strings.ToLower(name)] = base.vary(value, l.Cost)
	})
	overrides.entries(func(text string, key, value node) {
		_, err := l.Key.Split(text, ipv6Prefix)
		key.check(err)
		l.Overrides = append(l.Overrides, Override{text, base.vary(value, l.Cost)})
	})
	l.statesCost = found["cost"].present()
	l.checkEffects(found)
	return found
}

func parseLimitName(text string) (string, error) {
	if strings.HasPrefix(text, "login/") || strings.HasPrefix(text, "envoy/") || strings.HasPrefix(text, "weir/") {
		return "", errors.New("names that start with login/, envoy/ or weir/ are Weir's own: use one such as login-page")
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
		useless("with key: given, which only callers of the API use", "match", "cost_header", "cost_from", "count_statuses", "exempt", "max_wait")
	}
	if l.InFlight > 0 && !found["rate"].present() && l.Tiers == nil && l.Overrides == nil {
		useless("on in_flight without a rate", "cost", "cost_header", "cost_from", "count_statuses", "ban_for", "time_zone")
	}
	if found["cost_from"].present() {
		useless("with cost_from", "cost_header")
	}
	if l.Cost == 0 && !found["cost_header"].present() && !found["cost_from"].present() {
		found["cost"].fail("a cost of 0 counts nothing", "use 1 or more, or add cost_header or cost_from to charge afterwards")
	}
	if l.Key.Has(KeyGlobal) && l.BanFor > 0 {
		found["ban_for"].fail("ban_for with key: global would ban everyone", "use a key that tells callers apart, such as ip")
	}
	l.checkQueue(found)
}

func (l *Limit) checkQueue(found map[string]node) {
	for _, name := range []string{"fair_by", "max_queue"} {
		if found[name].present() && !found["max_wait"].present() {
			found[name].fail(name+" has no effect without max_wait", "add max_wait: 2s, so that requests wait for their turn")
		}
	}
	switch fair := found["fair_by"]; {
	case l.FairBy.Has(KeyGiven) || l.FairBy.Has(KeyGlobal) || l.FairBy.Has(KeyField):
		fair.fail("fair_by must tell callers apart before their bodies are read", "use ip, user, claim:NAME or header:NAME")
	case slices.Equal(l.FairBy, l.Key):
		fair.fail("fair_by is the same as key, so each queue has one caller", "use a wider key, as in key: global, fair_by: "+l.Key[0].String())
	}
}
