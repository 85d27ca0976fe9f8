package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/proxy"
)

// destination is where a route leads.
type destination struct {
	upstream *proxy.Upstream
	basePath string // the upstream URL's own path, escaped, without a final slash
}

// connect gives each route its upstream, shared with other routes and with the previous
// gateway where it is the same. The connections to a dropped one close as they go idle.
func (g *Gateway) connect(previous *Gateway) {
	g.upstreams = map[proxy.Options]*proxy.Upstream{}
	for _, route := range g.settings.Routes {
		options := proxy.Options{Scheme: route.Upstream.Scheme, Host: route.Upstream.Host, Timeout: route.Timeout}
		upstream := g.upstreams[options]
		if previous != nil {
			upstream = cmp.Or(upstream, previous.upstreams[options])
		}
		if upstream == nil {
			upstream = proxy.New(options)
		}
		g.upstreams[options] = upstream
		g.destinations = append(g.destinations, destination{upstream, strings.TrimSuffix(route.Upstream.EscapedPath(), "/")})
	}
}

// CloseIdle closes the connections to upstreams that no request is using.
func (g *Gateway) CloseIdle() {
	for _, upstream := range g.upstreams {
		upstream.CloseIdle()
	}
}

// ServeHTTP sends the admitted request to its upstream. The login guard calls it with
// a writer of its own, and perhaps with a probe for another page.
func (x *exchange) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g, route, ticket := x.gateway, x.routing.Route, x.ticket
	path, routed := x.routing.Path, route != nil
	if routed && r.RequestURI != x.request.RequestURI {
		path, routed = x.routeProbe(r)
	}
	if !routed {
		noteUnreached(w)
		rules.Problem(rules.ErrNoRoute).Write(w, r)
		return
	}
	g.stateOrigin(r, x.peer, ticket.Addr)
	if ticket.User != "" {
		r.Header[g.settings.Auth.UserHeader] = []string{ticket.User}
	}
	if ticket.Tier != "" {
		r.Header[g.settings.Auth.TierHeader] = []string{ticket.Tier}
	}
	to := g.destinations[x.routing.Index]
	target := proxy.Target{Path: to.basePath + path}
	if route.PreserveHost {
		target.Host = r.Host
	}
	failure := to.upstream.Forward(w, r, target)
	if failure == nil {
		return
	}
	if !failure.Reached {
		noteUnreached(w)
	}
	switch failure.Status {
	case proxy.StatusClientLeft:
		w.WriteHeader(failure.Status)
	case http.StatusBadGateway:
		g.observer.Warn("the upstream failed", "upstream", route.Upstream.Host, "error", failure.Err)
		httpreply.Error(w, r, failure.Status, "The server behind this gateway could not be reached, or gave no usable answer.")
	case http.StatusGatewayTimeout:
		g.observer.Warn("the upstream timed out", "upstream", route.Upstream.Host, "timeout", route.Timeout)
		httpreply.Error(w, r, failure.Status, fmt.Sprintf("The server behind this gateway did not answer within %s.", route.Timeout))
	default:
		g.bodyProblem(failure.Err).Write(w, r)
	}
}

// routeProbe returns a probe's path at the upstream, if it is on the admitted request's route.
func (x *exchange) routeProbe(r *http.Request) (path string, ok bool) {
	ticket := x.gateway.engine.Begin()
	defer ticket.Close()
	ticket.Request = rules.Request{Method: x.request.Method, Host: r.Host, Path: r.RequestURI, Header: x.request.Header}
	routing, err := ticket.Route()
	return routing.Path, err == nil && routing.Index == x.routing.Index
}

// noteUnreached tells the login guard's writer that no password can have been tried.
func noteUnreached(w http.ResponseWriter) {
	if guard, ok := w.(interface{ UpstreamUnreached() }); ok {
		guard.UpstreamUnreached()
	}
}
