package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func mistakesIn(t *testing.T, policy string) Mistakes {
	t.Helper()
	_, err := Parse("weir.yaml", []byte(policy))
	mistakes, ok := errors.AsType[Mistakes](err)
	if !ok {
		t.Fatalf("no mistakes (%v) in:\n%s", err, policy)
	}
	return mistakes
}

// In each policy, ^ marks where its one mistake is.
func TestEachMistakeHasAPlaceAndAHint(t *testing.T) {
	const jwt = "auth: {jwt: {issuer: a, audience: b, "
	for policy, want := range map[string]string{
		"^":                              "the file is empty",
		"^# only a comment":              "the file is empty",
		"^- a":                           "its fields are admin, api",
		"^limts: []":                     `did you mean "limits"?`,
		"^zzz: 1":                        "use one of admin, api",
		"log: {}\n^log: {}":              "already on line 1",
		"log: {}\n^---\nlog: {}":         "a second YAML document",
		"log:\n^\taccess: true":          "with spaces",
		"store: redis://h?prefix=shop^:": "ends in a colon needs quotes",
		"routes: [{upstream: 'x:1', ^root: /srv}]":          "root is not supported in a route: Weir serves no files",
		"secret: ^!a-secret-of-some-length":                 "needs quotes",
		"secret: ^&a-secret-of-some-length":                 "needs quotes",
		"log: {access: ^maybe}":                             "use true or false",
		"log: {format: ^jsno}":                              `did you mean "json"?`,
		"log: {^format:json}":                               "space after the colon",
		"listen: ^8080":                                     "has no routes",
		"admin: {listen: ^http://x:1}":                      "such as 127.0.0.1:8080",
		"admin: {listen: ^'127.0.0.1:99999'}":               "such as 127.0.0.1:8080",
		"^admin:":                                           "listen is missing",
		"api: {listen: 1}\nadmin: {listen: ^1}":             "also the address on line 1",
		"api: ^{listen: ':8081'}":                           "with no credential",
		"envoy: ^{listen: 'example.com:1', descriptors: d}": "with no credential",
		"tls: {cert: ^gone.pem, key: testdata/full.yaml}":   "name a readable file",
		"secret: ^${WEIR_TEST_UNSET}":                       "WEIR_TEST_UNSET is not set",
		"secret: ^short":                                    "at least 16",
		"store: ^127.0.0.1:6379":                            "redis://",
		"trusted_proxies: [10.0.0.0/8, ^10.0.0.0/33]":       "such as 192.0.2.7",
		"server: {idle_timeout: ^30}":                       "such as 30s",
		"server: {max_header_size: ^lots}":                  "such as 64KiB",
		"exempt: [^{}]":                                     "exempt everything",
		"exempt: [{^user: }]":                               "has no value",

		"routes: [{upstream: 'x:1', auth: [api-key, ^none]}]":                "use none alone",
		"limits: [{name: a, rate: 1/s, overrides: {^'2001:db8::/32': 2/s}}]": "write 2001:db8::/56",

		"routes: [^{path: /}]":                                         "upstream is missing",
		"routes: [{upstream: ^'ftp://x'}]":                             "such as http://127.0.0.1:3000",
		"routes: [{upstream: 'x:1', path: ^api}]":                      "start with a slash",
		"routes: [{upstream: 'x:1', path: ^'/u/{id}'}]":                "/users/*/posts",
		"routes: [{upstream: 'x:1', host: ^'x:80'}]":                   "without a scheme or a port",
		"routes: [{upstream: 'x:1', host: ^*.example.com }]":           "quote a value",
		"routes: [{upstream: 'x:1', method: ^'GET, POST'}]":            "[POST, PUT]",
		"routes: [{upstream: 'x:1', auth: ^jwt}]":                      "no tokens are described",
		"routes: [{upstream: 'x:1', auth: ^apikey}]":                   `did you mean "api-key"?`,
		"routes: [{upstream: 'x:1', ^auth: }]":                         "has no value",
		"routes:\n- {upstream: 'x:1'}\n- ^{upstream: 'x:2', path: //}": "already on line 2",

		"limits: [^{rate: 1/s}]":                                              "name is missing",
		"limits:\n  - ^name: a\n    key: ip":                                  "rate is missing",
		"limits: [{name: a, ^rte: 1/s}]":                                      `did you mean "rate"?`,
		"limits: [{name: a, rate: 1/s}, {name: ^A, rate: 1/s}]":               "already on line 1",
		"limits: [{name: ^login/a, rate: 1/s}]":                               "Weir's own",
		"limits: [{name: a, rate: ^100}]":                                     "such as 5/s",
		"limits: [{name: a, rate: ^0/s}]":                                     "from 1 to",
		"limits: [{name: a, rate: ^5/month}]":                                 "fixed algorithm",
		"limits: [{name: a, rate: 1/s, burst: ^5}]":                           "only the token-bucket",
		"limits: [{name: a, rate: 1/s, burst: 5, algorithm: ^leaky}]":         "use sliding, fixed or token-bucket",
		"limits: [{name: a, rate: 1/s, key: ^header}]":                        "header:NAME",
		"limits: [{name: a, rate: 1/s, key: ^[ip, given]}]":                   "cannot be part of a list",
		"limits: [{name: a, rate: 1/s, cost: ^2}]":                            "never fits",
		"limits: [{name: a, rate: 1/s, cost: ^0}]":                            "counts nothing",
		"limits: [{name: a, rate: 9/s, cost: 5, tiers: {t: ^4/s}}]":           "never fits",
		"limits: [{name: a, rate: 1/s, overrides: {^bob: 2/s}}]":              "is not an address",
		"limits: [{name: a, rate: 1/s, count_statuses: ^600}]":                "4xx",
		"limits: [{name: a, rate: 1/s, match: {path: ^[]}}]":                  "has no value",
		"limits: [{name: a, rate: 1/s, ^match: }]":                            "has no value",
		"limits: [{name: a, rate: 1/s, key: given, match: ^{path: /a}}]":      "no effect",
		"limits: [{name: a, in_flight: 1, count_statuses: ^401}]":             "no effect",
		"limits: [{name: a, rate: 1/s, cost: ^99999999999999999999}]":         "whole number",
		"auth: {api_keys: [{user: a, hash: ^abc}]}":                           "weir api-key new",
		"auth: {jwt: ^{issuer: a, audience: b}}":                              "either jwks or secret",
		jwt + "jwks: ^'http://id.example.com/keys'}}":                         "over https",
		jwt + "jwks: 'https://id.example.com', algorithms: [RS256, ^HS256]}}": "does not go with",
		jwt + "jwks: 'https://id.example.com', algorithms: ^none}}":           "does not go with",
	} {
		before, after, _ := strings.Cut(policy, "^")
		place := fmt.Sprintf("weir.yaml:%d:%d: ", strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n"))
		got := mistakesIn(t, before+after)
		if len(got) != 1 || !strings.HasPrefix(got.Error(), place) || !strings.Contains(got.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s... %s", policy, got, place, want)
		}
	}
}

func TestAllMistakesComeAtOnceInOrder(t *testing.T) {
	var lines []int
	for _, m := range mistakesIn(t, "limits:\n- {name: a, rate: x}\n- {name: b, rate: 1/s, key: y}\nroutes: [{}]\nlisen: 1") {
		lines = append(lines, m.Line)
	}
	if fmt.Sprint(lines) != "[2 3 4 5]" {
		t.Errorf("mistakes on lines %v", lines)
	}
}

func TestNoMistakeQuotesASecret(t *testing.T) {
	for _, policy := range []string{
		"secret: hunter2",
		"secret: [hunter2",
		`secret: "hunter2`,
		"store: redis://:hunter2@host:port",
		"api: {listen: 1, token:hunter2}",
		"api: {listen: 1, token hunter2}",
		"api: {listen: 1, token=hunter2}",
		"secret: *hunter2",
		"auth: {api_keys: [{weir_hunter2hunter2hunter2hunter2: alice}]}",
		"limits: [{name: a, rate: 1/s, key: 'header:X-Key', overrides: {hunter2: 2/s, hunter2: 3/s}}]",
		"tls: {cert: testdata/full.yaml, key: LS0tLShunter2}",
		"api: {listen: 1, token: hunter2}",
		"auth: {api_keys: [{user: a, hash: hunter2}]}",
		"auth: {api_keys: [{user: a, key: hunter2}]}",
		"auth: {api_keys: [hunter2]}",
		"auth: {jwt: {secret: hunter2}}",
		"routes: [{upstream: 'http://bob:hunter2@host'}]",
		"routes: [{upstream: 'http://host/?token=hunter2'}]",
		"tls: {cert: testdata/full.yaml, key: \"-----BEGIN PRIVATE KEY-----\\nhunter2\"}",
	} {
		if got := mistakesIn(t, policy); strings.Contains(got.Error(), "hunter2") {
			t.Errorf("%s\n%v", policy, got)
		}
	}
}

func TestHugeInputIsRefused(t *testing.T) {
	laughs := "limits:\n- &a0 {name: a}\n"
	for i := range 30 {
		laughs += fmt.Sprintf("- &a%d {<<: [*a%d, *a%[2]d, *a%[2]d]}\n", i+1, i)
	}
	for policy, want := range map[string]string{
		strings.Repeat("[", 100_000):                         "depth",
		strings.Repeat("- ", 100_000):                        "depth",
		"limits:\n" + strings.Repeat("- {rate: 1/s}\n", 257): "apply to one request",
		"log: &a {<<: *a}":                                   "into itself",
		laughs:                                               "use fewer aliases",
	} {
		if got := mistakesIn(t, policy); !strings.Contains(got.Error(), want) {
			t.Errorf("%.40s: got %.200v, want %s", policy, got, want)
		}
	}
	if _, err := Load(saved(t, t.TempDir(), "weir.yaml", strings.Repeat("#", maxFileSize+1))); err == nil || !strings.Contains(err.Error(), "larger than") {
		t.Errorf("an oversized file: %v", err)
	}
}

func TestNotesNameRulesThatCannotWork(t *testing.T) {
	const limits = `
routes: [{upstream: "x:1"}]
limits:
  - {name: plain, rate: 1/s}
  - {name: body, rate: 1/s, key: "field:email"}
  - {name: status, rate: 1/s, count_statuses: 401}
  - {name: cost, rate: 1/s, cost_header: X-Cost}
  - {name: busy, rate: 1/s, tiers: {free: {in_flight: 1}}}
  - {name: user, rate: 1/s, key: user}
  - {name: given, rate: 1/s, key: given}`
	for listener, want := range map[string]string{"api: {listen: 1}": "body status cost busy", "listen: 1": "user given"} {
		var named []string
		for _, note := range settingsOf(t, listener+limits).Notes() {
			named = append(named, strings.Split(note.Text, `"`)[1])
		}
		if got := strings.Join(named, " "); got != want {
			t.Errorf("with %s, the notes name %q, want %q", listener, got, want)
		}
	}
}

func TestNotesOnWhatWouldSilentlyDoNothing(t *testing.T) {
	withTier := func(tier string) string {
		return "auth: {api_keys: [{hash: 'sha256:" + strings.Repeat("1", 64) + "', user: a, tier: " + tier + "}]}\n" +
			"limits: [{name: l, rate: 1/s, tiers: {pro: 2/s}}]"
	}
	for policy, want := range map[string]string{
		"routes: [{upstream: 'x:1'}]": "add listen: 127.0.0.1:8080",
		withTier("pros"):              `the tier "pro", but the API keys have "pros"`,
		withTier("pro"):               "[]",
		withTier("free"):              "[]",
	} {
		if got := fmt.Sprint(settingsOf(t, policy).Notes()); !strings.Contains(got, want) {
			t.Errorf("%s\ngot %s, want %s", policy, got, want)
		}
	}
}
