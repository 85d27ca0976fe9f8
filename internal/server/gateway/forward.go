package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/gate"
	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/rewrite"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/proxy"
)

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
	if f.relayed = failure == nil; !f.relayed {
		f.ticket.TimedOut = failure.Problem.Status == http.StatusGatewayTimeout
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

// BodyProblem returns the answer for a request whose body could not be read, if that is so.
func (f *forwarder) BodyProblem() (httpreply.Problem, bool) {
	if !f.body.failed() {
		return httpreply.Problem{}, false
	}
	return problemOfBody(f.body.err), true
}

// send asks the route's upstream for path, which is r's less any stripped prefix.
func (f *forwarder) send(w http.ResponseWriter, r *http.Request, path string) *gate.Failure {
	to := &f.gateway.destinations[f.routing.Index]
	if to.edits != nil && strings.EqualFold(r.Method, http.MethodTrace) { // its answer would show the client what was set
		return &gate.Failure{Problem: httpreply.Problem{Status: http.StatusNotImplemented, Detail: "TRACE is not served here."}}
	}
	failure := to.balancer.Forward(w, r, f.target(r, path, to.edits))
	if failure == nil {
		return nil
	}
	problem := httpreply.Problem{Status: failure.Status}
	switch failure.Status {
	case proxy.StatusClientLeft:
	case http.StatusBadGateway:
		problem.Detail = "The server behind this gateway could not be reached, or gave no usable answer."
	case http.StatusServiceUnavailable:
		problem.Detail, problem.RetryAfter = "No server behind this gateway is up at the moment.", to.balancer.NextCheck()
	case http.StatusGatewayTimeout:
		problem.Detail = fmt.Sprintf("The server behind this gateway did not answer within %s.", f.routing.Route.Timeout)
	default:
		problem = problemOfBody(failure.Err)
	}
	return &gate.Failure{Problem: problem, Reached: failure.Reached}
}

// target describes r as the upstream is to see it.
func (f *forwarder) target(r *http.Request, path string, edits *headerEdits) proxy.Target {
	g, route, ticket, header := f.gateway, f.routing.Route, f.ticket, r.Header
	g.stateOrigin(r, f.peer, ticket.Addr)
	if ticket.User != "" {
		header[g.settings.Auth.UserHeader] = []string{ticket.User}
	}
	if ticket.Tier != "" {
		header[g.settings.Auth.TierHeader] = []string{ticket.Tier}
	}
	f.rewriter = rewrite.Answers{Route: route, Host: r.Host, ForwardedHost: header[forwardedHost][0]}
	if route.StripPrefix {
		f.rewriter.Prefix = rewrite.Prefix(route, ticket.Path, f.routing.Path)
		f.rewriter.FullPrefix = statePrefix(header, f.rewriter.Prefix)
	}
	target := proxy.Target{Path: route.BasePath + path, Header: header, Rewriter: &f.rewriter}
	if route.PreserveHost {
		target.Host = r.Host
	}
	if edits != nil {
		target.Header, target.Host = edits.apply(header), cmp.Or(edits.host, target.Host)
	}
	return target
}
