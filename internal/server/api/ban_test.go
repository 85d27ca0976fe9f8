package api_test

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/controls"
)

func TestBansAndOverridesHoldInTheAPIAndInForwardAuth(t *testing.T) {
	weir, clock := inMemory(t, `
api: {listen: 127.0.0.1:8081}
deny: [198.51.100.0/24]
exempt: [198.51.100.7]
limits: [{name: address, rate: 1/min, ban_for: 1h}, {name: member, key: user, rate: 1/min, match: {path: /none}}]`)
	forward := func(client string) result {
		return weir.send("GET /v1/forward-auth/caddy", "", forwardedHeaders(client)...)
	}
	check := func(limit, key string) result { return weir.ask("check", `{"limit":"`+limit+`","key":"`+key+`"}`) }
	for _, target := range []string{"203.0.113.0/24", "user:mallory"} {
		if err := weir.controls.AddBan(t.Context(), controls.Ban{Target: target, Term: weir.controls.NewTerm(time.Hour, "private")}); err != nil {
			t.Fatal(err)
		}
	}
	forward("198.51.100.7").expect(403, "not accepted").expectHeaders("Retry-After: ")
	check("address", "198.51.100.7").expect(403, "not accepted")
	forward("203.0.113.9").expect(403, "not accepted").expectHeaders("Retry-After: 3600")
	check("member", "mallory").expect(403, "not accepted")
	weir.ask("charge", `{"limit":"member","key":"mallory"}`).expect(200, "")

	check("address", "192.0.2.1").expect(200, "")
	check("address", "192.0.2.1").expect(429, `"retry_after":3600`)
	clock.Advance(10 * time.Minute)
	forward("192.0.2.1").expect(429, "for a time").expectHeaders("Retry-After: 3000", `RateLimit: "address";r=0;t=3000`)
	weir.ask("peek", `{"limit":"address","key":"192.0.2.1"}`).expect(200, `"allowed":false,"remaining":0,"retry_after":3000`)

	if err := weir.controls.SetOverride(t.Context(), "ip:192.0.2.2", controls.Override{Limit: "address", Rate: "9/min", Term: weir.controls.NewTerm(0, "")}); err != nil {
		t.Fatal(err)
	}
	forward("192.0.2.2").expect(200, "").expectHeaders("X-RateLimit-Remaining: 8")
	check("address", "192.0.2.2").expect(200, `"remaining":7`)
}

func TestChecksWithReceiptsAreBannedToo(t *testing.T) {
	weir, _ := inMemory(t, "api: {listen: 127.0.0.1:8081}\nlimits: [{name: probing, rate: 1/min, count_statuses: [404], ban_for: 1h}]")
	const check = `{"checks":[{"limit":"probing","key":"192.0.2.1"}],"receipt":true}`
	weir.send("POST /v1/check", check).expect(200, "")
	weir.send("POST /v1/check", check).expect(429, `"retry_after":3600`)
}
