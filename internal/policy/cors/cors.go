// Package cors applies the routes' cors settings: it answers a browser's preflights, and
// says which origins may read each answer. The gateway and forward-auth share it.
package cors

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/rs/cors"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
)

const (
	allowOrigin      = "Access-Control-Allow-Origin"
	allowCredentials = "Access-Control-Allow-Credentials"
	exposeHeaders    = "Access-Control-Expose-Headers"
	requestMethod    = "Access-Control-Request-Method"
	requestHeaders   = "Access-Control-Request-Headers"
)

// challengeHeader carries the solution of a login's challenge.
const challengeHeader = "X-Weir-Challenge"

// Routes holds the cors settings of one policy. It is safe for concurrent use.
type Routes struct {
	engine   *rules.Engine
	policies []*Policy // by route, and nil if no route has cors
	// readOnly holds the routes' origins, with and without credentials, for the gateway's own resources.
	readOnly []*Policy
	logger   *slog.Logger

	advisedOfSetting, advisedOfList sync.Once
}

// New returns the Routes of an engine's policy.
func New(engine *rules.Engine, logger *slog.Logger) *Routes {
	c := &Routes{engine: engine, logger: logger}
	routes, apiKeyHeader := engine.Settings().Routes, engine.Settings().Auth.APIKeyHeader
	origins := map[bool][]string{} // by whether they may send credentials
	for i, route := range routes {
		if route.CORS == nil {
			continue
		}
		if c.policies == nil {
			c.policies = make([]*Policy, len(routes))
		}
		c.policies[i] = newPolicy(route.CORS, apiKeyHeader)
		origins[route.CORS.Credentials] = append(origins[route.CORS.Credentials], route.CORS.Origins...)
	}
	for _, credentials := range []bool{true, false} {
		if listed := origins[credentials]; listed != nil {
			settings := config.CORS{Origins: listed, Credentials: credentials, Methods: []string{http.MethodGet, http.MethodHead}, MaxAge: config.DefaultCORSMaxAge}
			c.readOnly = append(c.readOnly, newPolicy(&settings, apiKeyHeader))
		}
	}
	return c
}

// OfAnyRoute returns the policy for a resource that every route's origins may GET. It is nil if no route has cors.
func (c *Routes) OfAnyRoute(request http.Header) (policy *Policy) {
	for _, policy = range c.readOnly {
		if policy.allows(request) {
			break
		}
	}
	return policy
}

func isPreflight(r *rules.Request) bool {
	return r.Method == http.MethodOptions && r.Header["Origin"] != nil && r.Header.Get(requestMethod) != ""
}

// Preflight reports whether t's request is a preflight for a route with cors. If so, it has
// set the answer's headers, and the caller sends 204 and neither decides nor forwards it.
// The route is that of the request to come, whose method may lead elsewhere than OPTIONS does.
func (c *Routes) Preflight(answer http.Header, t *rules.Ticket) bool {
	if c.policies == nil || !isPreflight(&t.Request) {
		return false
	}
	policy, name := c.route(t.Header.Get(requestMethod), &t.Request)
	if !policy.Preflight(answer, &t.Request) {
		return false
	}
	if t.RouteName = name; answer[allowOrigin] == nil {
		c.advisedOfList.Do(func() {
			c.logger.Warn("a browser's preflight asked for an origin, a method or a header that the route's cors does not list", "route", name,
				"origin", clip(t.Header.Get("Origin")), "method", clip(t.Header.Get(requestMethod)), "headers", clip(t.Header.Get(requestHeaders)))
		})
	}
	return true
}

// clip keeps a client from choosing the length of a line in the log.
func clip(text string) string { return text[:min(len(text), 256)] }

// For returns the policy for the answer to r, or nil. The routing is zero if r was refused before it had one.
func (c *Routes) For(r *rules.Request, routing rules.Routing) *Policy {
	switch {
	case c.policies == nil || isPreflight(r):
		return nil
	case routing.Route != nil:
		return c.policies[routing.Index]
	case r.Header["Origin"] == nil || !strings.HasPrefix(r.Path, "/"):
		return nil
	}
	policy, _ := c.route(r.Method, r)
	return policy
}

