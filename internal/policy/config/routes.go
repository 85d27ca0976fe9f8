package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Route says where requests go, and who may send them.
type Route struct {
	Match
	At           Position
	Upstream     *url.URL // nil where there is no gateway, and the route only names its Auth
	StripPrefix  bool
	PreserveHost bool          // the upstream gets the client's Host, not its own
	Auth         AuthMethods   // any one of them will do; 0 for a public route
	Timeout      time.Duration // for the upstream's response headers
	MaxBody      int64         // 0 for no bound
	CORS         *CORS         // nil leaves that to the app
}

// Name describes the route by what it matches, such as "GET example.com/api".
func (r *Route) Name() string {
	paths := cmp.Or(strings.Join(r.Paths, ","), "/")
	return strings.TrimSpace(strings.Join(r.Methods, ",") + " " + strings.Join(r.Hosts, ",") + paths)
}

func (s *Settings) newRoute() Route {
	return Route{PreserveHost: true, Timeout: s.Server.UpstreamTimeout}
}

func (s *Settings) readRoutes(list node) {
	taken := names{}
	list.each(func(n node) {
		n.name = "a route"
		r := s.newRoute()
		r.At = n.position()
		known := r.fields()
		known["upstream"] = parsed(&r.Upstream, parseUpstream)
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

// parseUpstream takes host:port for plain HTTP. Its errors do not quote credentials.
func parseUpstream(text string) (*url.URL, error) {
	if strings.ContainsAny(text, "@?") {
		return nil, errors.New("an upstream's URL cannot hold a user, a password or a query: write one such as http://127.0.0.1:3000")
	}
	address := text
	if !strings.Contains(text, "/") && strings.Contains(text, ":") {
		address = "http://" + text
	}
	u, err := url.Parse(address)
	if err == nil && u.Port() != "" {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Fragment != "" {
		return nil, fmt.Errorf("%q is not an upstream: write an http or https URL, such as http://127.0.0.1:3000", text)
	}
	return u, nil
}
