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
	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/cors"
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
	engine    *rules.Engine
	settings  *config.Settings
	proxies   *forwarded.Proxies
	admission admission.Controller
	cors      *cors.Routes
	logins    *gate.Gate
	observer  *telemetry.Observer
	// authMethods is every way to authenticate that the policy has.
	authMethods config.AuthMethods

	upstreams        map[proxy.Options]*proxy.Upstream
	dropped          []*proxy.Upstream // the previous gateway's, until Start
	upstreamObserver *telemetry.Upstreams
	// destinations has an entry for each route.
	destinations []destination
}

// New returns the gateway for an engine's policy. It changes nothing until Start.
func New(options Options) *Gateway {
	g := &Gateway{
		engine: options.Engine, settings: options.Engine.Settings(), proxies: options.Proxies,
		logins: options.Logins, observer: options.Observer,
		admission: admission.Controller{Auth: options.Auth, Observer: options.Observer},
		cors:      cors.New(options.Engine, options.Observer.Logger),
	}
	g.authMethods = g.settings.AuthMethods()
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
		Addr: g.proxies.ClientOf(x.peer, r.Header), Body: &r.Body, Multiplexed: r.ProtoMajor > 1,
	}
	switch status, detail := x.checkHead(); {
	case status != 0:
		x.refuse(httpreply.Problem{Status: status, Detail: detail})
	case x.asksForUsage():
		x.serveUsage()
	case g.cors.Preflight(x.Header(), x.ticket):
		x.endPreflight()
	case x.admit():
		g.logins.Handle(x, r, &x.ticket.Request, (*forwarder)(x))
	}
	if x.clientLeft { // it may only have stopped sending, and must not take silence for a 200
		panic(http.ErrAbortHandler)
	}
}

// admit reports whether a request may pass, and otherwise answers it.
func (x *exchange) admit() (admitted bool) {
	g, ticket := x.gateway, x.ticket
	err := g.admission.Admit(x.request.Context(), ticket, x)
	if ticket.Decided {
		x.isLogin = g.logins.Covers(&ticket.Request)
	}
	if err == nil || errors.Is(err, errUnrouted) { // the login guard's own pages need no route
		return true
	}
	x.turnAway(err)
	return false
}

// turnAway answers a request whose admission ended with err.
func (x *exchange) turnAway(err error) {
	switch {
	case errors.Is(err, context.Canceled):
		x.WriteHeader(proxy.StatusClientLeft)
	case errors.Is(err, errBodyTooLarge):
		x.refuse(problemOfBody(&http.MaxBytesError{Limit: x.routing.Route.MaxBody}))
	case x.body.failed() && !errors.Is(err, admission.ErrLimited): // no credential would help
		x.refuse(problemOfBody(x.body.err))
	default:
		x.gateway.cors.Refused(x.ticket)
		x.refuse(admission.Refusal(x.ticket, err, x.Header()))
	}
}

// checkHead cleans the request's header, and returns a status if its head is unfit to route.
func (x *exchange) checkHead() (status int, detail string) {
	g, r := x.gateway, x.request
	switch size, most := g.dropUnwanted(r.Header)+len(r.RequestURI), g.settings.Server.MaxHeaderSize; {
	case int64(size) > most: // the server's own bound is a few kilobytes looser
		return http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("The request's header is larger than the %d bytes allowed.", most)
	case r.ProtoMajor > 1 && (!httpguts.ValidHeaderFieldName(r.Method) || !httpguts.ValidHostHeader(r.Host)):
		// The HTTP/2 server checks neither, and a method with a space would name another target upstream.
		return http.StatusBadRequest, "The request's method or host is malformed."
	case r.Method == http.MethodConnect:
		return http.StatusNotImplemented, "This is not a forward proxy."
	case !strings.HasPrefix(x.ticket.Path, "/") || strings.IndexByte(r.RequestURI, '#') >= 0 || strings.IndexByte(r.RequestURI, ' ') >= 0:
		// Servers disagree on where such a target ends.
		return http.StatusBadRequest, "The request's target must start with / and hold no space or #."
	}
	return 0, ""
}

// Errors by which Routed ends an admission.
var (
	errUnrouted     = errors.New("the request has no route")
	errBodyTooLarge = errors.New("the request's body is larger than its route allows")
)

// Routed keeps the request's route, and applies the route's bound to its body.
func (x *exchange) Routed(_ *rules.Ticket, routing rules.Routing) error {
	x.routing = routing
	switch route := routing.Route; {
	case route == nil:
		return errUnrouted
	case route.MaxBody > 0 && x.body != nil && !x.body.limit(route.MaxBody):
		return errBodyTooLarge
	}
	return nil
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
