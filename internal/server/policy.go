package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/logins/gate"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/lookup"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/api"
	"github.com/weir/weir/internal/server/envoy"
	"github.com/weir/weir/internal/server/gateway"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store"
)

// policy is everything that a reload replaces. It holds no counts, and a request
// finishes under the policy that it began with.
type policy struct {
	settings *config.Settings
	engine   *rules.Engine
	auth     *auth.Authenticator
	guards   *registry.Set
	lookup   lookup.Service
	shared
	gateway *gateway.Gateway // nil without its listener
	api     http.Handler     // likewise
}

// shared is what the first policy makes, and hands on to the later ones.
type shared struct {
	controls *controls.Set
	monitor  *telemetry.LimitMonitor
}

// credentials is the part of a URL that may change while it names the same Redis.
var credentials = regexp.MustCompile(`//.*@`)

// share reads the bans before any request is served. If Redis is out, Watch reads them when it is back.
func (s *Server) share(ctx context.Context, from config.Store) (shared, error) {
	options := controls.Options{Logger: s.observer.Logger}
	if s.storage.redis != nil && s.storage.folder != nil {
		options.Copy, options.Source = s.storage.folder.OutageStore(), credentials.ReplaceAllString(from.URL, "//")+" "+from.Prefix
	}
	set, err := controls.New(s.storage.store, options)
	if err != nil {
		return shared{}, err
	}
	if err := set.Refresh(ctx); err != nil && !errors.Is(err, store.ErrUnavailable) {
		return shared{}, err
	}
	return shared{set, s.observer.MonitorLimits(func() *rules.Engine { return cmp.Or(s.policy.Load(), &policy{}).engine })}, nil
}

// adopt puts settings in force. After an error, the old policy still is.
func (s *Server) adopt(ctx context.Context, settings *config.Settings) (err error) {
	old := s.policy.Load()
	if old == nil {
		old = &policy{}
		if old.shared, err = s.share(ctx, settings.Store); err != nil {
			return err
		}
	}
	logger := s.observer.Logger
	p := &policy{settings: settings, shared: old.shared}
	if p.auth, err = auth.New(settings.Auth, logger, old.auth); err != nil {
		return err
	}
	var descriptors *envoy.Descriptors
	if s.envoy != nil {
		if descriptors, err = envoy.Load(settings.Envoy.Descriptors); err != nil {
			return err
		}
	}
	p.guards, err = registry.New(ctx, settings, registry.Options{Store: s.storage.store, Secret: s.storage.secret, Observer: s.observer, Previous: old.guards})
	if err != nil {
		return err
	}
	var logins *gate.Gate
	if settings.Gateway.Listen != "" {
		if err := refuseLoop(settings.Routes, s.Addr.Gateway); err != nil {
			return err
		}
		if logins, err = gate.New(p.guards, settings); err != nil {
			return err
		}
	}
	options := rules.Options{Previous: old.engine, Meter: s.observer.Meter, Monitor: p.monitor, Controls: p.controls}
	if s.storage.folder != nil {
		options.Local = s.storage.folder.Store()
	}
	if p.engine, err = rules.New(settings, s.storage.store, options); err != nil {
		return err
	}
	p.lookup = lookup.Service{Engine: p.engine, Controls: p.controls}
	proxies := forwarded.NewProxies(forwarded.ProxyOptions{Trusted: settings.TrustedProxies, Header: settings.ClientHeader, Logger: logger})
	if settings.Gateway.Listen != "" {
		p.gateway = gateway.New(gateway.Options{
			Engine: p.engine, Proxies: proxies, Auth: p.auth, Logins: logins, Observer: s.observer, Previous: old.gateway,
		})
	}
	if settings.API.Listen != "" {
		p.api, err = api.New(api.Options{
			Settings: settings, Engine: p.engine, Store: s.storage.store, Secret: s.storage.secret,
			Auth: p.auth, Proxies: proxies, Logins: p.guards, Observer: s.observer,
		})
		if err != nil {
			return err
		}
	}
	if s.envoy != nil { // last, since it cannot be undone
		if err := s.adoptDescriptors(p, descriptors); err != nil {
			return err
		}
	}
	s.policy.Store(p)
	if p.gateway != nil {
		p.gateway.Start()
	}
	if old.settings == nil && settings.Store.URL != "" {
		go p.controls.Watch(ctx)
	}
	return nil
}

func (s *Server) adoptDescriptors(p *policy, descriptors *envoy.Descriptors) error {
	commit, err := s.envoy.Prepare(envoy.Policy{Descriptors: descriptors, Token: p.settings.Envoy.Token, MemoryCap: p.settings.Store.MemoryCap, Controls: p.controls})
	if err != nil {
		return err
	}
	commit()
	p.lookup.Envoy, p.lookup.Keyless = s.envoy.Limits()
	s.observer.Logger.Info("read Envoy's descriptors", "found", descriptors.Summary())
	for _, warning := range descriptors.Warnings() {
		s.observer.Logger.Warn("a descriptor's field has no effect", "field", warning)
	}
	return nil
}

// refuseLoop finds a route that would send each request back to the gateway unchanged,
// as when the app's port is given for both.
func refuseLoop(routes []config.Route, gatewayAddr string) error {
	own, _ := netip.ParseAddrPort(gatewayAddr)
	isOwn := func(upstream config.Upstream) bool {
		to, _ := netip.ParseAddrPort(strings.Replace(upstream.Host, "localhost:", "127.0.0.1:", 1))
		return to == own || to.Port() == own.Port() && own.Addr().IsUnspecified() && to.Addr().IsLoopback()
	}
	for _, route := range routes {
		unchanged := route.PreserveHost && !route.StripPrefix && route.BasePath == "" && route.SetHeaders["Host"] == ""
		if unchanged && slices.ContainsFunc(route.Upstreams, isOwn) {
			return fmt.Errorf("the gateway on %s would be its own upstream: give the app's address, such as http://127.0.0.1:3000, or listen on another port", gatewayAddr)
		}
	}
	return nil
}
