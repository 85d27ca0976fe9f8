package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server/budget"
	"github.com/weir/weir/internal/server/httpserver"
	"github.com/weir/weir/internal/server/telemetry"
)

// endpoint is one of the listeners that settings can name.
type endpoint struct {
	name, setting string
	in            listenerIn
	build         func(*Server, httpserver.Options) service
	stopsLast     bool

	addr        *string
	socket      net.Listener
	service     service
	connections *budget.Budget
	meter       *telemetry.ListenerMeter
	settings    atomic.Pointer[httpserver.Settings]
}

// service serves an endpoint's socket.
type service interface {
	Serve(net.Listener) error
	// Drain tells clients to go elsewhere, and goes on serving them.
	Drain()
	// Shutdown waits for the calls in progress until ctx ends, and then cuts them off.
	Shutdown(ctx context.Context)
}

// listenerIn finds one listener's part of the settings.
type listenerIn func(*config.Settings) *config.Listener

func gatewayIn(s *config.Settings) *config.Listener { return &s.Gateway }
func apiIn(s *config.Settings) *config.Listener     { return &s.API }
func envoyIn(s *config.Settings) *config.Listener   { return &s.Envoy.Listener }
func adminIn(s *config.Settings) *config.Listener   { return &s.Admin }

// allEndpoints lists every kind of listener, with its place in addr.
func allEndpoints(addr *Addresses) []*endpoint {
	return []*endpoint{
		{name: "gateway", setting: "listen (or --listen)", addr: &addr.Gateway, in: gatewayIn, build: (*Server).gatewayService},
		{name: "api", setting: "api.listen", addr: &addr.API, in: apiIn, build: (*Server).apiService},
		{name: "envoy", setting: "envoy.listen", addr: &addr.Envoy, in: envoyIn, build: (*Server).envoyService},
		{name: "admin", setting: "admin.listen (or --admin)", addr: &addr.Admin, in: adminIn, build: (*Server).adminService, stopsLast: true},
	}
}

func (s *Server) gatewayService(options httpserver.Options) service {
	return httpserver.New(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.policy.Load().gateway.ServeHTTP(w, r) }), options)
}

func (s *Server) apiService(options httpserver.Options) service {
	return httpserver.New(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.policy.Load().api.ServeHTTP(w, r) }), options)
}

func (s *Server) adminService(options httpserver.Options) service {
	return httpserver.New(s.adminHandler(), options)
}

func (s *Server) envoyService(options httpserver.Options) service {
	return grpcService{s.envoy, options}
}

// grpcService puts a gRPC server's connections under the same budgets as the others.
type grpcService struct {
	service
	options httpserver.Options
}

func (g grpcService) Serve(socket net.Listener) error {
	return g.service.Serve(httpserver.NewGRPCListener(socket, g.options))
}

// listenerOptions returns what an endpoint keeps until a restart.
func (s *Server) listenerOptions(e *endpoint, settings *config.Settings) httpserver.Options {
	bounds := settings.Server
	return httpserver.Options{
		TLS:           s.liveTLS(e.in, settings),
		MaxHeaderSize: bounds.MaxHeaderSize, HeaderTimeout: bounds.HeaderTimeout, ReadTimeout: bounds.ReadTimeout, IdleTimeout: bounds.IdleTimeout,
		Settings: e.settings.Load, Connections: e.connections, Memory: s.memory,
		Meter: e.meter, Warn: s.observer.Warn,
	}
}

// configureListeners gives the listeners their part of settings that have been put in force.
func (s *Server) configureListeners(settings *config.Settings) {
	s.memory.SetLimit(settings.Server.MaxClientMemory)
	files := filesForClients()
	proxies := forwarded.NewProxies(forwarded.ProxyOptions{Trusted: settings.TrustedProxies, Header: settings.ClientHeader})
	for _, e := range s.endpoints {
		own := e.in(settings)
		e.connections.SetLimit(min(settings.Server.MaxConnections, files))
		e.meter.SetCertificate(own.TLS)
		e.settings.Store(&httpserver.Settings{
			FastPath:    settings.Server.FastPath && own != &settings.Admin,
			H2C:         settings.AcceptsH2C() && own == &settings.Gateway,
			MinBodyRate: settings.Server.MinBodyRate, ProxyProtocol: own.ProxyProtocol,
			FileCost: settings.Server.MaxClientMemory / files,
			Proxies:  proxies, IPv6Prefix: settings.IPv6Prefix,
		})
	}
	if files < settings.Server.MaxConnections {
		s.observer.Logger.Warn("the limit on open files leaves room for fewer connections than server.max_connections; raise it with ulimit -n or LimitNOFILE", "connections", files)
	}
}

func (s *Server) listen(settings *config.Settings) (err error) {
	for _, e := range allEndpoints(&s.Addr) {
		named := e.in(settings).Listen
		if named == "" {
			continue
		}
		if e.socket, err = Listen(e.setting, named); err != nil {
			return err
		}
		e.connections = budget.New(0)
		e.meter = s.observer.WatchListener(e.name, e.connections.Used, e.connections.Limit)
		*e.addr, s.endpoints = e.socket.Addr().String(), append(s.endpoints, e)
	}
	if s.endpoints == nil {
		return errors.New("the policy names nothing to listen on: add listen: 127.0.0.1:8080 and routes, or api: {listen: 127.0.0.1:8081}")
	}
	return nil
}

// liveTLS returns nil for plain text, or a configuration that follows the policy in force.
func (s *Server) liveTLS(in listenerIn, first *config.Settings) *tls.Config {
	if in(first).TLS == nil {
		return nil
	}
	protocols := []string{"h2", "http/1.1"}
	return &tls.Config{NextProtos: protocols, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current := in(s.policy.Load().settings).TLS.Clone()
		current.NextProtos = protocols
		return current, nil
	}}
}
