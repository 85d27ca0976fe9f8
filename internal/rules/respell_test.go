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
	if err != nil {
		return http.StatusText(Problem(err).Status)
	}
	return routing.Route.Upstream.Hostname() + strings.Repeat(" key", int(routing.Auth))
}
