// Package gateway is the front end that stands before unmodified apps. It routes a
// request, authenticates it, applies the limits, guards its login and forwards it.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/gate"
	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/proxy"
	"github.com/weir/weir/internal/server/telemetry"
)

// Options are the parts of a Gateway.
type Options struct {
	Engine   *rules.Engine
	Proxies  *forwarded.Proxies
	Auth     *auth.Authenticator
	Logins   *gate.Gate
	Observer *telemetry.Observer
	// Previous is the gateway that this one replaces, if any. Its connections to upstreams are kept.
	Previous *Gateway
}

// Gateway serves one policy.
type Gateway struct {
	engine   *rules.Engine
	settings *config.Settings
	proxies  *forwarded.Proxies
	auth     *auth.Authenticator
	logins   *gate.Gate
	observer *telemetry.Observer

	upstreams map[proxy.Options]*proxy.Upstream
	// destinations has an entry for each route.
	destinations []destination
}

// New returns the gateway for an engine's policy.
func New(options Options) *Gateway {
	g := &Gateway{
		engine: options.Engine, settings: options.Engine.Settings(), proxies: options.Proxies,
		auth: options.Auth, logins: options.Logins, observer: options.Observer,
	}
	g.connect(options.Previous)
	return g
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body *timedBody
	if r.ContentLength != 0 {
		body = g.timeBody(w, r)
		r = &body.request
	}
	x := &exchange{ResponseWriter: w, gateway: g, request: r, body: body, ticket: g.engine.Begin(), peer: forwarded.Peer(r)}
	x.start = g.observer.Start()
	defer x.finish()
	x.ticket.Request = rules.Request{
		Method: r.Method, Host: r.Host, Path: pathAsSent(r), Query: r.URL.RawQuery, Header: r.Header,
		Addr: g.proxies.ClientOf(x.peer, r.Header), Body: &r.Body,
	}
	if g.admit(x, r) {
		g.logins.Serve(x, r, &x.ticket.Request, x)
	}
}

// admit reports whether a request may pass, and otherwise answers it.
func (g *Gateway) admit(x *exchange, r *http.Request) (admitted bool) {
	ticket := x.ticket
	switch size, most := g.dropUnwanted(r.Header)+len(r.RequestURI), g.settings.Server.MaxHeaderSize; {
	case int64(size) > most: // the server's own bound is a few kilobytes looser
		return x.refuse(httpreply.Problem{Status: http.StatusRequestHeaderFieldsTooLarge, Detail: fmt.Sprintf("The request's header is larger than the %d bytes allowed.", most)})
	case r.ProtoMajor > 1 && (!httpguts.ValidHeaderFieldName(r.Method) || !httpguts.ValidHostHeader(r.Host)):
		// The HTTP/2 server checks neither, and a method with a space would name another target upstream.
		return x.refuse(httpreply.Problem{Status: http.StatusBadRequest, Detail: "The request's method or host is malformed."})
	case r.Method == http.MethodConnect:
		return x.refuse(httpreply.Problem{Status: http.StatusNotImplemented, Detail: "This is not a forward proxy."})
	case !strings.HasPrefix(ticket.Path, "/") || strings.IndexByte(r.RequestURI, '#') >= 0 || strings.IndexByte(r.RequestURI, ' ') >= 0:
		// Servers disagree on where such a target ends.
		return x.refuse(httpreply.Problem{Status: http.StatusBadRequest, Detail: "The request's target must start with / and hold no space or #."})
	}
	routing, err := ticket.Route()
	if errors.Is(err, rules.ErrNoRoute) {
		return true // the login guard's own pages need no route
	} else if err != nil {
		g.observer.Decided(ticket, err)
		return x.refuse(rules.Problem(err))
	}
	x.routing = routing
	if most := routing.Route.MaxBody; most > 0 && r.ContentLength != 0 && !x.body.limit(most) {
		return x.refuse(g.bodyProblem(&http.MaxBytesError{Limit: most}))
	}
	return g.decide(x, r)
}

// decide authenticates a routed request and applies the limits. A failed
// authentication still spends some of them, and their refusal comes before its own.
func (g *Gateway) decide(x *exchange, r *http.Request) (admitted bool) {
	ticket := x.ticket
	var authErr error
	if x.routing.Auth != 0 {
		var caller auth.Identity
		caller, authErr = g.auth.Authenticate(r.Context(), r.Header, x.routing.Auth)
		ticket.User, ticket.Tier, ticket.AuthFailed = caller.User, caller.Tier, authErr != nil
	}
	err := ticket.Decide(r.Context())
	if errors.Is(err, context.Canceled) {
		x.WriteHeader(proxy.StatusClientLeft)
		return false
	}
	g.observer.Decided(ticket, err)
	x.decided, x.isLogin = err == nil, g.logins.Covers(&ticket.Request)
	switch {
	case err != nil && x.body.failed():
		return x.refuse(g.bodyProblem(x.body.err))
	case err != nil:
		return x.refuse(rules.Problem(err))
	case !ticket.Admitted:
		return x.refuse(ticket.Refusal())
	case authErr != nil:
		auth.Refuse(x, r, authErr)
		return false
	}
	return true
}

func (x *exchange) refuse(problem httpreply.Problem) (admitted bool) {
	problem.Write(x, x.request)
	return false
}

// pathAsSent returns the path still escaped, which r.URL does not always keep.
func pathAsSent(r *http.Request) string {
	target, _, _ := strings.Cut(r.RequestURI, "?")
	if strings.HasPrefix(target, "/") || r.URL.Host == "" {
		return target
	}
	_, rest, _ := strings.Cut(target, "://") // the absolute form
	_, path, _ := strings.Cut(rest, "/")
	return "/" + path
}

// bodyProblem is the answer for an error in reading the client's body.
func (g *Gateway) bodyProblem(err error) httpreply.Problem {
	problem := httpreply.Problem{Status: proxy.BodyStatus(err), Detail: "The request's body is malformed or was cut short."}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		problem.Detail = fmt.Sprintf("The request's body is larger than the %d bytes allowed.", tooLarge.Limit)
	} else if problem.Status == http.StatusRequestTimeout {
		problem.Detail = fmt.Sprintf("The request's body paused for more than %s.", g.settings.Server.ReadTimeout)
	}
	return problem
}
