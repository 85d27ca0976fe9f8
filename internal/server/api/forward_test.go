package api_test

import (
	"slices"
	"testing"
)

func forwardedHeaders(client string, more ...string) []string {
	return append([]string{"X-Forwarded-For: " + client, "X-Forwarded-Method: GET", "X-Forwarded-Uri: /", "X-Forwarded-Host: shop.example"}, more...)
}

func TestForwardAuthAnswers(t *testing.T) {
	weir, _ := inMemory(t, `
api: {listen: 127.0.0.1:8081}
limits:
  - {name: per-address, rate: 2/min}
  - {name: needs-body, rate: 1/min, key: "field:email"}
  - {name: needs-status, rate: 1/min, count_statuses: [404]}
`)
	client := forwardedHeaders("192.0.2.1", "Origin: https://shop.example", "Sec-Fetch-Site: same-origin")
	weir.send("GET /v1/forward-auth/caddy", "", client...).expect(200, "").expectHeaders("Content-Length: 0", `RateLimit: "per-address";r=1;t=60`)
	weir.ask("check", `{"limit":"per-address","key":"192.0.2.1"}`).expect(200, `"remaining":0`) // one count for both
	weir.send("GET /v1/forward-auth/traefik", "", client...).expect(429, "per-address").expectHeaders("Retry-After: 60")
	weir.send("GET /v1/forward-auth/traefik", "", append(client, "Accept: text/html")...).expect(429, "<html")
	weir.send("GET /v1/forward-auth/nginx", "", client...).expect(403, "").expectHeaders("Content-Length: 0", "Retry-After: 60", "Weir-Status: 429")
}

func TestForwardAuthRefusesAHalfConfiguredProxy(t *testing.T) {
	weir, _ := inMemory(t, limits)
	for _, headers := range [][]string{
		slices.Delete(forwardedHeaders("192.0.2.1"), 0, 1), slices.Delete(forwardedHeaders("192.0.2.1"), 1, 2), slices.Delete(forwardedHeaders("192.0.2.1"), 2, 3),
		forwardedHeaders("192.0.2.1", "X-Forwarded-Uri: /other"), forwardedHeaders("192.0.2.1, unknown"),
	} {
		weir.send("GET /v1/forward-auth/caddy", "", headers...).expect(400, "The proxy must set")
	}
}

func TestForwardAuthFindsTheClientAsTheGatewayDoes(t *testing.T) {
	byList, _ := inMemory(t, limits+"trusted_proxies: [10.0.0.0/8]")
	byHeader, _ := inMemory(t, limits+"trusted_proxies: [10.0.0.0/8]\nclient_header: CF-Connecting-IP")
	for _, c := range []struct {
		weir       instance
		list, want string
	}{
		{byList, "203.0.113.9, 192.0.2.1", "192.0.2.1"},
		{byList, "203.0.113.9, 192.0.2.2, 10.0.0.1", "192.0.2.2"},
		{byList, "10.0.0.3", "10.0.0.3"},
		{byHeader, "192.0.2.4", "192.0.2.4"},
		{byHeader, "10.0.0.1", "198.51.100.7"},
	} {
		c.weir.send("GET /v1/forward-auth/caddy", "", forwardedHeaders(c.list, "CF-Connecting-IP: 198.51.100.7")...).expect(200, "")
		c.weir.ask("peek", `{"limit":"per-address","key":"`+c.want+`"}`).expect(200, `"remaining":4`)
	}
}
