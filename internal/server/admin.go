package server

import (
	"net/http"

	"github.com/weir/weir/internal/logins/operator"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/lookup"
	"github.com/weir/weir/internal/server/admin"
)

func (s *Server) adminHandler() http.Handler {
	return admin.New(admin.Options{
		Token: s.AdminToken, Policy: func() lookup.Service { return s.policy.Load().lookup },
		Waits:    s.policy.Load().monitor.Waits,
		Observer: s.observer, Version: s.options.Version, Draining: s.draining.Load, Save: s.storage.saveCounts,
		Logins: operator.NewHandler(func() *registry.Set { return s.policy.Load().guards }, s.storage.saveCounts),
	})
}
