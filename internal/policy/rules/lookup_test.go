package rules

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/controls"
)

func TestAnUnlimitedTiersUseIsCounted(t *testing.T) {
	for _, algorithm := range []string{"sliding", "fixed", "token-bucket"} {
		r := newRig(t, "limits: [{name: l, key: user, rate: 2/min, algorithm: "+algorithm+", tiers: {staff: unlimited}}]")
		r.want(request("/", "user: alice", "tier: staff"), 200, 200, 200, 200)
		if s := r.lookup("l", "alice", "staff"); !s.Unlimited || s.Used != 4 || s.Reason != Passed {
			t.Errorf("%s: found %+v", algorithm, s)
		}
		if err := r.Limit("l").Reset(t.Context(), "user:alice"); err != nil {
			t.Fatal(err)
		}
		if s := r.lookup("l", "alice", "staff"); !s.Idle() {
			t.Errorf("%s: after a reset, found %+v", algorithm, s)
		}
	}
}

func TestAnOperatorsOverrideComesFirst(t *testing.T) {
	r := newRig(t, "limits: [{name: l, key: user, rate: 1/min, tiers: {pro: 2/min}, overrides: {alice: 3/min}}]")
	override := controls.Override{Limit: "l", Rate: "4/min", Term: r.controls.NewTerm(time.Hour, "")}
	if err := r.controls.SetOverride(t.Context(), "user:alice", override); err != nil {
		t.Fatal(err)
	}
	alice := request("/", "user: alice", "tier: pro")
	r.want(alice, 200, 200, 200, 200, 429)
	if s := r.lookup("l", "alice", "pro"); s.Override == nil || s.Used != 4 || s.RetryAfter != time.Minute {
		t.Errorf("found %+v", s)
	}
	r.clock.Advance(time.Hour)
	r.want(alice, 200, 200, 200, 429)
	for _, unsuitable := range []controls.Override{{InFlight: 2}, {Burst: 5}, {Rate: "1/month"}} {
		if r.Limit("l").CheckOverride(&unsuitable) == nil {
			t.Errorf("%+v was accepted", unsuitable)
		}
	}
}

func TestTheKeysThatHoldACaller(t *testing.T) {
	r := newRig(t, `
limits:
  - {name: address, rate: 1/s, exempt: {path: /free}}
  - {name: member, rate: 1/s, key: user, exempt: {user: ops}}
  - {name: org, rate: 1/s, key: "claim:org"}
  - {name: all, rate: 1/s, key: global}
  - {name: header, rate: 1/s, key: "header:X-Key"}
  - {name: page, rate: 1/s, key: [ip, path]}`)
	addr := netip.MustParseAddr("192.0.2.1")
	for want, caller := range map[string]Caller{
		"address=ip:192.0.2.1 member=ip:192.0.2.1 org=ip:192.0.2.1 all=global:(shared) header=ip:192.0.2.1(fallback) page?": {Addr: addr},
		"member=user:alice org=claim:acme all=global:(shared) address? header? page?":                                       {User: "alice", Claims: map[string]string{"org": "acme"}},
		"all=global:(shared) address? org? header? page?":                                                                   {User: "ops"},
	} {
		keys, unknown := r.KeysOf(caller)
		var got []string
		for _, k := range keys {
			got = append(got, fmt.Sprint(k.Limit.Name, "=", k.Key, map[bool]string{true: "(shared)"}[k.Shared], map[bool]string{true: "(fallback)"}[k.Fallback]))
		}
		for _, l := range unknown {
			got = append(got, l.Name+"?")
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v: got %v, want %s", caller, got, want)
		}
	}
}
