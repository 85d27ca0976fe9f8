package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/internal/policy/lookup"
	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/docstest"
)

const usagePath = "/.weir/usage"

// usageOf returns the caller's name and each limit's "name used/capacity", with a mark on those that refuse.
func usageOf(t *testing.T, url string, headers ...string) string {
	t.Helper()
	a := get(t, url+usagePath, headers...)
	equal(t, "the answer to a usage call", fmt.Sprint(a.status, a.header["Content-Type"], a.header["Cache-Control"]), "200 [application/json] [no-store]")
	var usage lookup.Usage
	must(t, json.Unmarshal([]byte(a.body), &usage))
	text := usage.User + ":"
	for _, l := range usage.Limits {
		if text += fmt.Sprintf(" %s %d/%d", l.Limit, l.Used, l.Capacity); l.Refused {
			text += "!"
		}
	}
	return text
}

func TestUsage(t *testing.T) {
	t.Parallel()
	const secret = "a-shared-key-of-thirty-two-bytes"
	s := binarytest.Serve(t, fmt.Sprintf(`
listen: $LISTEN
admin: {listen: $ADMIN, token: admin-token}
trusted_proxies: [127.0.0.1]
deny: [192.0.2.0/24]
auth:
  jwt: {secret: %s, issuer: id, audience: web}
  api_keys:
    - {hash: "sha256:%x", user: ann, claims: {org: acme}}
    - {hash: "sha256:%x", user: cy, tier: Top, claims: {org: globex}}
routes:
  - {host: api.example, upstream: "%s", auth: api-key, cors: {origins: "https://app.example", credentials: true, methods: POST}}
  - {path: /docs, upstream: "%[4]s", cors: {origins: "https://docs.example"}}
limits:
  - {name: member, key: user, rate: 2/hour, tiers: {top: unlimited}}
  - {name: org, key: "claim:org", rate: 9/hour}
  - {name: address, rate: 4/hour}
  - {name: everyone, key: global, rate: 100/hour}
  - {name: session, key: "header:X-Session", rate: 100/hour}
  - {name: trial, key: user, rate: 1/hour, shadow: true}
`, secret, sha256.Sum256([]byte("ann")), sha256.Sum256([]byte("cy")), echo(t, "app")))
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"iss": "id", "aud": "web", "sub": "bob", "org": "acme", "exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte(secret))
	must(t, err)
	const ann, cy, wrong = "X-Api-Key: ann", "Authorization: Bearer cy", "X-Api-Key: wrong"
	bob, url := "Authorization: Bearer "+token, s.URL+usagePath
	from := func(n int) string { return fmt.Sprint("X-Forwarded-For: 198.51.100.", n) }

	equal(t, "Ann's passes", passes(t, 3, s.URL, "Host: api.example", ann, from(1)), 2)
	equal(t, "Cy's passes", passes(t, 3, s.URL, "Host: api.example", cy, from(2)), 3)
	for range 5 {
		equal(t, "the usage of a refused caller", usageOf(t, s.URL, ann, from(1)), "ann: member 2/2! org 2/9 address 2/4")
	}
	equal(t, "a colleague's, with a token", usageOf(t, s.URL, bob, from(3), "X-Weir-User: ann"), "bob: member 0/2 org 2/9 address 0/4")
	equal(t, "an unlimited tier's", usageOf(t, s.URL, cy, from(2)), "cy: member 3/0 org 3/9 address 3/4")

	equal(t, "the challenge", get(t, url, from(1)).header.Get("WWW-Authenticate"), "Bearer")
	equal(t, "a wrong key's status", get(t, url, wrong, from(1)).status, http.StatusUnauthorized)
	equal(t, "its status once the address is spent", get(t, url, wrong, from(1)).status, http.StatusTooManyRequests)
	equal(t, "what the failures spent", usageOf(t, s.URL, ann, from(1)), "ann: member 2/2! org 2/9 address 4/4!")
	equal(t, "a POST's status", send(t, http.MethodPost, url, "", ann, "Host: api.example").status, http.StatusMethodNotAllowed)

	for origin, want := range map[string]string{"https://app.example": " [https://app.example] [true]", "https://docs.example": " [https://docs.example] []", "https://other.example": " [] []"} {
		equal(t, "the preflight of "+origin, readers(preflight(t, url, origin, "GET")), "204"+want)
		equal(t, "the answer to "+origin, readers(get(t, url, ann, "Origin: "+origin)), "200"+want)
		equal(t, "a 401 to "+origin, readers(get(t, url, wrong, "Origin: "+origin)), "401"+want)
		equal(t, "a 429 to "+origin, readers(get(t, url, wrong, from(1), "Origin: "+origin)), "429"+want)
	}

	operate := func(path, call string) {
		equal(t, "the status of "+call, send(t, http.MethodPost, "http://"+s.Admin+path, call, "Authorization: Bearer admin-token", "Content-Type: application/json").status, http.StatusOK)
	}
	operate("/v1/overrides/set", `{"limit":"member","key":"ann","rate":"5/hour"}`)
	operate("/v1/bans/add", `{"target":"user:bob"}`)
	equal(t, "the usage under an override", usageOf(t, s.URL, ann, from(3)), "ann: member 2/5 org 2/9 address 0/4")
	equal(t, "a banned user's status", get(t, url, bob, from(3)).status, http.StatusForbidden)
	equal(t, "a denied address's status", get(t, url, ann, "X-Forwarded-For: 192.0.2.1").status, http.StatusForbidden)

	s.Reload(t, before(echo(t, "app"), "admin: {listen: $ADMIN, token: admin-token}"))
	equal(t, "what the app gets under a policy with no credentials", get(t, url, ann).seen(t).Target, usagePath)
}

func TestTheAuthenticationPagesUsage(t *testing.T) {
	t.Parallel()
	const page, key = "docs/authentication.md", "X-API-Key: key"
	policy := examplesOf(t, page, echo(t, "app"))[0]
	s := binarytest.Serve(t, regexp.MustCompile(`sha256:\w+`).ReplaceAllString(policy, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("key")))))
	equal(t, "the passes", passes(t, 3, s.URL+"/api", key), 3)
	plain := func(text string) string {
		return regexp.MustCompile(`\s|"reset_after": ?\d+`).ReplaceAllString(text, "")
	}
	equal(t, "the answer", plain(get(t, s.URL+usagePath, key).body), plain(strings.Join(docstest.Blocks(t, page, "json"), "")))
}
