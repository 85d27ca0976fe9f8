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

// maxOverrides bounds the different overrides that one process accepts, since a store
// remembers each set of numbers for good.
const maxOverrides = 10_000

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
	overrides sync.Map      // from override to *counter
	*binder
}

// binder readies limits. It outlives reloads, and so does its bound on overrides.
type binder struct {
	store    store.Store
	observer *telemetry.Observer

	mu   sync.Mutex
	seen map[override]bool
}

type override struct {
	table string
	rate  perUnit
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
	wanted := override{rate: perUnit{asked.GetRequestsPerUnit(), 1, unit}}
	if multiplier := asked.GetUnitMultiplier(); multiplier != nil {
		wanted.rate.multiplier = multiplier.GetValue()
	}
	window, err := wanted.rate.window()
	if err != nil {
		return nil, "", invalid("a limit override has %v", err)
	}
	if inFile != nil && inFile.rule.Kind == algo.Fixed && !inFile.rule.Monthly && inFile.rule.Rate().Window == window && !inFile.shared {
		wanted.table = inFile.table
	} else {
		parts := []string{strconv.FormatInt(store.Seconds(window), 10)}
		for _, e := range descriptor.GetEntries() {
			parts = append(parts, e.GetKey(), e.GetValue())
		}
		wanted.table, key = tableName(domain.path+"/(override)"), joinKey(parts)
	}
	bound, err := c.bindOverride(wanted)
	return bound, key, err
}

func (c *catalog) bindOverride(wanted override) (*counter, error) {
	if bound, found := c.overrides.Load(wanted); found {
		return bound.(*counter), nil
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.seen[wanted] && len(c.seen) >= maxOverrides {
		return nil, status.Errorf(codes.ResourceExhausted, "callers have sent %d different limit overrides, which is the most: reuse those numbers", maxOverrides)
	}
	var bound *counter
	l, err := wanted.rate.limit(algo.Fixed, 0)
	if err == nil {
		l.table = wanted.table
		bound, err = c.bind(l)
	}
	if err != nil {
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	}
	c.seen[wanted] = true
	c.overrides.Store(wanted, bound)
	return bound, nil
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}
