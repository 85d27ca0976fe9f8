package envoy

import (
	"strconv"
	"sync"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store"
)

// counter is a limit that is ready to count.
type counter struct {
	*limit
	stored *store.Limit
	meter  rules.Meter
}

// catalog is one reading of the descriptor files, bound to the store.
type catalog struct {
	domains   map[string]*node
	counters  []*counter // by limit.index
	memoryCap int64
	controls  *controls.Set
	engine    *rules.Engine // the same limits, as operators see them
	overrides sync.Map      // from a table's name to the first counter that a call's override bound there
	*binder
}

// binder readies limits.
type binder struct {
	store    store.Store
	observer *telemetry.Observer
}

func (b *binder) catalog(policy Policy) (c *catalog, err error) {
	c = &catalog{domains: policy.Descriptors.domains, memoryCap: policy.MemoryCap, controls: policy.Controls, binder: b}
	for _, l := range policy.Descriptors.limits {
		bound, err := c.bind(l)
		if err != nil {
			return nil, err
		}
		c.counters = append(c.counters, bound)
	}
	c.engine, err = c.asPolicy(policy.Controls)
	return c, err
}

func (c *catalog) bind(l *limit) (*counter, error) {
	if l.unlimited {
		return &counter{limit: l}, nil
	}
	stored, err := c.store.Bind(store.Spec{Name: l.table, Rule: l.rule, MaxBytes: c.memoryCap})
	return &counter{limit: l, stored: stored, meter: c.observer.Meter(l.table)}, err
}

// find returns the counter and the key for a call's descriptor, or nil if none applies.
func (c *catalog) find(domain *node, descriptor *common.RateLimitDescriptor) (*counter, string, error) {
	inFile, key := domain.find(descriptor.GetEntries())
	switch {
	case descriptor.GetLimit() != nil:
		return c.findOverride(domain, descriptor, inFile, key)
	case inFile == nil:
		return nil, "", nil
	}
	return c.overridden(c.counters[inFile.index], key), key, nil
}

// findOverride shares the file's count where the windows are the same, so that an
// override that comes and goes grants no second allowance.
func (c *catalog) findOverride(domain *node, descriptor *common.RateLimitDescriptor, inFile *limit, key string) (*counter, string, error) {
	asked := descriptor.GetLimit()
	unit, known := unitNamed(asked.GetUnit().String())
	if !known {
		return nil, "", invalid("a limit override has the unit %s: use one from SECOND to YEAR", asked.GetUnit())
	}
	rate := perUnit{asked.GetRequestsPerUnit(), 1, unit}
	if multiplier := asked.GetUnitMultiplier(); multiplier != nil {
		rate.multiplier = multiplier.GetValue()
	}
	l, err := rate.limit(algo.Fixed, 0)
	if err != nil {
		return nil, "", invalid("a limit override has %v", err)
	}
	window := l.rule.Rate().Window
	if inFile != nil && inFile.rule.Kind == algo.Fixed && !inFile.rule.Monthly && inFile.rule.Rate().Window == window && !inFile.shared {
		l.table = inFile.table
	} else {
		parts := []string{strconv.FormatInt(store.Seconds(window), 10)}
		for _, e := range descriptor.GetEntries() {
			parts = append(parts, e.GetKey(), e.GetValue())
		}
		l.table, key = tableName(domain.path+"/(override)"), joinKey(parts)
	}
	bound, err := c.bindOverride(l)
	return bound, key, err
}

// bindOverride keeps nothing for an override's numbers, since callers may send any.
func (c *catalog) bindOverride(l *limit) (*counter, error) {
	if found, ok := c.overrides.Load(l.table); ok {
		first := found.(*counter)
		stored, err := first.stored.WithRule(l.rule)
		return &counter{limit: l, stored: stored, meter: first.meter}, err
	}
	bound, err := c.bind(l)
	if err == nil {
		c.overrides.Store(l.table, bound)
	}
	return bound, err
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}
