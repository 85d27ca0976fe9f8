package rules

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/weir/weir/internal/policy/config"
)

func (r *rig) wantCounts(limit string, want countingMeter) {
	r.t.Helper()
	if got := *r.counts[limit]; got != want {
		r.t.Errorf("%s counted %+v, want %+v", limit, got, want)
	}
}

func TestARefusalSpendsNothingFromOtherLimits(t *testing.T) {
	r := newRig(t, `
limits:
  - {name: group, rate: 10/min}
  - {name: route, rate: 3/min, match: {path: /a/login}}
  - {name: trial, rate: 2/min, shadow: true}`)
	r.want(request("/a/login"), 200, 200, 200, 429)
	r.want(request("/a//login"), 429)
	r.wantLeft("group", "192.0.2.1", 7)
	r.wantCounts("group", countingMeter{admitted: 3})
	r.wantCounts("route", countingMeter{admitted: 3, refused: 2})

	ticket, status := r.open(request("/"))
	if shadows := slices.Collect(ticket.WouldRefuse); status != 200 || !slices.Equal(shadows, []string{"trial"}) {
		t.Errorf("got %d, with %v refusing in shadow", status, shadows)
	}
	r.wantCounts("trial", countingMeter{admitted: 2, wouldRefuse: 4})
}

func TestTiersOverridesAndCosts(t *testing.T) {
	r := newRig(t, `
limits:
  - name: api
    key: user
    rate: 2/min
    cost: 2
    tiers: {pro: 6/min, staff: unlimited}
    overrides: {carol: 4/min}`)
	r.want(request("/", "user: alice", "tier: unknown"), 200, 429)
	r.want(request("/", "user: alice", "tier: pro"), 200, 200, 429)
	r.want(request("/", "user: alice", "tier: staff"), 200, 200)
	r.want(request("/", "user: carol", "tier: pro"), 200, 200, 429)
	r.want(request("/", "user: dave", "tier: Pro"), 200, 200, 200, 429)
	r.wantEvents("api lacks unknown", "api lacks unknown")
}

func TestAnOrganisationAndItsMembers(t *testing.T) {
	r := newRig(t, `limits: [{name: org, key: "claim:org", rate: 3/min, overrides: {big: 9/min}}, {name: member, key: user, rate: 2/min}]`)
	r.want(request("/", "user: alice", "org: acme"), 200, 200, 429)
	r.want(request("/", "user: bob", "org: acme"), 200, 429)
	r.want(request("/", "user: carol", "org: big"), 200)
	r.wantLeft("org", "big", 8)
	if got, want := r.planned(request("/", "user: dave")), "org=ip:192.0.2.1 member=user:dave"; got != want {
		t.Errorf("without the claim: got %q, want %q", got, want)
	}
}

func TestOneMailboxHasOneAllowance(t *testing.T) {
	r := newRig(t, `limits: [{name: l, key: "query:e", normalize: email, rate: 1/min}]`)
	for want, spellings := range map[string][]string{
		"v@example.com":   {"v%2B1@example.com", "V%2B2%2B3@Example.COM", "+v@example.com.", "%22v%22@example.com"},
		"v.w@example.com": {"v.w@example.com"},
		"vw@gmail.com":    {"v.w@gmail.com", "V.W%2Bx@googlemail.com"},
		"a+b":             {"A%2Bb"},
	} {
		for _, spelling := range spellings {
			if got := r.planned(request("/?e=" + spelling)); got != "l=query:"+want {
				t.Errorf("%s: got %s, want %s", spelling, got, want)
			}
		}
	}
}

func TestADailyQuotaEndsAtLocalMidnight(t *testing.T) {
	r := newRig(t, `limits: [{name: l, rate: 1/day, algorithm: fixed, time_zone: Asia/Tokyo, tiers: {pro: 2/day, trial: 1/hour}}]`)
	r.want(request("/"), 200) // at 09:00 there
	r.wantRefusal(request("/"), OverRate, 15*time.Hour)
	r.want(request("/", "tier: pro"), 200)
	r.wantRefusal(request("/", "tier: pro"), OverRate, 15*time.Hour)
}

