package envoy

import "github.com/weir/weir/internal/algo"

// Envoy reports a cost that it learns after the response in a second call, which looks
// like a request with weights. But it has asked about that request first, with the same
// descriptors and without that cost, so earlier calls show which limits can get reports.

// sign is a way in which a limit has been asked.
type sign uint32

const (
	unweighted    sign = 1 << iota // at no cost, or with no cost of its own
	lookedJointly                  // at no cost, together with another limit
)

func (c *counter) shown(s sign) bool { return sign(c.signs.Load())&s == s }

func (c *call) noteSigns() {
	for _, n := range c.counts {
		var s sign
		if n.cost == 0 || !n.stated {
			s |= unweighted
		}
		if n.cost == 0 && len(c.counts) > 1 {
			s |= lookedJointly
		}
		if !n.shown(s) {
			n.signs.Or(uint32(s))
		}
	}
}

// owed reports whether a cost is recorded even though it is over its limit, or the call
// is refused. A cost that was learnt after the response has been incurred either way.
func (c *call) owed(n *count) bool {
	switch {
	case n.cost <= 0:
		return n.cost < 0
	case n.charged != inferred:
		return n.charged == afterResponse
	case !n.over:
		// In doubt, spare it. That loses only reports that were under way when another
		// limit ran out, whereas a refused caller's retries would drain this one for good.
		return c.allStated && n.cost > 1 && n.shown(lookedJointly)
	case n.rule.Kind == algo.Fixed:
		// As in envoyproxy/ratelimit. The window ends no later for it.
		return true
	}
	// In doubt, record it. That lengthens a wait, whereas lost reports would lift the limit.
	return n.stated && n.cost > 1 && n.shown(unweighted)
}
