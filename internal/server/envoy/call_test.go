package envoy

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const counting = `
- {key: group, rate_limit: {unit: hour, requests_per_unit: 10}}
- {key: route, rate_limit: {unit: minute, requests_per_unit: 3}}
- {key: closed, rate_limit: {unit: minute}}
- {key: trial, shadow_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}
- {key: model, quota_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}
- {key: spare, quota_mode: true, rate_limit: {unit: hour, requests_per_unit: 2}}
- {key: sliding, rate_limit: {rate: 2/10s, algorithm: sliding}}
- {key: bucket, rate_limit: {rate: 1/s, algorithm: token-bucket, burst: 4}}
- {key: upfront, rate_limit: {unit: minute, requests_per_unit: 10, charged: before}}
- {key: afterwards, rate_limit: {unit: minute, requests_per_unit: 10, charged: after}}
`

// timelines run on each store.
var timelines = map[string]func(r *rig){
	"a refused call spends nothing from its other descriptors": func(r *rig) {
		r.expect("ok: 9 2", "group", "route")
		r.expect("ok: 8 1", "group", "route")
		r.expect("ok: 7 0", "group", "route")
		r.expect("retry 45: 7 over", "group", "route")
		r.expect("retry 45: 7 over", "group", "route +2")
		r.expect("retry 45: 7 over", "group", "route +0")
		r.expect("retry 45: 7 1 over", "group", "trial", "closed")
		r.clock.Advance(44 * time.Second)
		r.expect("retry 1: 7 over", "group", "route")
		r.clock.Advance(time.Second)
		r.expect("ok: 6 2", "group", "route")
	},
	"the request's cost applies where a descriptor has none": func(r *rig) {
		weighted := request("group", "route +1")
		weighted.HitsAddend = 4
		r.send(weighted)
		r.expect("ok: 6 2", "group +0", "route +0")
		weighted = request("group", "route")
		weighted.HitsAddend = 4
		r.send(weighted)
		r.expect("retry 45: 6 over", "group +0", "route +0")
	},
	"a look passes at the limit and fails past it": func(r *rig) {
		r.expect("ok: 0", "route +3")
		r.expect("ok: 0", "route +0")
		r.expect("retry 45: over", "route")
		r.expect("retry 45: over", "route +0")
		r.expect("ok: 0", "closed +0")
		r.expect("retry 45: over", "closed")
		r.expect("retry 45: over", "closed +0")
	},
	"a descriptor's own cost is recorded, whatever calls came before": func(r *rig) {
		r.expect("retry 45: 4 over", "group +6", "route +6")
		r.expect("retry 45: 4 over", "group +0", "route +0")
		r.expect("retry 3585: over", "group +5")
		r.expect("retry 3585: over", "group +0")
	},
	"one budget's overflow does not lose another's cost": func(r *rig) {
		r.expect("ok: 9 2", "group", "route")
		r.expect("ok: 7 0", "group +2", "route +2")
		r.expect("retry 45: 5 over", "group +2", "route +2")
		r.expect("retry 45: 4 over", "group +1", "route +0")
	},
	"a file can say when costs are known": func(r *rig) {
		r.expect("ok: 4", "upfront +6")
		r.expect("retry 45: over", "upfront +6")
		r.expect("retry 45: 4 over", "upfront +4", "route +4")
		r.expect("ok: 0", "upfront +4")
		r.expect("retry 45: 9 over", "afterwards", "route")
	},
	"negative hits stop at zero, and outlast a refusal": func(r *rig) {
		r.expect("ok: 0", "route +3")
		r.expect("ok: 1", "route -1")
		r.expect("retry 45: 2 over", "route -1", "closed")
		r.expect("ok: 0", "group +10")
		r.expect("retry 3585: 3 over", "route -9", "group")
		r.expect("ok: 2", "route")
	},
	"a repeated descriptor counts each time": func(r *rig) {
		r.expect("ok: 2 1", "route", "route")
		r.expect("ok: 0 1", "route +1", "route -1")
		r.expect("retry 45: over over", "route", "route")
	},
	"a shadow counts and refuses nothing": func(r *rig) {
		r.expect("ok: 0 9", "trial", "group")
		r.expect("ok: 0 8", "trial", "group")
		r.expect("ok: 0", "trial +50")
	},
	"quotas refuse only together": func(r *rig) {
		r.expect("ok: 0 1 9", "model", "spare", "group")
		r.expect("ok: over 0 8", "model", "spare", "group")
		r.expect("retry 45: over over 8", "model", "spare", "group")
		r.expect("retry 3585: over none", "spare", "other")
	},
	"refusals do not lengthen a sliding window's wait": func(r *rig) {
		r.expect("ok: 1", "sliding")
		r.clock.Advance(4 * time.Second)
		r.expect("ok: 0", "sliding")
		r.expect("retry 6: over", "sliding")
		r.clock.Advance(5 * time.Second)
		r.expect("retry 1: over", "sliding")
		r.clock.Advance(time.Second)
		r.expect("ok: 0", "sliding")
	},
	"charged: before never records a refused weight": func(r *rig) {
		r.reload("- {key: bucket, rate_limit: {rate: 1/s, algorithm: token-bucket, burst: 4, charged: before}}", "")
		r.expect("ok: 1", "bucket +3")
		r.expect("retry 2: over", "bucket +3")
		r.clock.Advance(time.Second)
		r.expect("retry 1: over", "bucket +3")
		r.clock.Advance(time.Second)
		r.expect("ok: 0", "bucket +3")
	},
	"a bucket goes into debt": func(r *rig) {
		r.expect("ok: 3", "bucket")
		r.expect("retry 10: over", "bucket +9")
		r.expect("retry 6: over", "bucket +0")
		r.clock.Advance(7 * time.Second)
		r.expect("ok: 0", "bucket")
	},
	"overrides": func(r *rig) {
		r.expect("ok: 1", "tenant=a @2")
		r.expect("ok: 1", "tenant=b @2")
		r.expect("ok: 3", "tenant=a @5")
		r.expect("retry 45: over", "tenant=c @0")
		r.expect("ok: 2", "route")
		r.expect("ok: 18", "route @20") // the file's window, so the file's count
		r.expect("ok: 0", "route +1")
		r.expect("ok: 19", "group @20")
		r.expect("ok: 9", "group")
	},
	"a reload keeps the counts": func(r *rig) {
		r.expect("ok: 1", "route +2")
		r.reload("- {key: route, rate_limit: {unit: minute, requests_per_unit: 7}}", "")
		r.expect("ok: 4 none", "route", "group")
	},
	"an override follows its limit through a change of algorithm": func(r *rig) {
		r.expect("ok: 20", "route @20 +0")
		r.reload("- {key: route, rate_limit: {rate: 3/min, algorithm: sliding}}", "")
		r.reload(counting, "")
		r.expect("ok: 19", "route @20")
		r.expect("ok: 1", "route")
	},
}

