package rules

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/policy/config"
)

func TestAPathMatchesEverySpellingButIsLiteralInOne(t *testing.T) {
	m := NewMatcher(config.Match{Paths: []string{"/a/login"}})
	check := func(wide, literal bool, paths ...string) {
		for _, path := range paths {
			if r := (Request{Path: path}); m.Wide(&r) != wide || m.Literal(&r) != literal {
				t.Errorf("%s: wide %t and literal %t, want %t and %t", path, m.Wide(&r), m.Literal(&r), wide, literal)
			}
		}
	}
	check(true, true, "/a/login", "/a/login/", "/a/login/x", "/a/login/X%20y.json", "/a/login/.well-known")
	check(true, false,
		"/a//login", "//a/login//", "/A/LOGIN", "/a/%6cogin", "/a/%4Cogin", "/a%2Flogin", "/a%2flogin%2f", `/a\login`, "/a%5Clogin",
		"/a/login;x=1", "/a;v=1/login", "/a/;/login", "/a/login%3Bx", "/a/login.json", "/a/login.tar.gz", "/a/login.", "/a/login%2Ejson",
		"/a/login#x", "/a/log%C4%B1n", "/a/./login", "/a/x/../login", "/../a/login", "/a/x/%2e%2E/login", "/a/x/..;/login",
		"/a/x%2F..%2Flogin", "/a/x%2Fy/../login", "/a/x//../login", "/a//../login", "/a/x;y%2Fz/..%2Flogin", "/a/x;y%2F..%2Flogin",
		"/a/login/..", "/a/login/../../b", "/a/login/%2e%2e/b", "/a/login/..;/b", "/a/login/x%2F..%2F..", `/a/login/..\b`)
	check(false, false, "/", "", "*", "/a", "/a/logins", "/a/login-help", "/a/xlogin", "/b/a/login", "/a/x/login", "/a.json/login", "/a/%", "/a/%zzlogin")
}

func TestWhichLimitsApply(t *testing.T) {
	r := newRig(t, `
limits:
  - {name: host, rate: 1/s, match: {host: [shop.example, "::1"]}}
  - {name: sub, rate: 1/s, match: {host: "*.shop.example"}}
  - {name: get, rate: 1/s, match: {method: GET, path: /m}}
  - {name: star, rate: 1/s, match: {path: /users/*/posts}}
  - {name: two, rate: 1/s, match: {path: [/x, /x/y]}}
  - {name: exact, rate: 1/s, match: {path: /e, exact: true}}
  - {name: plan, rate: 1/s, match: {header: {X-Plan: [free, trial], X-App: "*"}}}
  - {name: accent, rate: 1/s, match: {path: /Café}}
  - {name: given, rate: 1/s, key: given}`)
	for _, c := range []struct {
		want    string
		request Request
	}{
		{"", request("/")},
		{"host", request("SHOP.example.:8443/")},
		{"host", request("[::1]:80/")},
		{"sub", request("a.b.shop.example/")},
		{"", request("myshop.example/")},
		{"get", request("/m")},
		{"get", request("HEAD /m")},
		{"get", request("get /m")},
		{"", request("POST /m")},
		{"star", request("/users/7/posts/9")},
		{"", request("/users/posts")},
		{"two", request("/x/./y")},
		{"exact", request("/E.json/")},
		{"", request("/e/f")},
		{"plan", request("/", "X-Plan: pro", "X-Plan: Trial", "X-Plan: free", "X-App: a")},
		{"", request("/", "X-Plan: free")},
		{"", request("/", "X-Plan: pro", "X-App: a")},
		{"accent", request("/caf%C3%89")},
		{"host two", request("shop.example/x")},
	} {
		if got := strings.ReplaceAll(r.planned(c.request), "=ip:192.0.2.1", ""); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.request, got, c.want)
		}
	}
}

