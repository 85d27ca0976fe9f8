package rules

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	asForm  = "Content-Type: application/x-www-form-urlencoded"
	asJSON  = "Content-Type: application/json"
	asParts = "Content-Type: multipart/form-data; boundary=b"

	deletePolicy = `
server: {max_inspected_body: 1KiB}
routes:
  - {upstream: "root:1"}
  - {upstream: "deletes:1", path: /a, method: DELETE, auth: api-key}
  - {upstream: "posts:1", path: /a/posts, method: POST}
  - {upstream: "both:1", path: /a/both, method: [POST, DELETE]}
  - {upstream: "open:1", path: /a/open}
  - {upstream: "puts:1", path: /b, method: PUT}
exempt: [{path: /a/posts, method: POST}, {path: /a/open}]
limits: [{name: deletes, rate: 1/s, match: {path: /a, method: DELETE}}]`
)

func TestAMethodInTheBodyMeetsItsRules(t *testing.T) {
	r := newRig(t, deletePolicy)
	part := func(value string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\n" + value + "\r\n--b--\r\n"
	}
	for _, c := range []struct {
		body    string
		headers []string
		deletes bool
	}{
		{"x=1&_method=delete", []string{asForm}, true},
		{"_method=PUT&%5Fmethod=DELETE", []string{asForm}, true},
		{"_method=DELETE", nil, true},
		{`{"_method": "DELETE"}`, []string{"Content-Type: Application/VND.api+JSON"}, true},
		{part("DELETE"), []string{asParts}, true},
		{"x=" + strings.Repeat("y", 2000), []string{asForm}, true},
		{"x=1", []string{asForm, "Content-Encoding: gzip"}, true},
		{`{"x": `, []string{asJSON}, true},
		{"_method[]=x&_method=DELETE", []string{asForm}, true},
		{"", []string{asForm}, false},
		{"method=DELETE", []string{asForm}, false},
		{"x=1", nil, false},
		{part("PUT"), []string{asParts}, false},
		{`{"x": {"_method": "DELETE"}}`, []string{asJSON}, false},
		{`[{"_method": "DELETE"}]`, []string{asJSON}, false},
	} {
		post := request("POST /a", append(c.headers, "body: "+c.body)...)
		if route, steps := r.routed(post), r.planned(post); route != map[bool]string{true: "root key", false: "root"}[c.deletes] || (steps != "") != c.deletes {
			t.Errorf("%.40q %v: got route %q and limits %q", c.body, c.headers, route, steps)
		}
		if left, err := io.ReadAll(*post.Body); err != nil || string(left) != c.body {
			t.Errorf("%.40q: the upstream would get %.40q, %v", c.body, left, err)
		}
	}
}

func TestAListInTheQueryHidesNoMethod(t *testing.T) {
	r := newRig(t, deletePolicy)
	for _, query := range []string{"_method[]=x&_method=DELETE", "_method=DELETE&_method[]=x"} {
		if post := request("POST /a?" + query); r.routed(post) != "root key" || r.planned(post) == "" {
			t.Errorf("%s: got route %q and limits %q", query, r.routed(post), r.planned(post))
		}
	}
}

func TestAMethodInTheBodyEscapesWhatIsOnlyForPOST(t *testing.T) {
	r := newRig(t, deletePolicy)
	for _, c := range [][4]string{
		{"/a/posts", "x=1", "posts", ""},
		{"/a/posts", "_method=DELETE", "posts key", "deletes=ip:192.0.2.1"},
		{"/a/both", "_method=DELETE", "both", "deletes=ip:192.0.2.1"},
	} {
		post := request("POST "+c[0], asForm, "body: "+c[1])
		if got := [4]string{c[0], c[1], r.routed(post), r.planned(post)}; got != c {
			t.Errorf("got %q, want %q", got, c)
		}
	}
}

func TestTheBodyIsReadForAMethodOnlyWhereARuleAsks(t *testing.T) {
	r := newRig(t, deletePolicy)
	for _, c := range [][2]string{
		{"POST /b", asForm}, {"POST /a/open", asForm}, {"PUT /a", asForm}, {"POST /a", "Content-Type: image/png"},
	} {
		unread := io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
		sent := request(c[0], c[1])
		sent.Body = new(unread)
		if route, steps := r.routed(sent), r.planned(sent); *sent.Body != unread || strings.HasSuffix(route, "key") || steps != "" {
			t.Errorf("%q: read %t, route %q, limits %q", c, *sent.Body != unread, route, steps)
		}
	}
	if bodiless := request("POST /a", asForm); r.routed(bodiless) != "root" || r.planned(bodiless) != "" {
		t.Error("a front end without bodies met the rules for DELETE")
	}
}

func TestAnOpenPOSTRouteOverARouteForEveryMethod(t *testing.T) {
	r := newRig(t, `
server: {max_inspected_body: 1KiB}
routes: [{upstream: "private:1", path: /a, auth: api-key}, {upstream: "posts:1", path: /a, method: POST}]`)
	for body, want := range map[string]string{
		"x=1": "posts", "_method=post": "posts", "_method=DELETE": "posts key", "x=" + strings.Repeat("y", 2000): "posts key",
	} {
		if got := r.routed(request("POST /a", asForm, "body: "+body)); got != want {
			t.Errorf("%.20s: got %q, want %q", body, got, want)
		}
	}
}

func TestNoMethodHidesAmongMany(t *testing.T) {
	r, many := newRig(t, deletePolicy), ""
	for i := range 40 {
		many += fmt.Sprintf("_method=M%d&", i)
	}
	if got := r.routed(request("POST /a?" + many + "_method=DELETE")); got != "Bad Request" {
		t.Errorf("in the query: got %q", got)
	}
	if got := r.routed(request("POST /a", asForm, "body: "+many+"_method=DELETE")); got != "root key" {
		t.Errorf("in the body: got %q", got)
	}
}
