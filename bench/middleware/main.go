// Command middleware measures httplimit against go-chi/httprate, without a network.
package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"time"

	"github.com/go-chi/httprate"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/rig"
	"github.com/weir/weir/httplimit"
)

type scenario struct {
	name    string
	clients int
	address string // a format for the client's number, in two bytes
	refuse  bool
	options []httplimit.Option
}

const ipv4, ipv6 = "198.18.%d.%d:41000", "[2001:db8:%x:%x00::1]:41000"

// sameHeaders leaves the three X-RateLimit headers, which are what httprate sends.
var sameHeaders = []httplimit.Option{httplimit.WithoutRateLimitHeaders()}

var scenarios = []scenario{
	{"admitted, 1 client", 1, ipv4, false, sameHeaders},
	{"admitted, 10,000 clients", 10_000, ipv4, false, sameHeaders},
	{"admitted, 10,000 IPv6 clients", 10_000, ipv6, false, sameHeaders},
	{"refused, 10,000 clients", 10_000, ipv4, true, sameHeaders},
	{"admitted, 10,000 clients, Weir sending five headers", 10_000, ipv4, false, nil},
}

func main() { rig.Main(500*time.Millisecond, run) }

func run(s *rig.Suite) error {
	runtime.GOMAXPROCS(1) // so that the collector's work is counted
	rig.Header("Case", "httprate ns (allocations)", "Weir sliding", "Ratio", "Weir fixed", "Ratio")
	for _, c := range scenarios {
		if !s.Wants(c.name) {
			continue
		}
		results, err := rig.Alternate(s, 3, func(contestant int) (result, error) {
			middleware, err := c.middleware(contestant)
			if err != nil {
				return result{}, err
			}
			return c.measure(middleware(http.HandlerFunc(noContent)), s.Time)
		}, func(r result) float64 { return r.nanos })
		if err != nil {
			return err
		}
		peer, sliding, fixed := results[0], results[1], results[2]
		rig.Row(c.name, peer, sliding, rig.Ratio(peer.nanos, sliding.nanos), fixed, rig.Ratio(peer.nanos, fixed.nanos))
	}
	return nil
}

func noContent(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }

func (c scenario) middleware(contestant int) (func(http.Handler) http.Handler, error) {
	limit, window := 100_000_000, time.Hour
	if c.refuse {
		limit, window = 1, 365*24*time.Hour
	}
	if contestant == 0 {
		return httprate.LimitByIP(limit, window), nil //nolint:staticcheck // its plainest way to count by the socket's address
	}
	policy := weir.SlidingWindow(limit, window)
	if contestant == 2 {
		policy = weir.FixedWindow(limit, window)
	}
	limiter, err := weir.New("api", policy)
	if err != nil {
		return nil, err
	}
	return httplimit.New(limiter, httplimit.ByIP(), c.options...)
}

type result struct{ nanos, allocations float64 }

func (r result) String() string { return fmt.Sprintf("%.0f (%.0f)", r.nanos, r.allocations) }

// sink is a ResponseWriter that costs next to nothing itself.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header            { return s.header }
func (s *sink) WriteHeader(status int)         { s.status = status }
func (s *sink) Write(body []byte) (int, error) { return len(body), nil }

func (c scenario) measure(handler http.Handler, length time.Duration) (result, error) {
	peers := make([]string, c.clients)
	for i := range peers {
		peers[i] = fmt.Sprintf(c.address, i>>8, i&255)
	}
	w, r := &sink{header: http.Header{}}, httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header = http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"gzip"}, "User-Agent": {"bench"}}
	const round = 10_000
	serveRound := func() {
		for i := range round {
			clear(w.header)
			r.RemoteAddr = peers[i%len(peers)]
			handler.ServeHTTP(w, r)
		}
	}
	serveRound()

	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start, served := time.Now(), 0.0
	for ; time.Since(start) < length; served += round {
		serveRound()
	}
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	if (w.status == http.StatusTooManyRequests) != c.refuse || w.header.Get("X-RateLimit-Reset") == "" {
		return result{}, fmt.Errorf("%s: the last answer was %d %v", c.name, w.status, w.header)
	}
	return result{float64(elapsed) / served, float64(after.Mallocs-before.Mallocs) / served}, nil
}
