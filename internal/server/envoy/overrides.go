package envoy

import (
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/rules"
)

// Limits returns the limits in force as a policy's, for operators to look up, reset and override.
// A key is the descriptor's values that are counted apart, with "|" between. Keyless names the limits that have none.
func (s *Service) Limits() (engine *rules.Engine, keyless map[string]bool) {
	c, keyless := s.inForce.Load(), map[string]bool{}
	for _, l := range c.counters {
		keyless[l.table] = !l.keyed
	}
	return c.engine, keyless
}

// asPolicy binds the files' limits a second time, to the same counts. One that denies every hit has none.
func (c *catalog) asPolicy(set *controls.Set) (*rules.Engine, error) {
	settings := config.Defaults()
	for _, l := range c.counters {
		if l.capacity > 0 {
			settings.Limits = append(settings.Limits, config.Limit{
				Name: l.table, Key: config.Key{{Kind: config.KeyGiven}}, Allowance: config.Allowance{Rule: l.rule}, Cost: 1, Shadow: l.shadow, MemoryCap: c.memoryCap,
			})
		}
	}
	return rules.New(settings, c.store, rules.Options{Controls: set})
}

// overridden returns a counter with the numbers of an operator's override, if the key has one.
func (c *catalog) overridden(n *counter, key string) *counter {
	if c.controls.Override(n.table, key) == nil || c.engine.Limit(n.table) == nil {
		return n
	}
	l, rate := *n.limit, c.engine.Limit(n.table).AllowanceOf(key, "").Rate
	l.rule, l.capacity, l.current = rate.Rule, rate.Rule.Capacity, inUnits(rate.Rule.Rate()).message()
	l.current.Name = l.name
	return &counter{limit: &l, stored: rate, meter: n.meter}
}