func TestTimelinesInMemory(t *testing.T) {
	for name, run := range timelines {
		t.Run(name, func(t *testing.T) { run(newRig(t, counting)) })
	}
}

func TestStatusStatesTheLimitAndTheWindowsEnd(t *testing.T) {
	for fields, want := range map[string]string{
		"name: n, unit: SECOND, requests_per_unit: 5":             `"n" 5 per 0 SECOND, reset 1`,
		"unit: Day, requests_per_unit: 4294967295":                `"" 4294967295 per 0 DAY, reset 86385`,
		"unit: week, requests_per_unit: 5":                        `"" 5 per 0 WEEK, reset 172785`, // until Thursday
		"unit: month, requests_per_unit: 5":                       `"" 5 per 0 MONTH, reset 1295985`,
		"unit: year, requests_per_unit: 5":                        `"" 5 per 0 YEAR, reset 30239985`,
		"unit: minute, unit_multiplier: 10, requests_per_unit: 5": `"" 5 per 10 MINUTE, reset 585`,
		"rate: 5/90s, algorithm: sliding":                         `"" 5 per 90 SECOND, reset 90`,
		"rate: 5/month":                                           `"" 5 per 0 MONTH, reset 2678385`,
		"rate: 5/100ms":                                           `"" 5 per 0 UNKNOWN, reset 1`,
	} {
		status := newRig(t, "- {key: k, rate_limit: {"+fields+"}}").send(request("k")).GetStatuses()[0]
		l := status.GetCurrentLimit()
		got := fmt.Sprintf("%q %d per %d %s, reset %d", l.GetName(), l.GetRequestsPerUnit(), l.GetUnitMultiplier().GetValue(), l.GetUnit(), status.GetDurationUntilReset().GetSeconds())
		if got != want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}

func TestBadCallsChangeNothing(t *testing.T) {
	r := newRig(t, counting)
	for name, spoil := range map[string]func(*rls.RateLimitRequest){
		"no domain":      func(q *rls.RateLimitRequest) { q.Domain = "" },
		"no descriptors": func(q *rls.RateLimitRequest) { q.Descriptors = nil },
		"too many": func(q *rls.RateLimitRequest) {
			q.Descriptors = append(q.Descriptors, request(make([]string, 256)...).Descriptors...)
		},
		"a huge cost":   func(q *rls.RateLimitRequest) { q.Descriptors[1].HitsAddend = wrapperspb.UInt64(1 << 63) },
		"no unit":       func(q *rls.RateLimitRequest) { q.Descriptors[1].Limit.Unit = typev3.RateLimitUnit_UNKNOWN },
		"an odd unit":   func(q *rls.RateLimitRequest) { q.Descriptors[1].Limit.Unit = 99 },
		"no window":     func(q *rls.RateLimitRequest) { q.Descriptors[1].Limit.UnitMultiplier = wrapperspb.UInt32(0) },
		"a vast window": func(q *rls.RateLimitRequest) { q.Descriptors[1].Limit.UnitMultiplier = wrapperspb.UInt32(1 << 31) },
	} {
		bad := request("group", "tenant @5")
		spoil(bad)
		if _, err := r.client.ShouldRateLimit(t.Context(), bad); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%s: got %v", name, err)
		}
	}
	oversized := request("group", "route")
	oversized.Descriptors[1].Entries[0].Value = string(make([]byte, maxCallBytes))
	if _, err := r.client.ShouldRateLimit(t.Context(), oversized); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("an oversized call: got %v", err)
	}
	r.expect("ok: 10", "group +0")
}

