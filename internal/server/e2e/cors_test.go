package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func preflight(t *testing.T, url, origin, method string) answer {
	t.Helper()
	return send(t, http.MethodOptions, url, "", "Origin: "+origin, "Access-Control-Request-Method: "+method, "Access-Control-Request-Headers: authorization,x-trace")
}

// readers returns an answer's status, and which origins may read it and whether with credentials.
func readers(a answer) string {
	return fmt.Sprint(a.status, a.header["Access-Control-Allow-Origin"], a.header["Access-Control-Allow-Credentials"])
}

func TestCORS(t *testing.T) {
	t.Parallel()
	var reached atomic.Int32
	app := upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		reached.Add(1)
		w.Header().Set("Access-Control-Allow-Origin", "https://other.example")
		w.Header().Set("Access-Control-Allow-Credentials", "true")
	})
	s := binarytest.Serve(t, fmt.Sprintf(`
listen: $LISTEN
server: {max_header_size: 2KiB}
auth: {api_keys: [{hash: "sha256:%x", user: alice}]}
routes:
  - {path: /api, upstream: "%s", auth: api-key, max_body: 4, cors: &cors {origins: ["https://App.example:443/", "https://*.shop.example"], credentials: true}}
  - {path: /posts, method: POST, upstream: "%[2]s", auth: api-key, cors: *cors}
  - {path: /dead, upstream: "http://%s", cors: *cors}
  - {path: /public, upstream: "%[2]s", cors: {origins: "*", methods: get, headers: X-Other}}
  - {path: /closed, upstream: "%[2]s", auth: api-key}
limits: [{name: few, match: {path: /api/few}, key: global, rate: 2/hour}]
`, sha256.Sum256([]byte("key")), app, testenv.FreeAddr(t)))
	const origin, key, allowed = "https://app.example", "Authorization: Bearer key", " [https://app.example] [true]"

	for _, path := range []string{"/api/few", "/api/few", "/api/few", "/posts"} {
		a := preflight(t, s.URL+path, origin, "POST")
		equal(t, "the preflight for "+path, readers(a), "204"+allowed)
		equal(t, "the headers allowed", a.header.Get("Access-Control-Allow-Headers"), "authorization,x-trace")
	}
	equal(t, "a subdomain's preflight", readers(preflight(t, s.URL+"/api", "https://a.shop.example", "PUT")), "204 [https://a.shop.example] [true]")
	for _, other := range []string{"https://other.example", "http://app.example", "https://app.example.other.example", "https://myshop.example", "null"} {
		equal(t, "the preflight of "+other, readers(preflight(t, s.URL+"/api", other, "GET")), "204 [] []")
	}
	equal(t, "the preflight for a header that is not listed", readers(preflight(t, s.URL+"/public", origin, "GET")), "204 [] []")
	s.AwaitLog(t, "cors: {origins", func() {
		equal(t, "the preflight without cors", readers(preflight(t, s.URL+"/closed", origin, "GET")), "401 [] []")
	})
	equal(t, "the preflights that reached the app", reached.Load(), 0)

	for from, want := range map[string]string{origin: allowed, "https://other.example": " [] []"} {
		from = "Origin: " + from
		equal(t, "the app's answer", readers(get(t, s.URL+"/api", from, key)), "200"+want)
		equal(t, "a wrong key's answer", readers(get(t, s.URL+"/api", from, "Authorization: Bearer wrong")), "401"+want)
		equal(t, "a large body's answer", readers(send(t, "POST", s.URL+"/api", "large", from, key)), "413"+want)
		equal(t, "a large header's answer", readers(get(t, s.URL+"/api", from, "X: "+strings.Repeat("x", 2<<10))), "431"+want)
		equal(t, "a dead app's answer", readers(get(t, s.URL+"/dead", from)), "502"+want)
		equal(t, "a public answer", readers(get(t, s.URL+"/public", from)), "200 [*] []")
	}
	equal(t, "the passes that the preflights left", passes(t, 3, s.URL+"/api/few", key), 2)
	refusal := get(t, s.URL+"/api/few", "Origin: "+origin, key)
	equal(t, "a refusal", readers(refusal), "429"+allowed)
	contains(t, fmt.Sprint(refusal.header["Access-Control-Expose-Headers"]), "Retry-After", "RateLimit")
	equal(t, "a refusal to another origin", readers(get(t, s.URL+"/api/few", "Origin: https://other.example", key)), "429 [] []")
	equal(t, "Vary without an origin", get(t, s.URL+"/api", key).header.Get("Vary"), "Origin")
}

func TestALoginsRefusalIsReadableFromAnotherOrigin(t *testing.T) {
	t.Parallel()
	app := upstream(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	s := binarytest.Serve(t, fmt.Sprintf(`
listen: $LISTEN
routes: [{upstream: "%s", cors: {origins: "https://app.example", credentials: true}}]
logins: [{name: app, match: {method: POST, path: /session}, account: "field:name", password: "field:password", success: {status: 200}}]
`, app))
	for guess := range 50 {
		a := send(t, "POST", s.URL+"/session", fmt.Sprintf(`{"name":"bob","password":"%d"}`, guess), "Origin: https://app.example", "Content-Type: application/json")
		if a.status != http.StatusUnauthorized {
			equal(t, "the refusal", readers(a), "429 [https://app.example] [true]")
			return
		}
	}
	t.Error("no guess was refused")
}
