package gateway

import (
	"encoding/json"
	"net/http"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/lookup"
	"github.com/weir/weir/internal/policy/rules"
)

// usagePath tells callers their own limits, on every host, if the policy has a way to know who they are.
const usagePath = "/.weir/usage"

func (x *exchange) asksForUsage() bool {
	return x.ticket.Path == usagePath && x.gateway.authMethods != 0
}

func (x *exchange) serveUsage() {
	g, r, ticket := x.gateway, x.request, x.ticket
	ticket.RouteName = usagePath
	if g.cors.OfAnyRoute(r.Header).Preflight(x.Header(), &ticket.Request) {
		x.endPreflight()
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		x.Header().Set("Allow", "GET, HEAD")
		x.refuse(httpreply.Problem{Status: http.StatusMethodNotAllowed, Detail: "Ask for usage with GET."})
		return
	}
	if err := g.admission.Identify(r.Context(), ticket, g.authMethods); err != nil {
		x.turnAway(err)
		return
	}
	usage, err := lookup.UsageOf(r.Context(), g.engine, rules.Caller{Addr: ticket.Addr, User: ticket.User, Tier: ticket.Tier, Claims: ticket.Claims})
	if err != nil {
		g.observer.Warn("a caller's usage could not be read", "error", err)
		x.refuse(admission.Problem(err))
		return
	}
	x.Header().Set("Content-Type", "application/json")
	x.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(x).Encode(usage) // a client that has gone cannot be told
}
