package rules

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storekey"
)

// Limit is a limit of the policy, bound to a store.
type Limit struct {
	*config.Limit
	Index int // in the settings
	Meter Meter

	needs      config.Needs // less NeedsEnd: without it, a limit's rate still applies
	ipv6Prefix int
	base       Allowance
	tiers      map[string]Allowance
	overrides  map[string]Allowance // by stored key
	exempt     exemptions
	flights    *flights
}

// Allowance is what a limit gives one caller.
type Allowance struct {
	Rate     *store.Limit // nil for no rate
	InFlight int64        // 0 for no cap
}

func newLimit(from *config.Limit, st store.Store, ipv6Prefix int) (*Limit, error) {
	l := &Limit{
		Limit: from, Meter: noMeter{}, needs: from.Needs() &^ config.NeedsEnd, ipv6Prefix: ipv6Prefix,
		tiers: map[string]Allowance{}, overrides: map[string]Allowance{},
		exempt: newExemptions(from.Exempt), flights: &flights{},
	}
	var err error
	bind := func(a config.Allowance) (bound Allowance) {
		if bound.InFlight = a.InFlight; a.HasRate() && err == nil {
			bound.Rate, err = st.Bind(store.Spec{Name: l.Name, Rule: a.Rule, MaxBytes: l.MemoryCap, KeepAll: l.RefuseWhenFull})
		}
		return bound
	}
	l.base = bind(from.Allowance)
	for name, tier := range from.Tiers {
		l.tiers[name] = bind(tier)
	}
	for _, override := range from.Overrides {
		key, keyErr := l.StoredKey(override.Key)
		if keyErr != nil {
			return nil, keyErr
		}
		l.overrides[key] = bind(override.Allowance)
	}
	return l, err
}

// AllowanceOf returns a stored key's override, or else the tier's allowance, or else the limit's own.
func (l *Limit) AllowanceOf(key, tier string) Allowance {
	if len(l.overrides) > 0 {
		if a, ok := l.overrides[key]; ok {
			return a
		}
	}
	if tier != "" {
		if a, ok := l.tiers[tier]; ok {
			return a
		}
	}
	return l.base
}

// Verb is Take, or Try for a shadow limit.
func (l *Limit) Verb() store.Verb {
	if l.Shadow {
		return store.Try
	}
	return store.Take
}

// StoredKey returns the key that requests are counted under, from the key as an operator
// or an API caller writes it: an address for ip, a name for user, values with commas
// between for a list, and anything for global.
func (l *Limit) StoredKey(text string) (string, error) {
	if l.Key[0].Kind == config.KeyGiven {
		return l.fold(l.Key[0], text), nil
	}
	values, err := l.Key.Split(text, l.ipv6Prefix)
	if err != nil {
		return "", fmt.Errorf("limit %q: %w", l.Name, err)
	}
	var key []byte
	for i, part := range l.Key {
		switch value := values[i]; part.Kind {
		case config.KeyIP:
			key = storekey.AppendAddressKey(key, netip.MustParseAddr(value), l.ipv6Prefix) // Split has parsed it
		case config.KeyPath:
			key = l.appendPart(key, part, readPath(value).main)
		default:
			key = l.appendPart(key, part, value)
		}
	}
	return string(key), nil
}

// AddressKey returns the key of a client that lacks every part of the limit's key.
func (l *Limit) AddressKey(addr netip.Addr) string {
	var key []byte
	for range l.Key {
		key = storekey.AppendAddressKey(key, addr, l.ipv6Prefix)
	}
	return string(key)
}

func (l *Limit) appendPart(key []byte, part config.KeyPart, value string) []byte {
	if part.Kind == config.KeyGlobal {
		value = ""
	}
	return storekey.AppendKey(key, part.Kind.String(), l.fold(part, value))
}

// fold gives one spelling to the values that mean the same.
func (l *Limit) fold(part config.KeyPart, value string) string {
	if part == (config.KeyPart{Kind: config.KeyHeader, Name: "Authorization"}) {
		// Its scheme may be in any case, with any amount of space after it.
		if end := strings.IndexAny(value, " \t"); end >= 0 {
			value = strings.ToLower(value[:end]) + " " + strings.TrimSpace(value[end:])
		}
	}
	if l.IgnoreCase {
		return foldCase(strings.TrimSpace(value))
	}
	return value
}

// InFlightNow returns how many requests of a stored key are in flight on this instance.
func (l *Limit) InFlightNow(key string) int64 { return l.flights.count(key) }
