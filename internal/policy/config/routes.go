package config

import (
	"cmp"
	"strings"
	"time"
)

// Route says where requests go, and who may send them.
type Route struct {
	Match
	At Position
	// Upstreams are replicas of one app. There are none where there is no gateway, and the route only names its Auth.
	Upstreams []Upstream
	// BasePath goes before each request's path. It is escaped, and has no final slash.
	BasePath string
	Health   Health
	// SetHeaders are set on each request, by canonical name. An empty value removes one.
	SetHeaders       map[string]string
	RewriteRedirects bool // Location and Set-Cookie are put in the client's terms
	StripPrefix      bool
	PreserveHost     bool          // the upstream gets the client's Host, not its own
	Auth             AuthMethods   // any one of them will do; 0 for a public route
	Timeout          time.Duration // for the upstream's response headers
	MaxBody          int64         // 0 for no bound
	CORS             *CORS         // nil leaves that to the app
}

// Name describes the route by what it matches, such as "GET example.com/api".
func (r *Route) Name() string {
	paths := cmp.Or(strings.Join(r.Paths, ","), "/")
	return strings.TrimSpace(strings.Join(r.Methods, ",") + " " + strings.Join(r.Hosts, ",") + paths)
}

func (s *Settings) newRoute() Route {
	return Route{PreserveHost: true, RewriteRedirects: true, Timeout: s.Server.UpstreamTimeout}
}

func (s *Settings) readRoutes(list node) {
	taken := names{}
	list.each(func(n node) {
		n.name = "a route"
		r := s.newRoute()
		r.At = n.position()
		known := r.fields()
		known["upstream"] = r.readUpstreams
		known["health"] = r.Health.read
		known["set_headers"] = r.readSetHeaders
		known["rewrite_redirects"] = boolean(&r.RewriteRedirects)
		known["strip_prefix"] = boolean(&r.StripPrefix)
		known["preserve_host"] = boolean(&r.PreserveHost)
		known["auth"] = func(n node) { r.Auth = s.Auth.readMethods(n) }
		known["timeout"] = span(&r.Timeout)
		known["max_body"] = size(&r.MaxBody, 1)
		known["cors"] = func(n node) { r.CORS = readCORS(n) }
		var required []string
		if s.Gateway.Listen != "" || s.API.Listen == "" {
			required = append(required, `upstream: "http://127.0.0.1:3000"`)
		}
		if n.passes(func(n node) { n.fields(known, required...) }) {
			r.claim(n, taken)
		}
		s.Routes = append(s.Routes, r)
	})
}

// claim refuses a route that another would always hide.
func (r *Route) claim(n node, taken names) {
	orAny := func(list []string, all string) []string {
		if list == nil {
			return []string{all}
		}
		return list
	}
	exactly := ""
	if r.Exact {
		exactly = "exactly "
	}
	for _, method := range orAny(r.Methods, "") {
		for _, host := range orAny(r.Hosts, "") {
			for _, path := range orAny(r.Paths, "/") {
				taken.claim(n, "the route for", exactly+strings.TrimSpace(method+" "+host+path))
			}
		}
	}
}
