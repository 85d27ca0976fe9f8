// Package config turns weir.yaml, or a few flags, into validated Settings.
package config

import (
	"log/slog"
	"net/netip"
	"slices"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/httpreply"
)

// DefaultListen is where the gateway listens when flags describe it.
const DefaultListen = "127.0.0.1:8080"

// Settings is a whole policy, with defaults filled in and paths made absolute.
// Nothing changes it once it is loaded.
type Settings struct {
	File string // empty when flags made the settings
	// Files lists File and the files read with it. A change in any calls for a reload.
	Files []string

	Gateway Listener
	API     Listener // JSON decisions and forward-auth
	Admin   Listener // with no Token, the state folder's token applies
	Envoy   Envoy

	Store  Store
	Secret string // empty means the state folder's

	TrustedProxies []netip.Prefix
	ClientHeader   string // in canonical form
	IPv6Prefix     int
	Deny           Deny

	Headers httpreply.Families
	Server  Server
	Log     Log
	Auth    Auth

	Routes []Route
	Limits []Limit
	Exempt []Exemption // from every limit
	Logins []Login
}

// Log says what is logged, and how.
type Log struct {
	JSON     bool
	Level    slog.Level
	Refusals bool
	Access   bool
}

// Defaults returns the settings of a file that says nothing.
func Defaults() *Settings {
	return &Settings{
		Store:        defaultStore,
		ClientHeader: "X-Forwarded-For",
		IPv6Prefix:   clientip.DefaultIPv6Prefix,
		Log:          Log{Refusals: true},
		Auth:         Auth{APIKeyHeader: "X-Api-Key", UserHeader: "X-Weir-User", TierHeader: "X-Weir-Tier"},
		Server:       defaultServer,
	}
}

// fields lists the top level. Those that depend on others are left in later.
func (s *Settings) fields(later *sections) fields {
	return fields{
		"listen":          keep(&later.listen),
		"tls":             keep(&later.tls),
		"api":             s.readAPI,
		"admin":           s.readAdmin,
		"envoy":           s.Envoy.read,
		"store":           s.Store.read,
		"secret":          secret(&s.Secret, minSecretLength),
		"trusted_proxies": listOf(&s.TrustedProxies, clientip.ParseRange),
		"proxy_protocol":  listOf(&s.Gateway.ProxyProtocol, clientip.ParseRange),
		"client_header":   parsed(&s.ClientHeader, parseHeaderName),
		"ipv6_prefix":     number(&s.IPv6Prefix, 16, 128),
		"deny":            s.Deny.read,
		"headers":         s.readHeaders,
		"server":          s.Server.read,
		"log":             s.Log.read,
		"auth":            s.Auth.read,
		"exempt":          func(n node) { s.Exempt = readExemptions(n) },
		"routes":          keep(&later.routes),
		"limits":          keep(&later.limits),
		"logins":          keep(&later.logins),
	}
}

type sections struct{ listen, tls, routes, limits, logins node }

func (s *Settings) read(root node) {
	var later sections
	root.fields(s.fields(&later))
	s.readGateway(later.listen, later.tls)
	s.readRoutes(later.routes)
	s.readLimits(later.limits)
	s.readLogins(later.logins)
	if later.listen.present() && later.routes.empty() {
		later.listen.fail("the gateway has no routes", `add routes: [{path: /, upstream: "http://127.0.0.1:3000"}]`)
	}
	s.checkListeners(root)
}

func (s *Settings) readOnlyLimits(root node) {
	var later sections
	known := s.fields(&later)
	for name := range known {
		if !slices.Contains([]string{"limits", "exempt", "deny", "trusted_proxies", "client_header", "ipv6_prefix"}, name) {
			known[name] = func(node) {}
		}
	}
	root.fields(known)
	s.readLimits(later.limits)
}

func (s *Settings) readOnlyAdmin(root node) {
	onlyAddress := func(l *Listener) func(node) {
		return func(n node) { n.some(fields{"listen": l.readAddress}) }
	}
	root.some(fields{
		"listen": s.Gateway.readAddress,
		"api":    onlyAddress(&s.API),
		"envoy":  onlyAddress(&s.Envoy.Listener),
		"admin":  s.readAdmin,
	})
}

func (s *Settings) readHeaders(n node) {
	standard, legacy := true, true
	n.fields(fields{"ratelimit": boolean(&standard), "x_ratelimit": boolean(&legacy)})
	s.Headers = httpreply.Families{NoRateLimit: !standard, NoXRateLimit: !legacy}
}

func (l *Log) read(n node) {
	format, level := "text", "info"
	n.fields(fields{
		"format":   oneOf(&format, "text", "json"),
		"level":    oneOf(&level, "debug", "info", "warn", "error"),
		"refusals": boolean(&l.Refusals),
		"access":   boolean(&l.Access),
	})
	l.JSON = format == "json"
	_ = l.Level.UnmarshalText([]byte(level)) // every choice is one of slog's names
}
