package envoy

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatching(t *testing.T) {
	r := newRig(t, `
- {key: path, rate_limit: {unit: minute, requests_per_unit: 10}}
- {key: path, value: /health}
- {key: path, value: /free, rate_limit: {unlimited: true}}
- {key: path, value: "/files/*", rate_limit: {unit: minute, requests_per_unit: 20}}
- {key: path, value: "/f*/*.png", rate_limit: {unit: minute, requests_per_unit: 30}}
- {key: path, value: /files/big, rate_limit: {unit: minute, requests_per_unit: 40}}
- key: team
  descriptors: [{key: user, rate_limit: {unit: minute, requests_per_unit: 50}}]
- key: team
  value: red
  descriptors: [{key: robot, rate_limit: {unit: minute, requests_per_unit: 60}}]
- key: bucket
  value: "tmp-*"
  share_threshold: true
  descriptors: [{key: user, rate_limit: {unit: minute, requests_per_unit: 70}}]
- {key: a, value: b_c, rate_limit: {unit: minute, requests_per_unit: 80}}
- {key: generic_key_slow, rate_limit: {unit: minute, requests_per_unit: 3}}
- {key: any, value: "*", rate_limit: {unit: minute, requests_per_unit: 90}}
- {key: any, rate_limit: {unit: minute, requests_per_unit: 5}}
`)
	for _, step := range [][2]string{
		{"path=/a", "9"}, {"path=/a", "8"}, {"path=/b", "9"}, // each value apart
		{"path=/health", "none"}, {"path=/free", "4294967295"},
		{"path=/files/big", "39"},                           // exact before wildcard
		{"path=/files/a.png", "19"}, {"path=/files/", "19"}, // the first wildcard
		{"path=/fonts/a.png", "29"},
		{"team=blue", "none"}, {"path=/a user=bob", "none"}, {"team=blue user=bob more=x", "none"}, // depths must agree
		{"team=blue user=bob", "49"}, {"team=green user=bob", "49"},
		{"team=red user=bob", "none"}, // no backtracking
		{"team=x|y user=z", "49"}, {"team=x user=y|z", "49"},
		{"bucket=tmp-1 user=bob", "69"}, {"bucket=tmp-2 user=bob", "68"}, {"bucket=tmp-2 user=eve", "69"},
		{"a=b_c", "79"}, {"a_b=c", "none"},
		{"generic_key=slow", "2"}, {"generic_key=slow", "1"}, {"generic_key=fast", "none"},
		{"any=", "89"}, {"other=x", "none"}, {"", "none"},
	} {
		r.expect("ok: "+step[1], step[0])
	}

	elsewhere := request("path=/a", "path=/a @1")
	elsewhere.Domain = "unknown"
	if got := brief(r.send(elsewhere)); got != "ok: none none" {
		t.Errorf("an unknown domain: got %q", got)
	}
}

func TestReplaces(t *testing.T) {
	r := newRig(t, `
- {key: user, rate_limit: {name: default, unit: minute, requests_per_unit: 5}}
- {key: plan, value: pro, rate_limit: {unit: minute, requests_per_unit: 50, replaces: [{name: default}]}}
- {key: plan, value: staff, rate_limit: {unlimited: true, replaces: [{name: default}]}}
`)
	r.expect("ok: none 49", "user=bob", "plan=pro")
	r.expect("ok: 4294967295 none", "plan=staff", "user=bob")
	r.expect("ok: 4", "user=bob")
}

func TestWildcardsAgreeWithRegularExpressions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab*]{0,3}\*[ab*]{0,3}`).Draw(t, "pattern")
		text := rapid.StringMatching(`[ab]{0,6}`).Draw(t, "text")
		want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(text)
		if got := matches(strings.Split(pattern, "*"), text); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestLongAndOddPathsKeepTheirOwnCounts(t *testing.T) {
	long := strings.Repeat("x", 300)
	r := newRig(t, `
- {key: k, value: `+long+`1, rate_limit: {unit: minute, requests_per_unit: 5}}
- {key: k, value: `+long+`2, rate_limit: {unit: minute, requests_per_unit: 5}}
- {key: k, value: "\x01é", rate_limit: {unit: minute, requests_per_unit: 5}}
- {key: k, value: a/b, rate_limit: {unit: minute, requests_per_unit: 5}}
- {key: k, value: a, descriptors: [{key: b, rate_limit: {unit: minute, requests_per_unit: 5}}]}
`)
	r.expect("ok: 4 4 4 4 4", "k="+long+"1", "k="+long+"2", "k=\x01é", "k=a/b", "k=a b=")
}
