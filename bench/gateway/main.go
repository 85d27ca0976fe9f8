// Command gateway measures weir serve beside Traefik and nginx. Each gateway has one
// core to itself; wrk and the upstream share another. It needs Linux, and wrk, h2load,
// nginx, traefik and redis-server on PATH.
package main

import (
	"cmp"
	"fmt"
	"net"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

const (
	gatewayCore rig.Cores = "0"
	loadCore    rig.Cores = "1"
	connections           = 64
	streams               = 8 // on each HTTP/2 connection, of which there are as many times fewer

	smallPath    = "/service1/items/42"
	downloadPath = "/service1/download"
	uploadPath   = "/service1/upload"
	largeSize    = 1 << 20
)

// contestant is a gateway, with the credentials that its load needs.
type contestant struct {
	name        string
	command     command
	bearer, lua string
}

// race is one table. Every contestant's rate is divided by that of each yardstick.
type race struct {
	*rig.Suite
	weir, upstream string

	name                       string
	refusing, reloading, http2 bool
	path, lua                  string
	certificate                string // a file; empty for plain text
	redis                      string // an address; empty for counts in memory
	contestants                []contestant
	yardsticks                 int // the first so many contestants
}

// post sends a small JSON body with a browser's worth of headers.
const post = `
wrk.method = "POST"
wrk.body = '{"text":"' .. string.rep("x", 1000) .. '"}'
wrk.headers["Content-Type"] = "application/json"
wrk.headers["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
wrk.headers["Accept"] = "application/json"
wrk.headers["Accept-Language"] = "en-GB,en;q=0.5"
wrk.headers["Accept-Encoding"] = "gzip, deflate, br"
wrk.headers["Cookie"] = "session=" .. string.rep("s", 200)
wrk.headers["Connection"] = "keep-alive"
`

func main() { rig.Main(2*time.Second, run) }

func run(s *rig.Suite) error {
	binary, err := s.Weir()
	if err != nil {
		return err
	}
	upstream := rig.FreeAddr()
	if _, err := s.Start(loadCore, upstream, nginxUpstream(s, upstream)...); err != nil {
		return err
	}
	for _, r := range races(s) {
		r.Suite, r.weir, r.upstream = s, binary, upstream
		if !s.Wants(r.name) {
			continue
		}
		if err := r.run(); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	if !s.Wants("start") {
		return nil
	}
	return race{Suite: s, weir: binary, upstream: upstream, name: "start", reloading: true}.starting()
}

func races(s *rig.Suite) []race {
	theirs, ours := contestant{name: "Traefik", command: traefik(1)}, contestant{name: "Weir", command: weir(1, "none", "")}
	peers := []contestant{theirs, {name: "nginx", command: nginx}, ours}
	bare := contestant{name: "Weir, no rate limit headers", command: weir(1, "none", "headers: {ratelimit: false, x_ratelimit: false}")}
	fast := contestant{name: "Traefik, fastProxy", command: traefik(1, "--experimental.fastproxy=true")}
	upload := fmt.Sprintf(`wrk.method, wrk.body = "POST", string.rep("x", %d)`, largeSize)
	certificate := s.Certificate()
	return []race{
		{name: "passed", contestants: append(peers, bare, fast), yardsticks: 2},
		{name: "refused", refusing: true, contestants: append(peers, bare), yardsticks: 2},
		{name: "posted", lua: post, contestants: peers, yardsticks: 2},
		{name: "tls", certificate: certificate, contestants: peers, yardsticks: 2},
		{name: "tls refused", certificate: certificate, refusing: true, contestants: peers, yardsticks: 2},
		{name: "http2", certificate: certificate, http2: true, contestants: peers, yardsticks: 2},
		{name: "download", path: downloadPath, contestants: peers, yardsticks: 2},
		{name: "upload", path: uploadPath, lua: upload, contestants: peers, yardsticks: 2},
		{name: "redis", redis: rig.FreeAddr(), contestants: []contestant{theirs, ours}, yardsticks: 1},
		{name: "redis refused", redis: rig.FreeAddr(), refusing: true, contestants: []contestant{theirs, ours}, yardsticks: 1},
		{name: "credentials", contestants: []contestant{ours, withAPIKeys(), withTokens(s)}, yardsticks: 1},
		{name: "routes", yardsticks: 1, contestants: []contestant{
			{name: "3 routes and limits", command: weir(3, "none", "")}, {name: "1,000 routes and limits", command: weir(1000, "none", "")},
		}},
	}
}

func (r *race) run() error {
	scheme := "http://"
	if r.certificate != "" {
		scheme = "https://"
	}
	if r.redis != "" {
		_, port, _ := net.SplitHostPort(r.redis)
		redis, err := r.Start(loadCore, r.redis, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", r.Dir)
		if err != nil {
			return err
		}
		defer redis.Stop()
	}
	var urls []string
	for i, c := range r.contestants {
		addr := rig.FreeAddr()
		process, err := r.Start(gatewayCore, addr, c.command(r, addr)...)
		if err != nil {
			return err
		}
		defer process.Stop()
		urls = append(urls, scheme+addr+cmp.Or(r.path, smallPath))
		if err := r.awaitRoute(urls[i], c.bearer); err != nil {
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
	if r.http2 {
		served, err = r.H2load(loadCore, url, connections/streams, streams)
	} else {
		served, err = r.Wrk(loadCore, rig.Load{URL: url, Connections: connections, Lua: r.lua + c.lua})
	}
	if err == nil && (r.refusing && served.Refused < served.Requests-1 || !r.refusing && served.Refused > 0) {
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
