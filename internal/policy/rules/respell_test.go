package rules

import (
	"net/http"
	"strings"
	"testing"
)

func TestAWildcardIsOneSegmentInEveryServersEyes(t *testing.T) {
	r := newRig(t, `
routes:
  - {upstream: "root:1"}
  - {upstream: "issues:1", path: /p/*/issues, auth: api-key}
  - {upstream: "users:1", path: /u, auth: api-key}
  - {upstream: "avatars:1", path: /u/*/avatar}
limits: [{name: l, rate: 1/s, match: {path: /p/*/issues}}]`)
	for path, want := range map[string]string{
		"/p/a%2Fb/issues":        "issues key",
		"/%70/a%2fb/ISSUES.json": "root key",
		"/p/a%5Cb/issues":        "issues key",
		`/p/a\b/issues`:          "issues key",
		"/p%2Fa%5Cb/issues":      "issues key",
		"/p/;a/issues":           "issues key",
		"/p/%2F/issues;x":        "issues key",
		"/p//issues":             "root key",
		"//p/a%2Fb//issues":      "root key",
		"/x/../p/a%2Fb/issues":   "root key",
	} {
		if got := r.routed(request(path)); got != want || r.planned(request(path)) == "" {
			t.Errorf("%s: routed as %q, want %q; limits: %q", path, got, want, r.planned(request(path)))
		}
	}
	for path, want := range map[string]string{
		"/p/a/b/issues":         "root",
		"/u/bob%40x.org/avatar": "avatars",
		"/u/.bob/avatar":        "avatars",
		"/u/a%2Fb/avatar":       "avatars key",
		"/u/a%252Fb/avatar":     "avatars key",
		"/u/%2e/avatar":         "Bad Request",
	} {
		if got := r.routed(request(path)); got != want {
			t.Errorf("%s: routed as %q, want %q", path, got, want)
		}
	}
}

// routed returns the upstream's name, with " key" if that is needed, or the error's status.
func (r *rig) routed(request Request) string {
	ticket := r.Begin()
	defer ticket.Close()
	ticket.Request = request
	routing, err := ticket.Route()
	if err == nil {
		routing.Auth, err = ticket.RequiredAuth(r.t.Context(), routing)
	}
	if err != nil {
		return http.StatusText(statusOf(err))
	}
	return upstreamOf(routing) + strings.Repeat(" key", int(routing.Auth))
}

func TestAnOverriddenMethodMeetsTheRulesOfBoth(t *testing.T) {
	r := newRig(t, `
routes:
  - {upstream: "root:1"}
  - {upstream: "deletes:1", path: /a, method: DELETE, auth: api-key}
  - {upstream: "private:1", path: /b, auth: api-key}
  - {upstream: "posts:1", path: /b, method: POST}
exempt: {path: /free, method: POST}
limits: [{name: deletes, rate: 1/s, match: {method: DELETE}}]`)
	for _, c := range []struct {
		request Request
		route   string
		limited bool
	}{
		{request("POST /a"), "root", false},
		{request("POST /a", "X-HTTP-Method-Override: delete"), "root key", true},
		{request("POST /a?_method=DELETE"), "root key", true},
		{request("GET /a?_method=DELETE"), "root", false},
		{request("POST /b?_method=post"), "posts", false},
		{request("POST /b", "X_Method_Override: PUT"), "posts key", false},
		{request("POST /free?_method=DELETE"), "root", true},
	} {
		if route, steps := r.routed(c.request), r.planned(c.request); route != c.route || (steps != "") != c.limited {
			t.Errorf("%+v: got route %q and limits %q", c.request, route, steps)
		}
	}
}

func TestALookAlikeHeaderMeetsALimitButNoExemption(t *testing.T) {
	r := newRig(t, "exempt: {header: X-Staff}\nlimits: [{name: l, rate: 1/s, match: {header: {X-Plan: free}}}]")
	r.want(request("/", "X_Plan: free", "X_Staff: 1"), 200, 429)
	r.want(request("/", "X_Plan: free", "X-Staff: 1"), 200)
}

func TestAFailedAuthenticationSpendsNobodyElsesKey(t *testing.T) {
	failed := request("/?Q=alice")
	failed.AuthFailed = true
	if got := newRig(t, "limits: [{name: l, rate: 1/s, key: 'query:q'}]").planned(failed); got != "" {
		t.Errorf("got %q", got)
	}
}
