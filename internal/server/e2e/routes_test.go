package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestRoutesByHostPathAndMethod(t *testing.T) {
	t.Parallel()
	a, b := echo(t, "a"), echo(t, "b")
	s := binarytest.Serve(t, fmt.Sprintf(`
listen: $LISTEN
routes:
  - {path: /app, upstream: "%[1]s"}
  - {path: /app, method: POST, upstream: "%[2]s"}
  - {path: /api, upstream: "%[2]s/v2/", strip_prefix: true}
  - {host: b.example, upstream: "%[2]s", preserve_host: false}
`, a, b))
	for request, want := range map[string]string{
		"GET /app/x%2Fy?q=%zz;r site":     "a site /app/x%2Fy?q=%zz;r",
		"GET /APP//x site":                "a site /APP//x",
		"POST /app site":                  "b site /app",
		"GET /api/items?q site":           "b site /v2/items?q",
		"GET /x B.example:80":             "b " + strings.TrimPrefix(b, "http://") + " /x",
		"GET http://site/app?q b.example": "a site /app?q",
	} {
		words := strings.Fields(request)
		got := dial(t, s.Listen, fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\n\r\n", words[0], words[1], words[2])).answer().seen(t)
		equal(t, request, got.Name+" "+got.Host+" "+got.Target, want)
	}
	for target, want := range map[string]int{"/other": 404, "/app/../api": 400, "/app#x": 400, "*": 400, "/app/%zz": 400} {
		equal(t, "the status of "+target, dial(t, s.Listen, requestFor(target)).answer().status, want)
	}
	equal(t, "CONNECT's status", dial(t, s.Listen, "CONNECT site:443 HTTP/1.1\r\nHost: site\r\n\r\n").answer().status, 501)
}

func TestAnUnreachableUpstreamGives502AndASlowOne504(t *testing.T) {
	t.Parallel()
	dead := testenv.FreeAddr(t)
	slow := upstream(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s := binarytest.Serve(t, fmt.Sprintf(`
listen: $LISTEN
routes:
  - {path: /dead, upstream: "http://%s"}
  - {path: /slow, upstream: "%s", timeout: 100ms}
limits: [{name: all, rate: 9/hour}]
`, dead, slow))
	s.AwaitLog(t, dead, func() {
		a := get(t, s.URL+"/dead")
		equal(t, "the status", a.status, http.StatusBadGateway)
		equal(t, "X-RateLimit-Remaining", a.header.Get("X-RateLimit-Remaining"), "8")
		equal(t, "the answer names the upstream", strings.Contains(a.body, dead), false)
	})
	equal(t, "the status", get(t, s.URL+"/slow").status, http.StatusGatewayTimeout)
}

func TestTheIdentityCannotBeForged(t *testing.T) {
	t.Parallel()
	const key = "weir_the-key-of-alice"
	s := binarytest.Serve(t, fmt.Sprintf(`
listen: $LISTEN
log: {access: true}
auth: {api_keys: [{hash: "sha256:%x", user: alice, tier: pro}]}
routes:
  - {path: /, upstream: "%[2]s"}
  - {path: /api, upstream: "%[2]s", auth: api-key}
limits:
  - {name: users, match: {path: /api/few}, key: user, rate: 1/hour, tiers: {pro: 3/hour}}
  - {name: addresses, match: {path: /api/guessed}, rate: 2/hour}
`, sha256.Sum256([]byte(key)), echo(t, "app")))
	forged := []string{"X-Weir-User: mallory", "x_weir_user: mallory", "X.Weir.Tier: mallory", "Connection: X-Weir-User, X-Weir-Tier"}

	a := get(t, s.URL+"/api?token=in-the-query", append(forged, "X-Api-Key: "+key)...)
	equal(t, "the identity", a.seen(t).Header.Get("X-Weir-User")+" "+a.seen(t).Header.Get("X-Weir-Tier"), "alice pro")
	trailed := dial(t, s.Listen, "POST / HTTP/1.1\r\nHost: site\r\nTransfer-Encoding: chunked\r\nTrailer: X-Weir-User, Sum\r\n\r\n"+
		"1\r\nx\r\n0\r\nX-Weir-User: mallory\r\nX-Weir-Tier: mallory\r\nSum: 1\r\n\r\n").answer()
	equal(t, "the trailer that may pass", trailed.seen(t).Trailer.Get("Sum"), "1")
	for _, a := range []answer{a, trailed, get(t, s.URL, forged[:3]...)} {
		equal(t, "a forgery passed in "+a.body, strings.Contains(a.body, "mallory"), false)
	}

	for _, target := range []string{"/api", "/API/x", "//api", "/%61pi", "/api;x", "/api.json"} {
		equal(t, "the status of "+target+" without a key", dial(t, s.Listen, requestFor(target)).answer().status, 401)
	}
	equal(t, "passes of the pro tier", passes(t, 5, s.URL+"/api/few", "Authorization: Bearer "+key), 3)
	for _, want := range []int{401, 401, 429} {
		equal(t, "a guess's status", get(t, s.URL+"/api/guessed", "X-Api-Key: a-wrong-guess").status, want)
	}
	s.Stop(t)
	contains(t, s.Output(), "/api/few", "addresses")
	for _, secret := range []string{key, "a-wrong-guess", "in-the-query"} {
		equal(t, "the log holds "+secret, strings.Contains(s.Output(), secret), false)
	}
}

func TestOnlyATrustedProxyNamesTheClient(t *testing.T) {
	t.Parallel()
	claims := func(n int) []string {
		return []string{
			fmt.Sprintf("X-Forwarded-For: 203.0.113.9, 192.0.2.%d", n), "X-Forwarded-Proto: https", "X-Forwarded-Host: shop.example",
			"X-Real-IP: 203.0.113.9", "X_Forwarded_For: 203.0.113.9", "X-Forwarded-Port: 443", "Connection: X-Forwarded-For",
		}
	}
	origin := func(a answer) string {
		h := a.seen(t).Header
		return fmt.Sprint(h["X-Forwarded-For"], h["X-Real-Ip"], h["X-Forwarded-Proto"], h["X-Forwarded-Host"], h["X-Forwarded-Port"], h["X_forwarded_for"])
	}
	policy := before(echo(t, "app"), "limits: [{name: all, rate: 1/hour}]")
	s := binarytest.Serve(t, policy)
	s.AwaitLog(t, "trusted_proxies", func() {
		equal(t, "the origin", origin(get(t, s.URL, claims(1)...)), "[127.0.0.1] [127.0.0.1] [http] ["+s.Listen+"] [] []")
	})
	equal(t, "passes under another name", passes(t, 1, s.URL, claims(2)...), 0)

	s.Reload(t, policy+"trusted_proxies: [127.0.0.1]")
	equal(t, "the origin", origin(get(t, s.URL, claims(1)...)), "[203.0.113.9, 192.0.2.1, 127.0.0.1] [192.0.2.1] [https] [shop.example] [443] []")
	equal(t, "passes of another client", passes(t, 2, s.URL, claims(2)...), 1)
}
