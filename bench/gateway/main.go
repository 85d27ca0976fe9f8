// Command gateway measures weir serve beside Traefik and nginx. Nothing is pinned: the
// gateway, the load and the upstream share the machine's processors. It needs Linux, and
// wrk, h2load, nginx, traefik and redis-server on PATH.
package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

const (
	connections = 64
	streams     = 8 // on each HTTP/2 connection, of which there are as many times fewer

	smallPath    = "/service1/items/42"
	downloadPath = "/service1/download"
	uploadPath   = "/service1/upload"
	largeSize    = 1 << 20
)

// contestant is a gateway, with the credentials that its load needs.
type contestant struct {
	name    string
	command command
	bearers []string
}

// race is one table. Every contestant's rate is divided by that of each yardstick.
type race struct {
	*rig.Suite
	weir     string
	upstream string // a URL

	name                       string
	refusing, reloading, http2 bool
	traffic                    traffic
	startUpstream              func(*race) (url string, err error) // nil for a quick one in plain text
	certificate                string                              // a file, which the gateways trust
	secure                     bool                                // clients use TLS
	redis                      string                              // an address; empty for counts in memory
	contestants                []contestant
	yardsticks                 int // the first so many contestants
}

func main() { rig.Main(2*time.Second, run) }

func run(s *rig.Suite) error {
	binary, err := s.Weir()
	if err != nil {
		return err
	}
	certificate := s.Certificate()
	if err := os.Setenv("SSL_CERT_FILE", certificate); err != nil {
		return err
	}
	common := race{Suite: s, weir: binary, certificate: certificate}
	if common.upstream, err = common.nginxUpstream("http"); err != nil {
		return err
	}
	for _, r := range races(s) {
		r.Suite, r.weir, r.upstream, r.certificate = s, binary, common.upstream, certificate
		if !s.Wants(r.name) {
			continue
		}
		if err := r.run(); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	if common.name, common.reloading = "start", true; !s.Wants(common.name) {
		return nil
	}
	return common.starting()
}

func races(s *rig.Suite) []race {
	theirs, ours := contestant{name: "Traefik", command: traefik(1)}, contestant{name: "Weir", command: weir(1, "none", "")}
	peers := []contestant{theirs, {name: "nginx", command: nginx}, ours}
	standard := contestant{name: "Weir, fast path off", command: weir(1, "none", "server: {fast_path: false}")}
	fast := contestant{name: "Traefik, fastProxy", command: traefik(1, "--experimental.fastproxy=true")}
	secureUpstream := func(r *race) (string, error) { return r.nginxUpstream("https") }
	return []race{
		{name: "passed", contestants: peers, yardsticks: 2},
		{name: "refused", refusing: true, contestants: peers, yardsticks: 2},
		{name: "switches", contestants: []contestant{theirs, fast, ours, standard}, yardsticks: 2},
		{name: "posted", traffic: traffic{bodySize: 1000}, contestants: peers, yardsticks: 2},
		{name: "split and large", traffic: traffic{irregular: true}, contestants: peers, yardsticks: 2},
		{name: "delayed upstream", traffic: traffic{connections: 1000}, startUpstream: delayedUpstream, contestants: peers, yardsticks: 2},
		{name: "https upstream", startUpstream: secureUpstream, contestants: peers, yardsticks: 2},
		{name: "tls", secure: true, contestants: peers, yardsticks: 2},
		{name: "tls refused", secure: true, refusing: true, contestants: peers, yardsticks: 2},
		{name: "http2", secure: true, http2: true, contestants: peers, yardsticks: 2},
		{name: "download", traffic: traffic{path: downloadPath}, contestants: peers, yardsticks: 2},
		{name: "upload", traffic: traffic{path: uploadPath, bodySize: largeSize}, contestants: peers, yardsticks: 2},
		{name: "redis", redis: rig.FreeAddr(), contestants: []contestant{theirs, ours}, yardsticks: 1},
		{name: "redis refused", redis: rig.FreeAddr(), refusing: true, contestants: []contestant{theirs, ours}, yardsticks: 1},
		{name: "credentials", contestants: []contestant{ours, withAPIKeys(), withTokens(s)}, yardsticks: 1},
		{name: "routes", yardsticks: 1, contestants: []contestant{
			{name: "3 routes and limits", command: weir(3, "none", "")}, {name: "1,000 routes and limits", command: weir(1000, "none", "")},
		}},
	}
}

func (r *race) run() (err error) {
	if r.startUpstream != nil {
		if r.upstream, err = r.startUpstream(r); err != nil {
			return err
		}
	}
	scheme := "http://"
	if r.secure {
		scheme = "https://"
	}
	if r.redis != "" {
		_, port, _ := net.SplitHostPort(r.redis)
		redis, err := r.Start(rig.AnyCore, r.redis, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", r.Dir)
		if err != nil {
			return err
		}
		defer redis.Stop()
	}
	var urls []string
	for i, c := range r.contestants {
		addr := rig.FreeAddr()
		process, err := r.Start(rig.AnyCore, addr, c.command(r, addr)...)
		if err != nil {
			return err
		}
		defer process.Stop()
		urls = append(urls, scheme+addr+cmp.Or(r.traffic.path, smallPath))
		if err := r.awaitRoute(urls[i], c.bearers...); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	results, err := rig.Alternate(r.Suite, len(urls), func(i int) (rig.Served, error) { return r.measure(r.contestants[i], urls[i]) }, rig.Served.Rate)
	if err == nil {
		r.print(results)
	}
	return err
}

func (r *race) measure(c contestant, url string) (served rig.Served, err error) {
	switch {
	case r.http2:
		served, err = r.H2load(rig.AnyCore, url, connections/streams, streams, append(browserHeaders(), "X-Forwarded-For: "+callerAddr(0))...)
	case r.traffic.irregular:
		served, err = r.sendIrregularly(url)
	default:
		served, err = r.Wrk(rig.AnyCore, rig.Load{URL: url, Connections: cmp.Or(r.traffic.connections, connections), Lua: r.script(c.bearers)})
	}
	// A refused caller gets its allowance at first, and a little more as time passes.
	if passed := served.Requests - served.Refused; err == nil && (r.refusing && passed > 2*refusedAllowance*refusedCallers || !r.refusing && served.Refused > 0) {
		err = fmt.Errorf("%s refused %d of %d requests", c.name, served.Refused, served.Requests)
	}
	return served, err
}

func (r *race) print(results []rig.Served) {
	columns := []string{r.name, "Requests/s", "p99"}
	for i := range r.yardsticks {
		columns = append(columns, "Against "+r.contestants[i].name)
	}
	rig.Header(columns...)
	for i, served := range results {
		row := []any{r.contestants[i].name, fmt.Sprintf("%.0f", served.PerSecond), fmt.Sprintf("%.1f ms", served.P99.Seconds()*1000)}
		for yardstick := range r.yardsticks {
			row = append(row, rig.Ratio(served.PerSecond, results[yardstick].PerSecond))
		}
		rig.Row(row...)
	}
}
