package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server/proxy"
	"github.com/weir/weir/internal/server/telemetry"
)

// destination is where a route leads.
type destination struct {
	balancer proxy.Balancer
	edits    *headerEdits // nil without set_headers
}

// connect gives each route its upstreams. Routes share those that are the same, with each
// other and with the previous gateway, and so share their connections and their health.
func (g *Gateway) connect(previous *Gateway) {
	if previous == nil {
		previous = &Gateway{upstreamObserver: g.observer.NewUpstreams()}
	}
	g.upstreams, g.upstreamObserver = map[proxy.Options]*proxy.Upstream{}, previous.upstreamObserver
	for _, route := range g.settings.Routes {
		to := destination{edits: newHeaderEdits(&route, g.settings.Auth.APIKeyHeader)}
		for _, address := range route.Upstreams {
			options := proxy.Options{Upstream: address, Timeout: route.Timeout, Health: healthOf(&route), OneOfMany: len(route.Upstreams) > 1}
			upstream := cmp.Or(g.upstreams[options], previous.upstreams[options])
			if upstream == nil {
				upstream = proxy.New(options, g.upstreamObserver)
			}
			g.upstreams[options], to.balancer = upstream, append(to.balancer, upstream)
		}
		g.destinations = append(g.destinations, to)
	}
	for options, upstream := range previous.upstreams {
		if g.upstreams[options] == nil {
			g.dropped = append(g.dropped, upstream)
		}
	}
}

// healthOf gives a route's checks the Host that its requests have, since many apps refuse any other.
func healthOf(route *config.Route) config.Health {
	health := route.Health
	if health.Path == "" {
		return health
	}
	health.Host = cmp.Or(health.Host, route.SetHeaders["Host"])
	if named := slices.IndexFunc(route.Hosts, func(host string) bool { return !strings.ContainsAny(host, "*:") }); named >= 0 && route.PreserveHost {
		health.Host = cmp.Or(health.Host, route.Hosts[named])
	}
	return health
}

// Start is called once the gateway's policy is in force. It begins the checks of new
// upstreams, and closes those that only the previous gateway had.
func (g *Gateway) Start() {
	var watched []telemetry.Upstream
	for _, upstream := range g.upstreams {
		upstream.Start()
		watched = append(watched, upstream)
	}
	g.upstreamObserver.Watch(watched)
	for _, upstream := range g.dropped {
		upstream.Close()
	}
	g.dropped = nil
}

// Close ends the checks and closes the connections of a gateway that no other replaces.
func (g *Gateway) Close() {
	for _, upstream := range g.upstreams {
		upstream.Close()
	}
}
