package httplimit

import (
	"log/slog"
	"net/http"

	"github.com/weir/weir"
	"github.com/weir/weir/adapter"
)

// Option is a setting for [Middleware], [Transport] or the interceptors of package grpclimit.
type Option func(*settings)

// And adds another limit. The limits are decided together: a request that one of them
// refuses spends nothing from the others. They must all count in memory, or all in one
// shared store.
func And(limiter *weir.Limiter, key Key) Option {
	return func(s *settings) {
		switch {
		case limiter == nil:
			s.failf("the limiter is nil: make one with weir.New, and check its error")
		case key.check() != nil:
			s.failf("limit %q: %w", limiter.Name(), key.check())
		default:
			s.limits = append(s.limits, limit{limiter, key})
			s.holdsPlaces = s.holdsPlaces || limiter.Policy().Window() == 0
		}
	}
}

// TrustProxies names the proxies in front of the server, each as an address or a network
// such as "10.0.0.0/8". When the peer is one of them, the client is the rightmost entry
// of X-Forwarded-For that is not; if there is no such entry or it is unreadable, the
// client is the peer. The peer on a Unix socket counts as 127.0.0.1.
func TrustProxies(networks ...string) Option {
	return func(s *settings) { s.addNetworks(&s.proxies.Trusted, "TrustProxies", networks) }
}

// WithClientIPHeader names the header that the trusted proxies set, in place of
// X-Forwarded-For: Forwarded, or one that holds a single address, such as CF-Connecting-IP.
func WithClientIPHeader(name string) Option {
	return func(s *settings) {
		if err := checkHeaderName(name); err != nil {
			s.failf("WithClientIPHeader: %w", err)
		}
		s.proxies.Header = name
	}
}

// WithIPv6Prefix sets how many leading bits of an IPv6 address make one client. The
// default is 56, since a customer can commonly use any address in a network of that size.
func WithIPv6Prefix(bits int) Option {
	return func(s *settings) {
		if bits < 1 || bits > 128 {
			s.failf("WithIPv6Prefix(%d): use from 1 to 128 bits, such as 64", bits)
		}
		s.ipv6Prefix = bits
	}
}

// Exempt passes the requests for which the function is true, uncounted and without headers.
func Exempt(exempt func(*http.Request) bool) Option {
	return func(s *settings) {
		if exempt != nil {
			s.exempt = append(s.exempt, exempt)
		}
	}
}

// ExemptNetworks exempts the clients at these addresses or in these networks.
func ExemptNetworks(networks ...string) Option {
	return func(s *settings) { s.addNetworks(&s.exemptNetworks, "ExemptNetworks", networks) }
}

func (s *settings) addNetworks(to *adapter.Networks, option string, networks []string) {
	for _, text := range networks {
		network, err := adapter.ParseNetwork(text)
		if err != nil {
			s.failf("%s: %w", option, err)
		}
		*to = append(*to, network)
	}
}

// WithPolicyFunc chooses the numbers of the first limiter for each request, such as by its
// tenant's plan; see [weir.Check.WithPolicy]. The zero Policy means the limiter's own.
// Limiters added by [And] keep theirs.
func WithPolicyFunc(policy func(*http.Request) weir.Policy) Option {
	return func(s *settings) { s.policy = policy }
}

// WithCost sets what each request spends from every rate, in place of 1. A cost that
// is negative, or more than a limit ever admits at once, is a [weir.ErrCost].
func WithCost(cost func(*http.Request) int) Option {
	return func(s *settings) { s.cost = cost }
}

// Shadow counts as if the limits were enforced, but refuses nothing and sends no headers.
// It calls report for each request that would have been refused. If report is nil, it
// logs them, at most one a second.
func Shadow(report func(*http.Request, Refusal)) Option {
	return func(s *settings) { s.shadow, s.onShadow = true, report }
}

// OnRefusal replaces the body of the 429. Retry-After, Cache-Control and the rate-limit
// headers are already set, and the status is 429 unless answer writes another.
func OnRefusal(answer func(http.ResponseWriter, *http.Request, Refusal)) Option {
	return func(s *settings) { s.onRefusal = answer }
}

// OnError replaces the answer to a request that could not be decided, and its log line.
// By default [ErrAmbiguousKey] and [weir.ErrCost] get 400; any other error, such as
// [weir.ErrFull] or [weir.ErrUnavailable], gets 503.
func OnError(answer func(http.ResponseWriter, *http.Request, error)) Option {
	return func(s *settings) { s.onError = answer }
}

// WithoutRateLimitHeaders leaves out RateLimit and RateLimit-Policy.
func WithoutRateLimitHeaders() Option {
	return func(s *settings) { s.headers.NoRateLimit = true }
}

// WithoutXRateLimitHeaders leaves out X-RateLimit-Limit, -Remaining and -Reset.
func WithoutXRateLimitHeaders() Option {
	return func(s *settings) { s.headers.NoXRateLimit = true }
}

// WithLogger replaces [slog.Default]. No key is ever logged.
func WithLogger(logger *slog.Logger) Option {
	return func(s *settings) { s.proxies.Logger = logger }
}