func TestEmptyDescriptorsAndEntriesAreCountedBeforeTheyAreDecoded(t *testing.T) {
	entries := protowire.AppendBytes([]byte{0x12}, bytes.Repeat([]byte{0x0a, 0}, 500_000))
	for want, wire := range map[string][]byte{"256 descriptors": bytes.Repeat([]byte{0x12, 0}, 500_000), "64 entries": entries} {
		var call received
		allocations := testing.AllocsPerRun(1, func() { _ = newCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(wire)}, &call) })
		if status.Code(call.err) != codes.InvalidArgument || !strings.Contains(call.err.Error(), want) || allocations > 100 {
			t.Errorf("got %v after %v allocations, want %q", call.err, allocations, want)
		}
	}
}

func TestACallDuringAReloadLeavesTheNewCountsAlone(t *testing.T) {
	const sliding = "- {key: route, rate_limit: {rate: 3/min, algorithm: sliding}}"
	r := newRig(t, counting)
	r.expect("ok: 19", "route @20")
	loaded, _ := loadText(t, "domain: edge\ndescriptors:\n"+sliding)
	commit, err := r.service.Prepare(Policy{Descriptors: loaded})
	if err != nil {
		t.Fatal(err)
	}
	r.send(request("route @20"))
	commit()
	r.expect("ok: 2", "route")
	r.reload(sliding, "")
	r.expect("ok: 1", "route")
}

func TestCallersMaySendAnyNumberOfDifferentOverrides(t *testing.T) {
	r := newRig(t, counting)
	for n := range 20_000 {
		if _, err := r.service.inForce.Load().decide(t.Context(), request(fmt.Sprintf("tenant=a @%d", n+1))); err != nil {
			t.Fatal(err)
		}
	}
	r.expect("ok: 9999", "tenant=a @30000")
}
