package envoy

import (
	"math"
	"strconv"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// answer describes a call that has been decided.
func (c *call) answer() *rls.RateLimitResponse {
	response := &rls.RateLimitResponse{
		OverallCode: code(c.refused),
		Statuses:    make([]*rls.RateLimitResponse_DescriptorStatus, len(c.matches)),
	}
	parts := make([]struct { // one allocation for all the descriptors
		status rls.RateLimitResponse_DescriptorStatus
		reset  durationpb.Duration
	}, len(c.matches))
	for i, m := range c.matches {
		status, reset := &parts[i].status, &parts[i].reset
		response.Statuses[i], status.Code = status, rls.RateLimitResponse_OK
		switch {
		case m.counter == nil:
		case m.unlimited:
			status.LimitRemaining = math.MaxUint32
		default:
			n := &c.counts[m.count]
			reset.Seconds = c.secondsToReset(m.count)
			status.Code, status.CurrentLimit, status.DurationUntilReset = code(n.over && !n.shadow), m.current, reset
			if !n.over {
				status.LimitRemaining = saturate(min(c.remainingAfter(m), n.capacity))
			}
		}
	}
	if c.refused {
		response.ResponseHeadersToAdd = []*core.HeaderValue{{Key: "Retry-After", Value: strconv.FormatInt(c.retryAfter(), 10)}}
	}
	return response
}

// remainingAfter leaves out what later descriptors of the call spent from the same count.
func (c *call) remainingAfter(m match) int64 {
	remaining := c.ops[m.count].Remaining
	if c.refused {
		return remaining
	}
	return max(0, remaining+c.counts[m.count].cost-m.sum)
}

func code(over bool) rls.RateLimitResponse_Code {
	if over {
		return rls.RateLimitResponse_OVER_LIMIT
	}
	return rls.RateLimitResponse_OK
}

// secondsToReset is the time to a fixed window's end. For the other algorithms it is the
// wait of a count that is over, and otherwise the time until the allowance is whole.
func (c *call) secondsToReset(i int) int64 {
	n, op := &c.counts[i], &c.ops[i]
	switch {
	case n.rule.Kind == algo.Fixed:
		return store.Seconds(store.Micros(n.rule.WindowEnd(c.outcome.Now) - c.outcome.Now))
	case n.over && op.Verb.Asks() && !n.neverFits():
		return store.Seconds(op.Wait)
	}
	return store.Seconds(op.ResetAfter)
}

// retryAfter waits for every ordinary limit that is over, and for the first of the quotas.
func (c *call) retryAfter() int64 {
	longest, firstQuota := int64(1), int64(math.MaxInt64)
	for i, n := range c.counts {
		var wait int64
		if n.over && !n.shadow {
			wait = c.secondsToReset(i)
		}
		if n.quota {
			firstQuota = min(firstQuota, wait)
		} else {
			longest = max(longest, wait)
		}
	}
	if firstQuota == math.MaxInt64 {
		return longest
	}
	return max(longest, firstQuota)
}
