package server

import (
	"net/http"

	"github.com/weir/weir/internal/logins/operator"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/admin"
)

func (s *Server) adminHandler() http.Handler {
	return admin.New(admin.Options{
		Token: s.AdminToken, Engine: func() *rules.Engine { return s.policy.Load().engine },
		Observer: s.observer, Version: s.options.Version, Draining: s.draining.Load,
		Logins: operator.Handler(func() *registry.Set { return s.policy.Load().guards }),
	})
}
