package main

import (
	"cmp"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/bench/internal/rig"
)

// feature is a gateway with one route, and the requests that it gets.
type feature struct {
	name, against string
	binary        string // if not the one under test
	route         string // fields besides the path
	limits        string // besides the one on each address
	audiences     string
	path          string
	denied        int // ranges in a file
	controls      int // bans and overrides
}

const (
	plain  = "plain"
	secret = "a-shared-key-of-thirty-two-bytes"
	// Each of the addresses stays within an ordinary allowance.
	addresses, users, organisations = 30_000, 200, 20
)

func features(app app) []feature {
	to := func(urls ...string) string { return `upstream: ["` + strings.Join(urls, `", "`) + `"]` }
	one := fmt.Sprintf("upstream: %q", "http://"+app.plain[0])
	_, port, _ := net.SplitHostPort(app.plain[0])
	quota := func(key string) string {
		return fmt.Sprintf("- {name: quota, key: %q, rate: 10000000/month, algorithm: fixed}", key)
	}
	all := []feature{
		{name: plain, route: one},
		{name: "3 replicas with health", against: plain, route: to(app.plain[:]...) + ", health: /healthz"},
		{name: "host name", against: plain, route: to("localhost:" + port)},
		{name: "unix", against: plain, route: to("unix://" + app.socket)},
		{name: "https", against: plain, route: to("https://" + app.secure)},
		{name: "h2c", against: plain, route: to("h2c://" + app.h2c)},
		{name: "cors", against: plain, route: one + `, cors: {origins: ["https://app.example"], credentials: true}`},
		{name: "set_headers", against: plain, route: one + `, set_headers: {Authorization: "Bearer provider", Cookie: null}`},
		{name: "redirect", route: one, path: redirectPath},
		{name: "redirect under strip_prefix", against: "redirect", route: one + ", strip_prefix: true", path: redirectPath},
		{name: "key: user", route: one + ", auth: jwt", limits: quota("user")},
		{name: "key: claim, 2 audiences", against: "key: user", route: one + ", auth: jwt", limits: quota("claim:org_id"), audiences: "[mobile, web]"},
		{name: "deny, 100,000 ranges", against: plain, route: one, denied: 100_000},
		{name: "1,000 bans and overrides", against: "key: user", route: one + ", auth: jwt", limits: quota("user"), controls: 1000},
	}
	if *earlier != "" {
		all[0].against = "plain, earlier release"
		all = append(all, feature{name: all[0].against, route: one, binary: *earlier})
	}
	return all
}

func (f feature) policy(s *rig.Suite, addr, admin string) string {
	var more string
	if f.denied > 0 {
		more += fmt.Sprintf("deny: [{file: %q}]\n", s.File("deny.txt", strings.Join(ranges(f.denied), "\n")))
	}
	if f.controls > 0 {
		more += fmt.Sprintf("admin: {listen: %q, token: %s}\n", admin, adminToken)
	}
	return more + fmt.Sprintf(`
listen: %s
trusted_proxies: [127.0.0.1]
auth: {jwt: {secret: %s, issuer: issuer, audience: %s}}
routes: [{path: /api, %s}]
limits:
- {name: address, rate: 100/min}
%s
`, addr, secret, cmp.Or(f.audiences, "web"), f.route, f.limits)
}

// script sends every case the same requests: a signed-in browser's, from another origin, through a balancer.
func (f feature) script() string {
	var tokens []string
	for i := range users {
		claims := jwt.MapClaims{"iss": "issuer", "aud": "web", "sub": fmt.Sprint("user", i), "org_id": fmt.Sprint("org", i%organisations), "exp": expiry}
		tokens = append(tokens, rig.Must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))))
	}
	start := "GET " + cmp.Or(f.path, "/api/items/42") + " HTTP/1.1\r\nHost: api.example\r\nOrigin: https://app.example\r\n" +
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0\r\nAccept: application/json\r\n" +
		"Accept-Language: en-GB,en;q=0.5\r\nAccept-Encoding: gzip, deflate, br\r\nCookie: session=" + strings.Repeat("s", 300) + "\r\nAuthorization: Bearer "
	return fmt.Sprintf(`
local start, tokens, ends, turn = %q, {"%s"}, {}, %d
for n = 1, %d do ends[n] = string.format("\r\nX-Forwarded-For: 10.0.%%d.%%d\r\n\r\n", n / 256, n %% 256) end
request = function()
  turn = turn + 1
  return start .. tokens[turn %% #tokens + 1] .. ends[turn %% #ends + 1]
end`, start, strings.Join(tokens, `", "`), time.Now().Nanosecond(), addresses)
}

var expiry = time.Now().Add(24 * time.Hour).Unix()

// app is the addresses of one nginx, which answers with a line, or with a redirect and a cookie.
type app struct {
	plain               [3]string
	secure, h2c, socket string
}

const redirectPath = "/api/login"

func startApp(s *rig.Suite, certificate string) (app, error) {
	a := app{[3]string{rig.FreeAddr(), rig.FreeAddr(), rig.FreeAddr()}, rig.FreeAddr(), rig.FreeAddr(), filepath.Join(s.Dir, "app.sock")}
	file := s.File("nginx.conf", fmt.Sprintf(`
daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 4096; }
http {
  access_log off;
  keepalive_requests 100000000;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  server {
    listen %s; listen %s ssl; listen %s http2; listen unix:%s;
    ssl_protocols TLSv1.3; ssl_certificate %s; ssl_certificate_key %[5]s;
    absolute_redirect off;
    location / { return 200 "Hello from the upstream."; }
    location ~ /login$ { add_header Set-Cookie "session=1; Path=/home; HttpOnly"; return 302 /home; }
  }
}`, strings.Join(a.plain[:], "; listen "), a.secure, a.h2c, a.socket, certificate))
	_, err := s.Start(rig.AnyCore, a.h2c, "nginx", "-e", "stderr", "-p", s.Dir, "-c", file)
	return a, err
}
