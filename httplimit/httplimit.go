// Package httplimit puts limiters in front of a net/http handler.
//
//	handler = httplimit.Middleware(limiter, httplimit.ByIP())(handler)
//
// A refused request gets 429 with Retry-After, and problem JSON or, in a browser, a
// short page. Every answer carries RateLimit, RateLimit-Policy and X-RateLimit-Limit,
// -Remaining and -Reset. Streams, 1xx answers and WebSocket upgrades pass unharmed.
//
// The client is the peer of the socket. Behind a proxy, use [TrustProxies].
package httplimit

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/store"
)

// Middleware counts each request against limiter, under key. Handlers that it wraps
// share the limiter's counts.
//
// If a setting is wrong, Middleware logs why, and every request gets 500 rather than
// pass unlimited. [New] returns that error instead.
func Middleware(limiter *weir.Limiter, key Key, options ...Option) func(http.Handler) http.Handler {
	s := configure(append([]Option{And(limiter, key)}, options...))
	if s.err == nil {
		return s.wrap
	}
	s.log().Error("the rate limit is set up wrongly, so every request will get 500", "error", s.err)
	return func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			httpreply.Error(w, r, http.StatusInternalServerError, "The rate limit is set up wrongly. The server's log says how.")
		})
	}
}

// New is [Middleware] for settings that may be wrong, such as those read from a file.
func New(limiter *weir.Limiter, key Key, options ...Option) (func(http.Handler) http.Handler, error) {
	s := configure(append([]Option{And(limiter, key)}, options...))
	if s.err != nil {
		return nil, s.err
	}
	return s.wrap, nil
}

// ClientIP returns the function by which a middleware with these options finds a
// request's client, for the sake of logs or package login. Its result is invalid
// only if the request has no remote address.
func ClientIP(options ...Option) (func(*http.Request) netip.Addr, error) {
	s := configure(options)
	if s.err != nil {
		return nil, s.err
	}
	return s.proxies.Client, nil
}

type limit struct {
	limiter *weir.Limiter
	bound   *store.Limit
	key     Key
}

// settings does not change once configure has returned it, but for its log's pace.
type settings struct {
	err    error
	limits []limit

	proxyOptions forwarded.ProxyOptions
	proxies      *forwarded.Proxies
	ipv6Prefix   int

	exemptRanges clientip.Ranges
	exempt       []func(*http.Request) bool
	cost         func(*http.Request) int
	families     httpreply.Families

	shadow    bool
	onShadow  func(*http.Request, Refusal)
	onRefusal func(http.ResponseWriter, *http.Request, Refusal)
	onError   func(http.ResponseWriter, *http.Request, error)

	shadowLog, errorLog pace
}

func configure(options []Option) *settings {
	s := &settings{proxyOptions: forwarded.ProxyOptions{Setting: "httplimit.TrustProxies"}}
	for _, option := range options {
		if option != nil {
			option(s)
		}
	}
	if s.proxyOptions.Header != "" && len(s.proxyOptions.Trusted) == 0 {
		s.failf(`WithClientIPHeader(%q): any client can send that header; name the proxies that set it, as in TrustProxies("10.0.0.0/8")`, s.proxyOptions.Header)
	}
	if len(s.limits) > store.MaxOps {
		s.failf("%d limits in one middleware: the most is %d", len(s.limits), store.MaxOps)
	}
	s.proxies = forwarded.NewProxies(s.proxyOptions)
	return s
}

func (s *settings) failf(format string, args ...any) {
	s.err = errors.Join(s.err, fmt.Errorf("httplimit: "+format, args...))
}

func (s *settings) log() *slog.Logger { return cmp.Or(s.proxyOptions.Logger, slog.Default()) }

func (s *settings) wrap(next http.Handler) http.Handler { return &handler{s, next} }