// route finds the route that r would have with method, without reading its body.
func (c *Routes) route(method string, r *rules.Request) (policy *Policy, name string) {
	t := c.engine.Begin()
	defer t.Close()
	t.Request = rules.Request{Method: method, Host: r.Host, Path: r.Path, Lacks: config.NeedsBody}
	routing, err := t.Route()
	if err != nil {
		return nil, ""
	}
	return c.policies[routing.Index], t.RouteName
}

// Refused is told of each refused request. At the first preflight, it logs the setting that would let it pass.
func (c *Routes) Refused(t *rules.Ticket) {
	if isPreflight(&t.Request) {
		c.advisedOfSetting.Do(func() {
			c.logger.Warn("a browser's preflight was refused, so scripts on other origins cannot call this route", "route", t.RouteName,
				"advice", "give the route cors: {origins: [https://app.example]}")
		})
	}
}

// Policy is one route's cors setting.
type Policy struct {
	library *cors.Cors
	// The values that answers share. They have no spare capacity, so adding to one copies it.
	everyOrigin, credentials, exposed []string
}

var varyOrigin = []string{"Origin"}

func newPolicy(settings *config.CORS, apiKeyHeader string) *Policy {
	headers := []string{"*"}
	if settings.Headers != nil {
		headers = append([]string{"Authorization", "Content-Type", apiKeyHeader, challengeHeader}, settings.Headers...)
	}
	p := &Policy{library: cors.New(cors.Options{
		AllowedOrigins: settings.Origins, AllowedMethods: settings.Methods, AllowedHeaders: headers,
		AllowCredentials: settings.Credentials, MaxAge: int(settings.MaxAge.Seconds()),
	})}
	p.exposed = []string{strings.Join(append([]string{"Retry-After", "WWW-Authenticate"}, settings.Expose...), ", ")}
	if slices.Contains(settings.Origins, "*") {
		p.everyOrigin = []string{"*"}
	}
	if settings.Credentials {
		p.credentials = []string{"true"}
	}
	return p
}

func (p *Policy) allows(request http.Header) bool {
	return len(request["Origin"]) == 1 && p.library.OriginAllowed(&http.Request{Header: request})
}

// Preflight reports whether r is a preflight, and if so sets the headers of its answer. A nil Policy answers none.
func (p *Policy) Preflight(answer http.Header, r *rules.Request) bool {
	if p == nil || !isPreflight(r) {
		return false
	}
	p.library.HandlerFunc(headerWriter(answer), &http.Request{Method: http.MethodOptions, Header: r.Header})
	return true
}

// Apply makes an answer readable by the listed origins and no others, whatever it allowed
// before. Call it last. A nil Policy changes nothing.
func (p *Policy) Apply(answer, request http.Header) {
	if p == nil {
		return
	}
	addLine(answer, "Vary", varyOrigin)
	delete(answer, allowCredentials)
	if !p.allows(request) {
		delete(answer, allowOrigin)
		return
	}
	origin := request["Origin"]
	if p.everyOrigin != nil {
		origin = p.everyOrigin
	}
	answer[allowOrigin] = slices.Clip(origin)
	if p.credentials != nil {
		answer[allowCredentials] = p.credentials
	}
	addLine(answer, exposeHeaders, p.exposed)
}

func addLine(h http.Header, name string, line []string) {
	if earlier := h[name]; earlier == nil {
		h[name] = line
	} else if !slices.Contains(earlier, line[0]) {
		h[name] = append(slices.Clip(earlier), line[0])
	}
}

// headerWriter takes the headers that the library sets.
type headerWriter http.Header

func (w headerWriter) Header() http.Header       { return http.Header(w) }
func (headerWriter) WriteHeader(int)             {}
func (headerWriter) Write(p []byte) (int, error) { return len(p), nil }
