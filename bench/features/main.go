// Command features measures what each setting of a route costs at the gateway, against a
// route without it. Nothing is pinned. It needs Linux, and wrk and nginx on PATH.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

const connections = 64

var earlier = flag.String("earlier", "", "the weir binary of an earlier release, to compare a plain route with")

func main() { rig.Main(time.Second, run) }

// gateway is a running case.
type gateway struct {
	feature
	url     string
	process *rig.Process
	startup time.Duration // until it listens, which is after it has read its files
}

// result is one round of a case.
type result struct {
	rig.Served
	cpu time.Duration // the gateway's, for each request
}

func run(s *rig.Suite) error {
	binary, err := s.Weir()
	if err != nil {
		return err
	}
	certificate := s.Certificate()
	if err := os.Setenv("SSL_CERT_FILE", certificate); err != nil {
		return err
	}
	app, err := startApp(s, certificate)
	if err != nil {
		return err
	}
	var gateways []gateway
	for _, f := range wanted(s, features(app)) {
		addr, admin := rig.FreeAddr(), rig.FreeAddr()
		policy := s.File(fmt.Sprint(len(gateways), ".yaml"), f.policy(s, addr, admin))
		began := time.Now()
		process, err := s.Start(rig.AnyCore, addr, cmp.Or(f.binary, binary), "serve", "--config", policy, "--state-dir", filepath.Join(s.Dir, addr))
		startup := time.Since(began)
		if err == nil {
			err = addControls(admin, f.controls)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		gateways = append(gateways, gateway{f, "http://" + addr, process, startup})
	}
	results, err := rig.Alternate(s, len(gateways), func(i int) (result, error) { return gateways[i].measure(s) }, func(r result) float64 { return r.PerSecond })
	if err == nil {
		report(gateways, results)
	}
	return err
}

// wanted returns the cases that -only names, and those that they are measured against.
func wanted(s *rig.Suite, all []feature) []feature {
	needed := map[string]bool{}
	for _, f := range all {
		if s.Wants(f.name) {
			needed[f.name], needed[f.against] = true, true
		}
	}
	return slices.DeleteFunc(all, func(f feature) bool { return !needed[f.name] })
}

func (g gateway) measure(s *rig.Suite) (result, error) {
	before := rig.Must(g.process.CPU())
	served, err := s.Wrk(rig.AnyCore, rig.Load{URL: g.url, Connections: connections, Lua: g.script()})
	if err != nil || served.Refused > 0 || served.Requests == 0 {
		return result{}, cmp.Or(err, fmt.Errorf("%s refused %d of %d requests", g.name, served.Refused, served.Requests))
	}
	return result{served, (rig.Must(g.process.CPU()) - before) / time.Duration(served.Requests)}, nil
}

func report(gateways []gateway, results []result) {
	rig.Header("Route", "Requests/s", "Gateway's CPU a request", "Against", "Requests/s, ratio", "CPU, ratio", "Start")
	for i, g := range gateways {
		r, rate, cpu := results[i], "", ""
		if base := slices.IndexFunc(gateways, func(other gateway) bool { return other.name == g.against }); base >= 0 {
			rate, cpu = rig.Ratio(r.PerSecond, results[base].PerSecond), rig.Ratio(r.cpu.Seconds(), results[base].cpu.Seconds())
		}
		rig.Row(g.name, rig.Thousands(r.PerSecond), r.cpu.Round(100*time.Nanosecond), g.against, rate, cpu, g.startup.Round(time.Millisecond))
	}
}
