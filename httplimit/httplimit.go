// Package httplimit puts limiters in front of a net/http handler.
//
//	handler = httplimit.Middleware(limiter, httplimit.ByIP())(handler)
//
// A refused request gets 429 with Retry-After, and problem JSON or, in a browser, a
// short page. Every answer carries RateLimit, RateLimit-Policy and X-RateLimit-Limit,
// -Remaining and -Reset. Streams, 1xx answers and WebSocket upgrades pass unharmed.
//
// The client is the peer of the socket. Behind a proxy, use [TrustProxies].
//
// [Transport] limits the calls that a program makes.
package httplimit

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"

	"github.com/weir/weir"
	"github.com/weir/weir/adapter"
)

// Middleware counts each request against limiter, under key. Handlers that it wraps
// share the limiter's counts.
//
// If a setting is wrong, Middleware logs why, and every request gets 500 rather than
// pass unlimited. [New] returns that error instead.
func Middleware(limiter *weir.Limiter, key Key, options ...Option) func(http.Handler) http.Handler {
	return NewLimits(limiter, key, options...).wrap
}

// New is [Middleware] for settings that may be wrong, such as those read from a file.
func New(limiter *weir.Limiter, key Key, options ...Option) (func(http.Handler) http.Handler, error) {
	s := configure(append([]Option{And(limiter, key)}, options...))
	if s.err != nil {
		return nil, s.err
	}
	return (&Limits{s}).wrap, nil
}

// ClientIP returns the function by which a middleware with these options finds a
// request's client, for the sake of logs or package login. Its result is invalid
// only if the request has no remote address.
func ClientIP(options ...Option) (func(*http.Request) netip.Addr, error) {
	s := configure(options)
	if s.err != nil {
		return nil, s.err
	}
	return s.clientIP, nil
}

// KeyFunc returns the function by which a middleware with these options spells a request's
// key, so that a handler can peek at, charge or reset its own caller.
func KeyFunc(key Key, options ...Option) (func(*http.Request) (string, error), error) {
	s := configure(options)
	if err := errors.Join(key.check(), s.err); err != nil {
		return nil, err
	}
	return func(r *http.Request) (string, error) { return key.of(r, s.clientIP(r), s.ipv6Prefix) }, nil
}

type limit struct {
	limiter *weir.Limiter
	key     Key
}

// settings does not change once configure has returned it, but for its logs' throttles.
type settings struct {
	err         error
	limits      []limit
	holdsPlaces bool // some limit caps the requests in flight

	proxies    adapter.Proxies
	clientIP   func(*http.Request) netip.Addr
	ipv6Prefix int

	exemptNetworks adapter.Networks
	exempt         []func(*http.Request) bool
	cost           func(*http.Request) int
	policy         func(*http.Request) weir.Policy
	headers        adapter.Headers

	shadow    bool
	onShadow  func(*http.Request, Refusal)
	onRefusal func(http.ResponseWriter, *http.Request, Refusal)
	onError   func(http.ResponseWriter, *http.Request, error)

	shadowLog, errorLog logThrottle
}

func configure(options []Option) *settings {
	s := &settings{proxies: adapter.Proxies{Setting: "httplimit.TrustProxies"}}
	for _, option := range options {
		if option != nil {
			option(s)
		}
	}
	if s.proxies.Header != "" && len(s.proxies.Trusted) == 0 {
		s.failf(`WithClientIPHeader(%q): any client can send that header; name the proxies that set it, as in TrustProxies("10.0.0.0/8")`, s.proxies.Header)
	}
	if len(s.limits) > weir.MaxChecks {
		s.failf("%d limits in one middleware: the most is %d", len(s.limits), weir.MaxChecks)
	}
	s.clientIP = s.proxies.ClientIP()
	return s
}

func (s *settings) failf(format string, args ...any) {
	s.err = errors.Join(s.err, fmt.Errorf("httplimit: "+format, args...))
}

func (s *settings) log() *slog.Logger { return cmp.Or(s.proxies.Logger, slog.Default()) }
