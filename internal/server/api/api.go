// Package api serves the api listener: decisions as JSON for programs in any language,
// and forward-auth for other proxies.
package api

import (
	"maps"
	"net/http"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/cors"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/seal"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store"
)

// Options is one policy, and the parts that it shares with the gateway.
type Options struct {
	Settings *config.Settings
	Engine   *rules.Engine
	Store    store.Store
	// Secret seals receipts and leases.
	Secret   []byte
	Auth     *auth.Authenticator
	Proxies  *forwarded.Proxies
	Observer *telemetry.Observer
	Logins   Logins
}

// Service is the listener's handler. All its state is in the store, so a reload makes a new one.
type Service struct {
	Options
	admission admission.Controller
	cors      *cors.Routes
	calls     map[string]call // by path
	leaseKey  *seal.Key
	sealer    receiptSealer // nil where instances have no secret in common
	refunds   *store.Limit  // the receipts and leases that have been used
}

// New returns the handler for a policy.
func New(options Options) (s *Service, err error) {
	s = &Service{Options: options, admission: admission.Controller{Auth: options.Auth, Observer: options.Observer}}
	s.cors = cors.New(s.Engine, s.Observer.Logger)
	s.refunds, err = s.Store.Bind(store.Spec{Name: "api/refunds", Rule: algo.RecordRule, MaxBytes: s.Settings.Store.MemoryCap})
	if err != nil {
		return nil, err
	}
	if s.Settings.Store.URL == "" || s.Settings.Secret != "" {
		if s.sealer, err = newSealer(s.Secret); err != nil {
			return nil, err
		}
		if s.leaseKey, err = seal.ForReceipts(s.Secret); err != nil {
			return nil, err
		}
	}
	s.calls = map[string]call{
		"/v1/check":   s.decision(store.Take),
		"/v1/peek":    s.decision(store.Peek),
		"/v1/charge":  s.decision(store.Charge),
		"/v1/refund":  jsonCall(s.refund),
		"/v1/renew":   jsonCall(s.renew),
		"/v1/release": jsonCall(s.release),
	}
	maps.Copy(s.calls, s.loginCalls())
	return s, nil
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if call, found := s.calls[r.URL.Path]; found {
		s.serveCall(w, r, call)
	} else if proxy, found := proxies[r.URL.Path]; found {
		s.forwardAuth(w, r, proxy)
	} else {
		const detail = "There is no such call. The calls are POST /v1/check, /v1/peek, /v1/charge, /v1/refund, /v1/renew, /v1/release and /v1/login/..., " +
			"and GET /v1/forward-auth/nginx, /traefik and /caddy."
		httpreply.Problem{Status: http.StatusNotFound, Detail: detail}.WriteJSON(w, r)
	}
}