func TestRoutes(t *testing.T) {
	r := newRig(t, `
auth: {jwt: {secret: 0123456789abcdef0123456789abcdef, issuer: i, audience: a}}
routes:
  - {upstream: "root:1"}
  - {upstream: "api:1", path: /api, auth: api-key}
  - {upstream: "public:1", path: /api/public}
  - {upstream: "tokens:1", path: /api/tokens, auth: jwt}
  - {upstream: "reads:1", path: /api/docs, method: GET}
  - {upstream: "strip:1", path: /s/*, strip_prefix: true}
  - {upstream: "http://base:1/site", path: /base}
  - {upstream: "any:1", host: "*.example.org"}
  - {upstream: "www:1", host: www.example.org}`)
	for line, want := range map[string]string{
		"/":                         "root /",
		"/apiary":                   "root /apiary",
		"/x/../y":                   "root /x/../y",
		"/api":                      "api /api key",
		"//API;v/x":                 "api //API;v/x key",
		"/%61pi%2Fx":                "api /%61pi%2Fx key",
		"/api/x/../y":               "api /api/x/../y key",
		"/api.json":                 "root /api.json key",
		"/api/public/x":             "public /api/public/x",
		"/api/PUBLIC/x":             "public /api/PUBLIC/x key",
		"/%61pi/PUBLIC":             "public /%61pi/PUBLIC key",
		"/api/public%2Fx":           "public /api/public%2Fx key",
		"/api/public.json":          "api /api/public.json key",
		"/api/tokens":               "tokens /api/tokens jwt",
		"/api/docs":                 "reads /api/docs",
		"get /api/docs":             "reads /api/docs key",
		"POST /api/docs":            "api /api/docs key",
		"/s/a":                      "strip /",
		"//S;x/a/b%2Fc/":            "strip /b%2Fc/",
		"/s/a/b/../c":               "strip /b/../c",
		"www.example.org/api":       "www /api",
		"a.example.org/":            "any /",
		"/api/TOKENS":               "400",
		"/api/../x":                 "400",
		"/x/../api":                 "400",
		"/x/%2e%2e/api":             "400",
		"/api/public/../secret":     "400",
		"/api/public/..;/secret":    "400",
		"/api/public/x%2F..%2F../y": "400",
		"/s/a/../b/c":               "400",
		"/s/a%2Fb":                  "400",
		"/base/../../base/x":        "400",
	} {
		ticket := r.Begin()
		ticket.Request = request(line)
		routing, err := ticket.Route()
		ticket.Close()
		var got string
		if err != nil {
			got = fmt.Sprint(statusOf(err))
		} else {
			got = upstreamOf(routing) + " " + routing.Path + []string{"", " key", " jwt"}[routing.Auth]
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestNoRouteIs404(t *testing.T) {
	ticket := newRig(t, `routes: [{path: /a, upstream: "a:1"}]`).Begin()
	ticket.Request = request("/b")
	if _, err := ticket.Route(); err == nil || statusOf(err) != 404 {
		t.Errorf("got %v", err)
	}
}

func TestAPathWithTooManyReadingsIsRefused(t *testing.T) {
	r := newRig(t, "limits: [{name: a, rate: 1/s, match: {path: /a}}]")
	r.want(request(`/b/c\d\../e//../f;g%2Fh/%2e%2e/i%5C..%5Cj/..%3Bk/l%2F%2F../m/..;/n#/../o`), 400)
	r.want(request("/b"+strings.Repeat("//c;d/../%2e", 2500)), 400)
	r.want(request("/b"+strings.Repeat("/c%20d;e", 2500)), 200)
}

// Whatever the standard library makes of a path is among its readings.
func FuzzReadPath(f *testing.F) {
	for _, seed := range []string{"/a/b", "/a//../b", "/%2e%2E/a%2F..%2Fb", `/a;b/..\c#d`, "/%", "/É/."} {
		f.Add(seed)
	}
	r := newRig(f, `routes: [{upstream: "a:1"}, {upstream: "b:1", path: /a/*, strip_prefix: true}]`)
	f.Fuzz(func(t *testing.T, raw string) {
		ticket := r.Begin()
		defer ticket.Close()
		ticket.Path = raw
		if routing, err := ticket.Route(); err == nil && routing.Path != "/" && !strings.HasSuffix(raw, routing.Path) {
			t.Fatalf("%q is forwarded as %q", raw, routing.Path)
		}
		got := readPath(raw)
		decoded, err := url.PathUnescape(raw)
		if err != nil || got.tooMixed || strings.ContainsAny(decoded, `;\`) {
			return
		}
		if want := foldCase(path.Clean("/" + decoded)); got.main != want && !slices.Contains(got.others, want) {
			t.Fatalf("%q has readings %+v, without %q", raw, got, want)
		}
	})
}
