// Command middleware measures httplimit against go-chi/httprate, without a network.
package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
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
	{"admitted, 10,000 clients", 10_000, ipv4, false, nil},
	{"admitted, 10,000 IPv6 clients", 10_000, ipv6, false, nil},
	{"refused, 10,000 clients", 10_000, ipv4, true, nil},
	{"admitted, 10,000 clients, only httprate's three headers", 10_000, ipv4, false, sameHeaders},
}

// Every case has an ordinary limit, and each client sends that many requests to a new limiter.
const limit, window = 100, time.Minute

func main() { rig.Main(500*time.Millisecond, run) }

func run(s *rig.Suite) error {
	rig.Header("Case", "httprate ns (allocations)", "Weir sliding", "Ratio", "Weir fixed", "Ratio")
	for _, c := range scenarios {
		if !s.Wants(c.name) {
			continue
		}
		results, err := rig.Alternate(s, 3, func(contestant int) (result, error) {
			return c.measure(contestant, s.Time)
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

// measure sends from one goroutine for each processor, so the collector's work is counted. Its
// figure is the time that a request takes on one of them.
func (c scenario) measure(contestant int, length time.Duration) (result, error) {
	peers := make([]string, c.clients)
	for i := range peers {
		peers[i] = fmt.Sprintf(c.address, i>>8, i&255)
	}
	var elapsed time.Duration
	var served, allocations float64
	for elapsed < length {
		middleware, err := c.middleware(contestant)
		if err != nil {
			return result{}, err
		}
		handler, minute := middleware(http.HandlerFunc(noContent)), time.Now().Truncate(window)
		if c.refuse {
			send(handler, peers)
		}
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		start := time.Now()
		refused := send(handler, peers)
		took := time.Since(start)
		runtime.ReadMemStats(&after)
		if !time.Now().Truncate(window).Equal(minute) {
			continue // a fixed window began anew
		}
		if c.refuse && refused != limit*len(peers) || !c.refuse && refused != 0 {
			return result{}, fmt.Errorf("%s: contestant %d refused %d of %d", c.name, contestant, refused, limit*len(peers))
		}
		elapsed, served, allocations = elapsed+took, served+limit*float64(len(peers)), allocations+float64(after.Mallocs-before.Mallocs)
	}
	return result{float64(elapsed) * float64(runtime.GOMAXPROCS(0)) / served, allocations / served}, nil
}

// send has each peer send as many requests as the limit, in turns, and counts the refusals.
func send(handler http.Handler, peers []string) int {
	var refused atomic.Int64
	var senders sync.WaitGroup
	for share := range slices.Chunk(peers, (len(peers)+runtime.GOMAXPROCS(0)-1)/runtime.GOMAXPROCS(0)) {
		senders.Go(func() {
			w, r := &sink{header: http.Header{}}, httptest.NewRequest(http.MethodGet, "/", nil)
			r.Header = http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"gzip"}, "User-Agent": {"bench"}}
			var n int64
			for i := range limit * len(share) {
				clear(w.header)
				r.RemoteAddr = share[i%len(share)]
				if handler.ServeHTTP(w, r); w.status == http.StatusTooManyRequests {
					n++
				}
			}
			refused.Add(n)
		})
	}
	senders.Wait()
	return int(refused.Load())
}