func TestARefusedCallersBodyIsNotRead(t *testing.T) {
	const routes = "routes: [{upstream: 'a:1'}, {upstream: 'b:1', path: /private, method: DELETE, auth: api-key}]\n"
	for path, other := range map[string]string{
		"/field": `key: "field:email"`, "/method": "match: {method: DELETE}", "/llm": "cost_from: llm", "/private": "match: {path: /none}",
	} {
		r := newRig(t, routes+"limits: [{name: address, rate: 1/min}, {name: other, rate: 1000/min, "+other+"}]")
		r.want(request("POST "+path, asForm, "body: email=a"), 200)
		ticket, unread := r.Begin(), io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
		ticket.Request = request("POST "+path, asForm)
		ticket.Body = new(unread)
		_, err := ticket.RequiredAuth(t.Context(), must(ticket.Route()))
		if err == nil && !ticket.Decided {
			err = ticket.Decide(t.Context())
		}
		if err != nil || ticket.Admitted || ticket.RetryAfter() != time.Minute || *ticket.Body != unread {
			t.Errorf("%s: error %v, wait %s, read %t", path, err, ticket.RetryAfter(), *ticket.Body != unread)
		}
		r.wantCounts("address", countingMeter{admitted: 1, refused: 1})
	}
}

func TestExemptions(t *testing.T) {
	r := newRig(t, `
exempt: [10.0.0.0/8, {path: /healthz, method: GET}, {user: ops, address: 198.51.100.0/24}]
limits:
  - {name: a, rate: 1/s, key: global, exempt: {user: alice}}
  - {name: b, rate: 1/s, key: global}`)
	for want, requests := range map[string][]Request{
		"":          {request("/", "from: 10.1.2.3"), request("/", "from: ::ffff:10.1.2.3"), request("/healthz"), request("/", "user: ops", "from: 198.51.100.7")},
		"b=global:": {request("/", "user: alice")},
		"a=global: b=global:": {
			request("/", "user: ops"), request("/", "user: Alice"), request("POST /healthz"), request("/HEALTHZ"),
			request("/healthz.json"), request("/healthz/../login"), request("/healthz/%2e%2e/login"), request("/login/../healthz"),
		},
	} {
		for _, request := range requests {
			if got := r.planned(request); got != want {
				t.Errorf("%+v: got %q, want %q", request, got, want)
			}
		}
	}
}

