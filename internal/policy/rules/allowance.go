package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/lease"
)

// Allowance is what a limit gives one caller.
type Allowance struct {
	Rate *store.Limit // nil if the limit has no rate to count by
	// Unlimited means that Rate only counts the caller's use: it has the limit's window and the largest count.
	Unlimited bool
	InFlight  int64 // 0 for no cap
	// Places counts the leases of InFlight.
	Places *store.Limit

	// settled counts final costs alone, for a limit that both reserves and bans.
	settled *store.Limit
}

// Same reports whether two allowances of one limit have the same numbers.
func (a Allowance) Same(b Allowance) bool {
	return a.InFlight == b.InFlight && (a.Rate == b.Rate || a.Rate != nil && b.Rate != nil && a.Rate.Rule == b.Rate.Rule)
}

// AllowanceOf returns an operator's override of a stored key, or else the policy's, or else the
// tier's allowance, or else the limit's own.
func (l *Limit) AllowanceOf(key, tier string) Allowance {
	if _, a, ok := l.overridden(key); ok {
		return a
	}
	if len(l.overrides) > 0 {
		if a, ok := l.overrides[key]; ok {
			return a
		}
	}
	if tier != "" && len(l.tiers) > 0 {
		if a, ok := l.tiers[strings.ToLower(tier)]; ok {
			return a
		}
	}
	return l.base
}

// NoteTier reports a caller's tier to the Monitor if no limit lists it, for each check whose limit has tiers.
func (b *Batch) NoteTier(tier string) {
	for i := range b.Checks {
		b.Checks[i].Limit.NoteTier(tier)
	}
}

// NoteTier reports a caller's tier to the Monitor, if the limit has tiers and no limit lists that one.
func (l *Limit) NoteTier(tier string) {
	if tier != "" && len(l.tiers) > 0 && !l.knownTiers[strings.ToLower(tier)] {
		l.monitor.UnknownTier(l.Name, tier)
	}
}

// boundOverride is the allowance that an operator's override came to.
type boundOverride struct {
	from      *controls.Override
	allowance Allowance
	err       error
}

// overridden passes over an override that no longer suits the limit.
func (l *Limit) overridden(key string) (*controls.Override, Allowance, bool) {
	o := l.controls.Override(l.Name, key)
	if o == nil {
		return nil, Allowance{}, false
	}
	cached, _ := l.boundOverrides.Load(key)
	bound, _ := cached.(*boundOverride)
	if bound == nil || bound.from != o {
		bound = &boundOverride{from: o}
		if bound.allowance, bound.err = l.bindOverride(o); bound.err != nil {
			l.monitor.Warn("an override does not suit its limit, so it is ignored", "limit", l.Name, "error", bound.err)
		}
		l.boundOverrides.Store(strings.Clone(key), bound)
	}
	return o, bound.allowance, bound.err == nil
}

// CheckOverride says why an operator's override cannot apply to the limit, if it cannot.
func (l *Limit) CheckOverride(o *controls.Override) error {
	_, err := l.bindOverride(o)
	return err
}

func (l *Limit) bindOverride(o *controls.Override) (Allowance, error) {
	if o.Rate == controls.Unlimited {
		return l.bind(config.Allowance{})
	}
	var rate algo.Rate
	if o.Rate != "" {
		var err error
		if rate, err = algo.ParseRate(o.Rate); err != nil {
			return Allowance{}, err
		}
	}
	varied, err := l.Vary(rate, o.Burst, o.InFlight)
	if err != nil {
		return Allowance{}, fmt.Errorf("limit %q: %w", l.Name, err)
	}
	return l.bind(varied)
}

// bind readies an allowance in the store.
func (l *Limit) bind(from config.Allowance) (a Allowance, err error) {
	name, rule := l.Name, from.Rule
	if a.Unlimited = !from.HasRate() && l.HasRate(); a.Unlimited {
		if rule = l.CountingRule(); rule.Kind != l.Rule.Kind {
			name = l.tableName("use")
		}
	}
	var rateErr, settledErr error
	if rule.Limit > 0 {
		a.Rate, rateErr = l.bindTable(name, rule)
	}
	if from.HasRate() && l.settles && l.BanFor > 0 {
		a.settled, settledErr = l.bindTable(l.tableName("settled"), rule)
	}
	if a.InFlight = from.InFlight; a.InFlight > 0 {
		if rule, err = lease.Rule(a.InFlight); err == nil {
			a.Places, err = l.store.Bind(l.leases.Spec(l.Name, rule))
		}
	}
	return a, cmp.Or(rateErr, settledErr, err)
}

func (l *Limit) bindTable(name string, rule algo.Rule) (*store.Limit, error) {
	return l.store.Bind(store.Spec{
		Name: name, Rule: rule, MaxBytes: cmp.Or(l.MemoryCap, store.DefaultMaxBytes), KeepAll: l.RefuseWhenFull, MayEvict: !l.RefuseWhenFull,
	})
}

// bindAll binds the allowances that the policy names, and notes their tables for Reset.
func (l *Limit) bindAll() (err error) {
	bind := func(from config.Allowance) (a Allowance) {
		if err == nil {
			a, err = l.bind(from)
		}
		for _, table := range []*store.Limit{a.Rate, a.settled} {
			if table != nil && !slices.ContainsFunc(l.tables, func(known *store.Limit) bool { return known.Name == table.Name }) {
				l.tables = append(l.tables, table)
			}
		}
		return a
	}
	l.base = bind(l.Allowance)
	for name, tier := range l.Tiers {
		l.tiers[name] = bind(tier)
	}
	for _, override := range l.Overrides {
		key, keyErr := l.StoredKey(override.Key)
		if keyErr != nil {
			return keyErr
		}
		l.overrides[key] = bind(override.Allowance)
	}
	if l.controls != nil {
		bind(config.Allowance{}) // an operator may lift the limit for a key
	}
	if err == nil && l.BanFor > 0 {
		l.bans, err = l.bindTable(l.tableName("bans"), algo.RecordRule)
	}
	return err
}

// tableName names one of the limit's further tables in the store. The names are a stored format.
func (l *Limit) tableName(kind string) string {
	name := "weir/" + kind + "/" + l.Name
	if len(name) > store.MaxNameLength {
		return fmt.Sprintf("weir/%s/%x", kind, sha256.Sum256([]byte(l.Name)))
	}
	return name
}
