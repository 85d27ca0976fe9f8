package rules

import (
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
)

func TestKeys(t *testing.T) {
	const (
		form, json = "Content-Type: application/x-www-form-urlencoded", "Content-Type: application/json"
		address    = "ip:192.0.2.1"
		bad        = "Bad Request"
	)
	var cookies []string
	for i := range maxKeys + 1 {
		cookies = append(cookies, fmt.Sprint("Cookie: s=", i))
	}
	for _, c := range []struct {
		key     string
		request Request
		want    string
	}{
		{"ip", request("/", "from: ::ffff:192.0.2.1"), address},
		{"ip", request("/", "from: 2001:db8:0:1ff::1"), "ip:2001:db8:0:100::/56"},
		{"global", request("/"), "global:"},
		{"user", request("/", "user: alice"), "user:alice"},
		{"user", request("/"), address},
		{"path", request("/A//b/../%63;x?q"), "path:/a/c"},
		{"header:x-key", request("/", "X-Key: 192.0.2.1"), "header:192.0.2.1"},
		{"header:x-key", request("/", "X-Key: a", "X-Key: a"), "header:a"},
		{"header:x-key", request("/", "X-Key: a", "X-Key: b"), bad},
		{"header:x-key", request("/", "X-Key: ", "X-Key: b"), bad},
		{"header:x-key", request("/", "X-Key: "), address},
		{"header:host", request("A.example:80/"), "header:a.example"},
		{"cookie:s", request("/", `Cookie: t=1; s="%61"; ss=2`), "cookie:a"},
		{"cookie:s", request("/", "Cookie: s=a; s=b", "Cookie: s=a"), "cookie:a cookie:b"},
		{"cookie:s", request("/", "Cookie: s="), address},
		{"cookie:s", request("/", cookies...), bad},
		{"query:q", request("/?x=1&%71=a+%62"), "query:a b"},
		{"query:q", request("/?q=a&q=%61"), "query:a"},
		{"query:q", request("/?q=a&q=b"), bad},
		{"query:q", request("/?q=a&Q=b"), bad},
		{"query:q", request("/?q[]=a"), bad},
		{"query:q", request("/?Q=a"), address + " query:a"},
		{"query:q", request("/?q=a;1"), "query:a;1 query:a"},
		{"query:q", request("/?q=a%3B1"), "query:a;1"},
		{"header:x-key", request("/", "X-Key: a", "X_Key: b"), bad},
		{"header:x-key", request("/", "X.Key: a"), address + " header:a"},
		{"header:authorization", request("/", "Authorization: BEARER \t Ab"), "header:bearer Ab"},
		{"cookie:s", request("/", `Cookie: s="\141\b"`), "cookie:ab"},
		{"cookie:s.t", request("/", "Cookie: s.t=a; S_T=b; %73.t=c"), "cookie:a cookie:b cookie:c"},
		{"cookie:s", request("/", "Cookie: S=a"), address + " cookie:a"},
		{"path", request(`/b/c\d\../e//../f;g%2Fh/%2e%2e/i%5C..%5Cj/..%3Bk/l%2F%2F../m/..;/n#/../o`), bad},
		{"field:e", request("POST /", json, `body: {"E":"a"}`), "field:a"},
		{"field:e", request("/", json, "body: "), address},
		{"field:e", request("POST /", form, "body: e=a%40b"), "field:a@b"},
		{"field:e", request("POST /", json, `body: {"e":"a@b"}`), "field:a@b"},
		{"field:e", request("POST /", json, `body: {"e":7}`), "field:7"},
		{"field:e", request("POST /", json, `body: {"e":null}`), address},
		{"field:e", request("POST /?e=a", form, "body: x=1"), "field:a"},
		{"field:e", request("POST /?e=a", form, "body: e=b"), bad},
		{"field:e", request("POST /", json, `body: {"e":"a","E":"b"}`), bad},
		{"field:e", request("POST /", json, `body: {"e":`), bad},
		{"field:e", request("POST /", form, "body: "+strings.Repeat("x", 101)), "Request Entity Too Large"},
		{"field:e", request("POST /"), address},
		{"[user, path]", request("/a", "user: b|path:/c"), `user:b\|path:/c|path:/a`},
		{"[user, path]", request("/a"), address + "|path:/a"},
		{"[cookie:s, ip]", request("/", "Cookie: s=a; s=b"), "cookie:a|" + address + " cookie:b|" + address},
		{"query:q, ignore_case: true", request("/?q=+Bob&q=BOB"), "query:bob"},
	} {
		r := newRig(t, "server: {max_inspected_body: 100}\nlimits: [{name: l, rate: 1/s, key: "+c.key+"}]")
		if got := strings.ReplaceAll(r.planned(c.request), "l=", ""); got != c.want {
			t.Errorf("%s of %+v: got %q, want %q", c.key, c.request, got, c.want)
		}
	}
}

func TestAKeyAsTypedIsTheKeyThatRequestsSpend(t *testing.T) {
	for key, text := range map[string]string{
		"ip": "2001:db8::/56", "user": "alice", "path": "/A/", "global": "whatever", "header:X-Key": "a, b",
		"[ip, user, header:X-Key]": "2001:db8::9, alice, a, b",
	} {
		r := newRig(t, "limits: [{name: l, rate: 5/s, key: "+key+"}]")
		r.want(request("/a", "from: 2001:db8::1", "user: alice", "X-Key: a, b"), 200)
		r.wantLeft("l", text, 4)
	}
	r := newRig(t, "limits: [{name: l, rate: 5/s, key: [ip, user]}]")
	if want := "l=" + r.Limit("l").AddressKey(netip.MustParseAddr("192.0.2.1")); r.planned(request("/")) != want {
		t.Errorf("an anonymous request is not counted as %s", want)
	}
	for _, text := range []string{"alice", "alice, bob", "10.0.0.0/8, bob"} {
		if key, err := r.Limit("l").StoredKey(text); err == nil {
			t.Errorf("%q became %q", text, key)
		}
	}
}

func TestAShadowLimitNeverRefusesABodyAndLeavesItWhole(t *testing.T) {
	r := newRig(t, "server: {max_inspected_body: 100}\nlimits: [{name: l, rate: 1/s, key: 'field:e', shadow: true}]")
	for _, body := range []string{`{"e":"a"}`, `{"e":"a"}`, "{", strings.Repeat("x", 5000)} {
		post := request("POST /", "body: "+body)
		r.want(post, 200)
		if got, err := io.ReadAll(*post.Body); string(got) != body || err != nil {
			t.Errorf("the upstream would get %.20q (%v), want %.20q", got, err, body)
		}
	}
}
