package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server/httpserver"
)

// endpoint is one of the listeners that settings can name.
type endpoint struct {
	name, setting string
	in            listenerIn
	build         func(*Server) service
	stopsLast     bool

	addr    *string
	socket  net.Listener
	service service
}

// service serves an endpoint's socket.
type service interface {
	Serve(net.Listener) error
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
		{name: "envoy", setting: "envoy.listen", addr: &addr.Envoy, in: envoyIn, build: func(s *Server) service { return s.envoy }},
		{name: "admin", setting: "admin.listen (or --admin)", addr: &addr.Admin, in: adminIn, build: (*Server).adminService, stopsLast: true},
	}
}

func (s *Server) gatewayService() service {
	return s.overHTTP(gatewayIn, httpserver.Options{FastPath: true, Streams: true}, func(p *policy) http.Handler { return p.gateway })
}

func (s *Server) apiService() service {
	return s.overHTTP(apiIn, httpserver.Options{FastPath: true}, func(p *policy) http.Handler { return p.api })
}

func (s *Server) adminService() service {
	handler := s.adminHandler()
	return s.overHTTP(adminIn, httpserver.Options{}, func(*policy) http.Handler { return handler })
}

// overHTTP serves each request by the handler of the policy then in force.
func (s *Server) overHTTP(in listenerIn, options httpserver.Options, handler func(*policy) http.Handler) service {
	settings := s.policy.Load().settings
	options.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler(s.policy.Load()).ServeHTTP(w, r) })
	options.TLS, options.Bounds, options.Warn = s.liveTLS(in, settings, "h2", "http/1.1"), settings.Server, s.observer.Warn
	options.MaxConnections = func() int64 { return s.policy.Load().settings.Server.MaxConnections }
	return httpserver.New(options)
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
		*e.addr, s.endpoints = e.socket.Addr().String(), append(s.endpoints, e)
	}
	if s.endpoints == nil {
		return errors.New("the policy names nothing to listen on: add listen: 127.0.0.1:8080 and routes, or api: {listen: 127.0.0.1:8081}")
	}
	return nil
}

// liveTLS returns nil for plain text, or a configuration that follows the policy in force.
func (s *Server) liveTLS(in listenerIn, first *config.Settings, protocols ...string) *tls.Config {
	if in(first).TLS == nil {
		return nil
	}
	return &tls.Config{NextProtos: protocols, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current := in(s.policy.Load().settings).TLS.Clone()
		current.NextProtos = protocols
		return current, nil
	}}
}
