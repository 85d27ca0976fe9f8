package envoy

import (
	"context"
	"slices"
	"sync"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// call is the working space of one ShouldRateLimit.
type call struct {
	matches []match    // one for each descriptor
	counts  []count    // one for each key in the store
	ops     []store.Op // the step for each count, which holds its result
	refused bool
	outcome store.Outcome
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (c *call) release() {
	clear(c.matches)
	clear(c.ops)
	*c = call{matches: c.matches[:0], counts: c.counts[:0], ops: c.ops[:0]}
	calls.Put(c)
}

// match is what a descriptor came to. Without a counter, no limit applies.
type match struct {
	*counter
	key   string
	count int   // its place in call.counts
	sum   int64 // the count's cost, up to and with this descriptor
}

// count is the sum of the descriptors that share a limit and a key.
type count struct {
	*counter
	cost   int64 // below zero for negative hits
	stated bool  // a descriptor stated the cost itself
	over   bool
}

func (c *count) enforced() bool { return !c.shadow && !c.quota }

// neverFits holds for a cost that no wait would admit.
func (c *count) neverFits() bool { return c.cost > c.capacity }

// mustCharge reports whether a cost is recorded even though the call is refused. Envoy
// reports a cost that it learns after the response as a descriptor's own hits_addend, in a
// call that nothing marks as a report, and that cost has been incurred either way.
func (c *count) mustCharge() bool {
	switch {
	case c.cost <= 0:
		return c.cost < 0
	case c.charged != unspecified:
		return c.charged == afterResponse
	}
	// A fixed window that overflows is charged as in envoyproxy/ratelimit. It ends no later for that.
	return c.stated || c.over && c.rule.Kind == algo.Fixed
}

// read matches a request's descriptors. It changes nothing in the store.
func (c *call) read(from *catalog, request *rls.RateLimitRequest) error {
	descriptors := request.GetDescriptors()
	if err := validate(request); err != nil {
		return err
	}
	c.matches = append(c.matches, make([]match, len(descriptors))...)
	domain := from.domains[request.GetDomain()]
	if domain == nil {
		return nil
	}
	var replaced []string
	for i, descriptor := range descriptors {
		counter, key, err := from.find(domain, descriptor)
		if err != nil {
			return err
		}
		if c.matches[i] = (match{counter: counter, key: key}); counter != nil {
			replaced = append(replaced, counter.replaces...)
		}
	}
	for i := range c.matches {
		switch m := &c.matches[i]; {
		case m.counter == nil || m.unlimited:
		case slices.Contains(replaced, m.name):
			m.counter = nil
		default:
			c.add(m, descriptors[i], request.GetHitsAddend())
		}
	}
	return nil
}

func validate(request *rls.RateLimitRequest) error {
	switch {
	case request.GetDomain() == "":
		return invalid("the domain must not be empty: name the domain of a descriptor file")
	case len(request.GetDescriptors()) == 0:
		return invalid("the call has no descriptors: send from 1 to %d", store.MaxOps)
	}
	for i, descriptor := range request.GetDescriptors() {
		if cost := descriptor.GetHitsAddend().GetValue(); cost > algo.MaxCount {
			return invalid("descriptor %d has a hits_addend of %d: the most is %d", i+1, cost, algo.MaxCount)
		}
	}
	return nil
}

func (c *call) add(m *match, descriptor *common.RateLimitDescriptor, requestCost uint32) {
	cost, stated := int64(max(requestCost, 1)), descriptor.GetHitsAddend() != nil
	if stated {
		cost = int64(descriptor.GetHitsAddend().GetValue())
	}
	if descriptor.GetIsNegativeHits() {
		cost = -cost
	}

	for m.count = 0; m.count < len(c.counts); m.count++ {
		if same := &c.counts[m.count]; same.table == m.table && c.ops[m.count].Key == m.key {
			same.cost, same.stated = same.cost+cost, same.stated || stated
			m.sum = same.cost
			if m.capacity < same.capacity { // an override
				same.counter = m.counter
			}
			return
		}
	}
	m.sum = cost
	c.counts = append(c.counts, count{counter: m.counter, cost: cost, stated: stated})
	c.ops = append(c.ops, store.Op{Key: m.key})
}

// decide takes one batch where the call is admitted or has one count, and otherwise two.
func (c *call) decide(ctx context.Context) (err error) {
	c.plan()
	if c.outcome, err = store.Apply(ctx, c.ops); err != nil {
		return err
	}
	quotas, quotasOver := 0, 0
	for i := range c.counts {
		n := &c.counts[i]
		// One hit puts a limit of 0 in debt, though its rule has room for one.
		n.over = !c.ops[i].Allowed || n.neverFits() || n.cost == 0 && n.capacity == 0 && c.ops[i].Remaining == 0
		c.refused = c.refused || n.over && n.enforced()
		if n.quota {
			quotas++
			if n.over && !n.shadow {
				quotasOver++
			}
		}
	}
	c.refused = c.refused || quotas > 0 && quotasOver == quotas
	return c.settle(ctx)
}

func (c *call) plan() {
	doomed := slices.ContainsFunc(c.counts, func(n count) bool { return n.enforced() && n.neverFits() })
	for i, n := range c.counts {
		op := &c.ops[i]
		op.Limit, op.Cost = n.stored, min(max(n.cost, -n.cost), algo.MaxCount)
		op.Final = len(c.counts) == 1 // only another count can cause a refund
		n.over = true                 // in this copy, to ask what would be charged then
		switch {
		case n.cost < 0:
			op.Verb = store.Credit
		case len(c.counts) == 1 && n.mustCharge():
			op.Verb = store.Charge
		case doomed || n.neverFits():
			op.Verb, op.Cost = store.Peek, min(op.Cost, n.rule.Capacity)
		case n.enforced():
			op.Verb = store.Take
		default:
			op.Verb = store.Try
		}
	}
}

// settle records what must be charged and has not been, and gives back what a call spent that
// only its quotas refused: a batch has no gate for "one of these must fit".
func (c *call) settle(ctx context.Context) error {
	var ops []store.Op
	var places []int
	for i := range c.counts {
		n, op := &c.counts[i], c.ops[i]
		done := c.outcome.Admitted && (op.Verb == store.Charge || op.Verb == store.Credit || op.Verb.Spends() && op.Allowed)
		switch must := n.mustCharge(); {
		case must && !done && n.cost < 0:
		case must && !done:
			op.Verb, op.Cost = store.Charge, min(n.cost, algo.MaxCount)
		case !must && done && c.refused && n.cost > 0:
			op.Verb = store.Refund
		default:
			continue
		}
		ops, places = append(ops, op), append(places, i)
	}
	if _, err := store.Apply(ctx, ops); err != nil {
		return err
	}
	for i, place := range places {
		c.ops[place] = ops[i]
	}
	return nil
}
