package admin

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/weir/weir/internal/policy/lookup"
	"github.com/weir/weir/internal/policy/rules"
)

const byAddress = "These limits count by an address or a claim, and may hold this caller too: address."

func TestAUserIsShownWithTheLimitsOfItsOrganisation(t *testing.T) {
	r := newRig(t, `
auth: {api_keys: [{user: bob, claims: {org: acme}, hash: "sha256:`+strings.Repeat("0", 64)+`"},
  {user: acme, claims: {org: globex}, hash: "sha256:`+strings.Repeat("1", 64)+`"}]}
limits:
  - {name: member, key: user, rate: 5/min}
  - {name: org, key: "claim:org", rate: 1/min, tiers: {pro: 9/min}}
  - {name: address, rate: 99/min}`)
	ticket := r.engine.Begin()
	defer ticket.Close()
	ticket.Request = rules.Request{Addr: netip.MustParseAddr("192.0.2.1"), User: "bob", Claims: map[string]string{"org": "acme"}}
	if err := ticket.Decide(t.Context()); err != nil {
		t.Fatal(err)
	}
	const spent = "org claim:acme 1/min 0 of 1 refused for 60 seconds, until 2030-01-01T00:01:00Z"
	r.wantKey("show", lookup.Query{Key: "bob"}, "member user:bob 5/min 4 of 5 passes", spent, byAddress)
	r.wantKey("show", lookup.Query{Limit: "org", Key: "acme"}, spent)
	r.wantKey("reset", lookup.Query{Key: "bob"}, "Reset member for user:bob.")
	r.wantKey("show", lookup.Query{Key: "bob"}, spent, byAddress)
	r.wantKey("reset", lookup.Query{Limit: "org", Key: "bob"}, "Reset org for claim:acme.")
	r.wantKey("reset", lookup.Query{Limit: "org", Key: "acme"}, "Reset org for claim:acme.")
	if got := r.call("POST /v1/overrides/set", "Bearer the-token", `{"limit":"org","key":"bob","rate":"5/min"}`).Body.String(); !strings.Contains(got, "claim:acme") {
		t.Errorf("an override by a member's name gave %s", got)
	}
}

func TestAnOverrideIsStoredUnderTheKeyThatRequestsHave(t *testing.T) {
	r := newRig(t, `limits: [{name: ip, rate: 1/min}, {name: mail, key: "query:to", normalize: email, rate: 1/min}, {name: basic, key: "header:Authorization", rate: 1/min}]`)
	for _, c := range [][3]string{
		{"ip", "ip:2001:db8::1", `"key":"ip:2001:db8::/56"`},
		{"ip", "ip:2001:db8::/56", `"key":"ip:2001:db8::/56"`},
		{"ip", "ip:::ffff:192.0.2.1", `"key":"ip:192.0.2.1"`},
		{"ip", "ip:nonsense", "is not an address"},
		{"mail", "query:V+1@Example.com", `"key":"query:v@example.com"`},
		{"mail", "ip:192.0.2.1", `"key":"ip:192.0.2.1"`},
		{"ip", "ip:192.0.2.0/24", "is not an address"},
		{"ip", "ip:2001:db8::/32", "is not one client"},
		{"mail", "ip:2001:db8::1", `"key":"ip:2001:db8::/56"`},
		{"mail", "ip:nonsense", "is not an address"},
		{"mail", "query:", "is empty"},
		{"basic", "Basic YW5uOnB3", `"key":"header:basic …"`},
		{"mail", "", "the key is empty"},
		{"basic", "Basic Ym9iOnB3", `"key":"header:basic …"`},
	} {
		answer := r.call(http.MethodPost+" /v1/overrides/set", "Bearer the-token", `{"limit":"`+c[0]+`","key":"`+c[1]+`","rate":"5/min"}`)
		if !strings.Contains(answer.Body.String(), c[2]) {
			t.Errorf("%s %q: got %s, want %s", c[0], c[1], answer.Body, c[2])
		}
	}
	if got := r.call("POST /v1/overrides/remove", "Bearer the-token", `{"limit":"basic","key":"header:basic …"}`); got.Code != http.StatusBadRequest {
		t.Errorf("removing by a label that two overrides have gave %d %s", got.Code, got.Body)
	}
}
