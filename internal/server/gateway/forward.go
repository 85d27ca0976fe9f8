package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/gate"
	"github.com/weir/weir/internal/policy/admission"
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

// forwarder is an exchange as the login guard's upstream.
type forwarder exchange

// Forward sends the admitted request to its upstream.
func (f *forwarder) Forward(w http.ResponseWriter, r *http.Request) *gate.Failure {
	var failure *gate.Failure
	if f.routing.Route != nil {
		f.body.stream()
		failure = f.send(w, r, f.routing.Path)
	} else {
		failure = noRoute()
	}
	if failure != nil {
		(*exchange)(f).noteProblem(failure.Problem)
	}
	return failure
}

func noRoute() *gate.Failure { return &gate.Failure{Problem: admission.Problem(rules.ErrNoRoute)} }

// Probe sends the login guard's own request, if it is on the admitted request's route.
func (f *forwarder) Probe(w http.ResponseWriter, r *http.Request) *gate.Failure {
	ticket := f.gateway.engine.Begin()
	defer ticket.Close()
	ticket.Request = rules.Request{Method: f.request.Method, Host: r.Host, Path: r.URL.EscapedPath(), Header: f.request.Header}
	routing, err := ticket.Route()
	if err != nil || routing.Route != f.routing.Route {
		return noRoute()
	}
	return f.send(w, r, routing.Path)
}

func (f *forwarder) send(w http.ResponseWriter, r *http.Request, path string) *gate.Failure {
	g, route, ticket := f.gateway, f.routing.Route, f.ticket
	g.stateOrigin(r, f.peer, ticket.Addr)
	if ticket.User != "" {
		r.Header[g.settings.Auth.UserHeader] = []string{ticket.User}
	}
	if ticket.Tier != "" {
		r.Header[g.settings.Auth.TierHeader] = []string{ticket.Tier}
	}
	to := g.destinations[f.routing.Index]
	target := proxy.Target{Path: to.basePath + path}
	if route.PreserveHost {
		target.Host = r.Host
	}
	failure := to.upstream.Forward(w, r, target)
	if failure == nil {
		return nil
	}
	problem := httpreply.Problem{Status: failure.Status}
	switch failure.Status {
	case proxy.StatusClientLeft:
	case http.StatusBadGateway:
		g.observer.Warn("the upstream failed", "upstream", route.Upstream.Host, "error", failure.Err)
		problem.Detail = "The server behind this gateway could not be reached, or gave no usable answer."
	case http.StatusGatewayTimeout:
		g.observer.Warn("the upstream timed out", "upstream", route.Upstream.Host, "timeout", route.Timeout)
		problem.Detail = fmt.Sprintf("The server behind this gateway did not answer within %s.", route.Timeout)
	default:
		problem = g.bodyProblem(failure.Err)
	}
	return &gate.Failure{Problem: problem, Reached: failure.Reached}
}
