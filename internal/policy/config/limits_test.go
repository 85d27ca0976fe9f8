package config

import (
	"strings"
	"testing"
)

func TestLimitsThatCannotWorkAreMistakes(t *testing.T) {
	for fields, want := range map[string]string{
		"rate: 1/day, time_zone: Europe/Berlin":                  "fixed",
		"rate: 1/day, algorithm: fixed, time_zone: Mars/Olympus": "Mars/Olympus",
		"rate: 1/s, key: global, ban_for: 1h":                    "would ban everyone",
		"in_flight: 1, ban_for: 1h":                              "ban_for has no effect",
		"in_flight: 1, key: global, fair_by: ip":                 "without max_wait",
		"in_flight: 1, fair_by: ip, max_wait: 1s":                "the same as key",
		"in_flight: 1, fair_by: 'field:a', max_wait: 1s":         "before their bodies are read",
		"rate: 1/s, key: given, max_wait: 1s":                    "max_wait has no effect",
		"rate: 1/s, cost_from: llm, cost_header: X-Cost":         "cost_header has no effect",
		"rate: 1/s, cost_from: 'json:choices.0.units'":           "without array indexes",
		"rate: 1/s, tiers: {pro: 2/s, Pro: 3/s}":                 `the tier "Pro" is already on line`,
		"rate: 1/s, normalize: phone":                            "unknown normalize",
	} {
		if _, err := Parse("weir.yaml", []byte("limits: [{name: l, "+fields+"}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}

func TestAClaimNeedsATokenOrAKeyThatHasIt(t *testing.T) {
	for claim, want := range map[string]int{"org": 0, "team": 1} {
		s, err := Parse("weir.yaml", []byte(`
listen: 127.0.0.1:8080
routes: [{upstream: "http://127.0.0.1:3000", auth: api-key}]
auth: {api_keys: [{user: ann, claims: {org: acme}, hash: "sha256:`+strings.Repeat("1", 64)+`"}]}
limits: [{name: l, rate: 1/s, key: "claim:`+claim+`"}]`))
		if err != nil {
			t.Fatal(err)
		}
		if notes := s.Notes(); len(notes) != want {
			t.Errorf("claim:%s: got the notes %v", claim, notes)
		}
	}
}
