// Command gateway measures weir serve beside Traefik and nginx. Each gateway has one
// core to itself; wrk and the upstream share another. It needs Linux, and wrk, nginx
// and traefik on PATH.
package main

import (
	"fmt"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

const (
	gatewayCore rig.Cores = "0"
	loadCore    rig.Cores = "1"
	connections           = 64
	path                  = "/service1/items/42"
)

// contestant is a gateway. command returns how to run it at addr.
type contestant struct {
	name    string
	command func(r *race, addr string) []string
}

// race is one table. Every contestant's rate is divided by that of each yardstick.
type race struct {
	*rig.Suite
	weir, upstream string

	name        string
	refusing    bool
	lua         string
	contestants []contestant
	yardsticks  []int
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
	peers := []contestant{{"Traefik", traefik(false)}, {"nginx", nginx}, {"Weir", weir(1, "")}}
	bare := contestant{"Weir, no rate limit headers", weir(1, "headers: {ratelimit: false, x_ratelimit: false}")}
	for _, r := range []race{
		{name: "passed", contestants: append(peers, bare, contestant{"Traefik, fastProxy", traefik(true)}), yardsticks: []int{0, 1}},
		{name: "refused", refusing: true, contestants: append(peers, bare), yardsticks: []int{0, 1}},
		{name: "posted", lua: post, contestants: peers, yardsticks: []int{0, 1}},
		{name: "routes", contestants: []contestant{{"3 routes and limits", weir(3, "")}, {"1,000 routes and limits", weir(1000, "")}}, yardsticks: []int{0}},
	} {
		r.Suite, r.weir, r.upstream = s, binary, upstream
		if !s.Wants(r.name) {
			continue
		}
		if err := r.run(); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return nil
}

func (r *race) run() error {
	var urls []string
	for _, c := range r.contestants {
		addr := rig.FreeAddr()
		process, err := r.Start(gatewayCore, addr, c.command(r, addr)...)
		if err != nil {
			return err
		}
		defer process.Stop()
		urls = append(urls, "http://"+addr+path)
		if err := awaitRoute(urls[len(urls)-1]); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	results, err := rig.Alternate(r.Suite, len(urls), func(i int) (rig.Served, error) {
		served, err := r.Wrk(loadCore, rig.Load{URL: urls[i], Connections: connections, Lua: r.lua})
		if err == nil && (r.refusing && served.Refused < served.Requests-1 || !r.refusing && served.Refused > 0) {
			err = fmt.Errorf("%s refused %d of %d requests", r.contestants[i].name, served.Refused, served.Requests)
		}
		return served, err
	}, rig.Served.Rate)
	if err == nil {
		r.print(results)
	}
	return err
}

func (r *race) print(results []rig.Served) {
	columns := []string{r.name, "Requests/s", "p99"}
	for _, i := range r.yardsticks {
		columns = append(columns, "Against "+r.contestants[i].name)
	}
	rig.Header(columns...)
	for i, served := range results {
		row := []any{r.contestants[i].name, rig.Thousands(served.PerSecond), fmt.Sprintf("%.1f ms", served.P99.Seconds()*1000)}
		for _, yardstick := range r.yardsticks {
			row = append(row, rig.Ratio(served.PerSecond, results[yardstick].PerSecond))
		}
		rig.Row(row...)
	}
}
