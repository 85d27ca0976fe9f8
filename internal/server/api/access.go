package api

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/policy/auth"
)

// Without a credential, the listener trusts whatever can reach loopback. That includes
// every page open in a browser on this machine, which these checks keep out.

// admitCaller guards the JSON calls. They take any Content-Type, as curl -d needs, so a
// page could send one without a preflight; but a browser marks each POST with its Origin.
func (s *Service) admitCaller(r *http.Request) error {
	if s.Settings.API.Token != "" {
		if !s.isToken(auth.BearerToken(r.Header.Get("Authorization"))) {
			return mistake(http.StatusUnauthorized, "Send api.token in the header Authorization: Bearer TOKEN.")
		}
		return nil
	}
	if site := r.Header["Sec-Fetch-Site"]; r.Header["Origin"] != nil || site != nil && site[0] != "none" {
		return mistake(http.StatusForbidden, "Web pages may not call this API. Call it from a server, without an Origin header.")
	}
	return s.checkHost(r)
}

// admitProxy guards forward-auth, where Authorization and Origin are the end client's.
// A page cannot add the X-Forwarded headers without a preflight, which fails.
func (s *Service) admitProxy(r *http.Request) error {
	if s.Settings.API.Token == "" {
		return s.checkHost(r)
	}
	if !s.isToken(r.Header.Get("Weir-Token")) {
		// Not 401, which the proxy would relay as if the end client could put it right.
		return mistake(http.StatusForbidden, "The proxy must send api.token in the header Weir-Token.")
	}
	return nil
}

func (s *Service) isToken(sent string) bool {
	return subtle.ConstantTimeCompare([]byte(sent), []byte(s.Settings.API.Token)) == 1
}

// checkHost stops a page whose own name has been pointed at loopback. No certificate
// would pass for that name, so TLS needs no check.
func (s *Service) checkHost(r *http.Request) error {
	if r.TLS != nil || r.Host == s.Settings.API.Listen || r.Host == "" {
		return nil
	}
	name := strings.ToLower(strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), "."))
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return nil
	}
	if _, err := netip.ParseAddr(name); err == nil {
		return nil
	}
	return mistake(http.StatusForbidden, "Without api.token, the Host header must be localhost or an address such as 127.0.0.1.")
}