func TestAFailedAuthenticationSpendsOnlyLimitsKeyedByAddress(t *testing.T) {
	r := newRig(t, `
limits:
  - {name: address, rate: 1/s}
  - {name: user, rate: 1/s, key: user}
  - {name: org, rate: 1/s, key: "claim:org"}
  - {name: both, rate: 1/s, key: [ip, user]}
  - {name: api-key, rate: 1/s, key: "header:X-Api-Key"}
  - {name: pair, rate: 1/s, key: [ip, path]}
  - {name: everyone, rate: 1/s, key: global}
  - {name: tenant, rate: 1/s, key: "header:X-Tenant"}
  - {name: twice, rate: 1/s, key: "query:q"}
  - {name: body, rate: 1/s, key: "field:e"}`)
	failed := request("/?q=1&q=2", "X-Tenant: victim", "body: {")
	failed.AuthFailed = true
	if got, want := r.planned(failed), "address=ip:192.0.2.1 pair=ip:192.0.2.1|path:/"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLimitsThatNeedWhatAFrontEndLacksAreSkipped(t *testing.T) {
	r := newRig(t, `
limits:
  - {name: body, rate: 1/min, key: "field:e"}
  - {name: busy, rate: 3/min, in_flight: 1}`)
	asked := request("/")
	asked.Lacks = config.NeedsBody | config.NeedsEnd
	r.open(asked)
	r.want(asked, 200, 200, 429)
}

func (r *rig) settle(ticket *Ticket, status int, cost string) {
	r.t.Helper()
	gone, cancel := context.WithCancel(r.t.Context())
	cancel()
	for range 2 { // the second time changes nothing
		if err := ticket.Settle(gone, status, http.Header{"X-Cost": {cost}}); err != nil {
			r.t.Fatal(err)
		}
	}
}

func TestCountedStatusesReserveFirst(t *testing.T) {
	r := newRig(t, "limits: [{name: misses, rate: 2/min, count_statuses: 4xx}, {name: all, rate: 9/min}]")
	first, _ := r.open(request("/"))
	second, _ := r.open(request("/"))
	r.want(request("/"), 429)
	r.settle(first, 200, "")
	r.settle(second, 404, "")
	r.wantLeft("misses", "192.0.2.1", 1)
	r.wantLeft("all", "192.0.2.1", 7)
	r.want(request("/"), 200, 429) // never settled, so it stays spent
}

func TestAResponseHeaderSetsTheCost(t *testing.T) {
	for _, algorithm := range []string{"sliding", "fixed", "token-bucket"} {
		for rule, left := range map[string]map[string]int64{
			"cost: 5": {"20": 80, "2": 98, "0": 100, "2.5": 97, "": 95, "-1": 95, "NaN": 95, "many": 95, "500": 0, "1e30": 0},
			"cost: 0": {"20": 80, "1": 99, "0": 100, "": 99},
		} {
			for cost, want := range left {
				r := newRig(t, fmt.Sprintf("limits: [{name: l, rate: 100/hour, algorithm: %s, cost_header: X-Cost, %s}]", algorithm, rule))
				ticket, _ := r.open(request("/"))
				r.clock.Advance(time.Second)
				r.settle(ticket, 200, cost)
				r.wantLeft("l", "192.0.2.1", want)
				if got := ticket.Ops[0].Remaining; got != want {
					t.Errorf("%s, %s and a header of %q: the headers would say %d left, want %d", algorithm, rule, cost, got, want)
				}
				if want == 0 {
					r.want(request("/"), 429)
				}
			}
		}
	}
}

func TestInFlightCaps(t *testing.T) {
	const policy = "limits: [{name: busy, in_flight: 2}, {name: rate, rate: 4/min}, {name: trial, in_flight: 1, shadow: true}]"
	r := newRig(t, policy)
	first, _ := r.open(request("/"))
	second, _ := r.open(request("/"))
	r.wantCounts("trial", countingMeter{admitted: 1, wouldRefuse: 1})
	r.load(policy)
	third, _ := r.open(request("/"))
	if got := third.Refusers(); !slices.Equal(got, []string{"busy"}) || third.RetryAfter() != time.Second {
		t.Errorf("after a reload, a third request got %+v", got)
	}
	r.wantLeft("rate", "192.0.2.1", 2)
	r.want(request("/", "from: 192.0.2.2"), 200)

	first.Close()
	r.want(request("/"), 200)
	last, _ := r.open(request("/"))
	both, _ := r.open(request("/"))
	if got := both.Refusers(); both.RetryAfter() != time.Minute || !slices.Equal(got, []string{"rate", "busy"}) {
		t.Errorf("refused by a cap and a rate: %+v", got)
	}
	second.Close()
	last.Close()
	r.open(request("/")) // refused by the rate, so it holds no place
	if held := r.lookup("busy", "192.0.2.1", "").InUse; held != 0 {
		t.Errorf("places still held: %v", held)
	}
}

func TestParallelRequestsNeverPassACap(t *testing.T) {
	r := newRig(t, "limits: [{name: l, in_flight: 3, rate: 500/min}]")
	r.Limit("l").Meter = noMeter{}
	var inside, admitted atomic.Int64
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for admitted.Load() < 500 {
				ticket, status := r.open(request("/"))
				if status == 200 {
					if admitted.Add(1); inside.Add(1) > 3 {
						t.Error("more than 3 in flight")
					}
					inside.Add(-1)
				}
				ticket.Close()
			}
		})
	}
	callers.Wait()
	if r.want(request("/"), 429); admitted.Load() != 500 {
		t.Errorf("%d were admitted, want 500", admitted.Load())
	}
}

// policyOf has n routes and n limits, of which a request for /service1 meets one of each.
func policyOf(n int) string {
	var routes, limits strings.Builder
	for i := range n {
		fmt.Fprintf(&routes, "- {path: /service%d, upstream: 'a:1'}\n", i)
		fmt.Fprintf(&limits, "- {name: l%d, match: {path: /service%[1]d}, algorithm: fixed, rate: 1000000000/s}\n", i)
	}
	return "routes:\n" + routes.String() + "limits:\n" + limits.String()
}

func TestARequestAllocatesOnlyItsKey(t *testing.T) {
	ticket, sent := newRig(t, policyOf(100)).Begin(), request("/service1/items/7")
	allocs := testing.AllocsPerRun(100, func() {
		ticket.Request, ticket.address = sent, ""
		if _, err := ticket.Route(); err != nil || ticket.Decide(t.Context()) != nil || !ticket.Admitted {
			t.Fatal("not admitted")
		}
	})
	if allocs > 1 {
		t.Errorf("%v allocations", allocs)
	}
}

func BenchmarkRequest(b *testing.B) {
	for _, path := range []string{"/service1/items/7", "/service1/Items/a%20b"} {
		for _, n := range []int{3, 1000} {
			r, sent := newRig(b, policyOf(n)), request(path)
			b.Run(fmt.Sprintf("rules=%d/plain=%t", n, isPlain(path)), func(b *testing.B) {
				for b.Loop() {
					ticket := r.Begin()
					ticket.Request = sent
					if _, err := ticket.Route(); err != nil || ticket.Decide(context.Background()) != nil || !ticket.Admitted {
						b.Fatal("not admitted")
					}
					ticket.Close()
				}
			})
		}
	}
}
