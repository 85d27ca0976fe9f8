// Command fair puts a small upstream behind Weir, nginx and HAProxy, lets a few callers flood
// it, and measures what the polite callers get and how busy the upstream stays.
package main

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

const (
	workers  = 20
	workTime = 50 * time.Millisecond

	heavyCallers, heavyConnections = 3, 200
	politeCallers, politeInterval  = 20, time.Second / 5
)

// contestant is a proxy that lets no more requests through at once than the upstream has workers.
type contestant struct {
	name    string
	flooded bool
	command func(s *rig.Suite, addr, upstream string) ([]string, error)
}

var contestants = []contestant{
	{"Weir, idle", false, weir},
	{"Weir, fair_by: ip", true, weir},
	{"nginx, max_conns", true, nginx},
	{"HAProxy, maxconn", true, haproxy("")},
	{"HAProxy, maxconn and a priority by open connections", true, haproxy(`
  stick-table type ip size 1k expire 1m store conn_cur
  tcp-request connection track-sc0 src
  http-request set-priority-class sc0_conn_cur`)},
}

func main() { rig.Main(10*time.Second, run) }

func run(s *rig.Suite) error {
	var chosen []contestant
	for _, c := range contestants {
		if s.Wants(c.name) {
			chosen = append(chosen, c)
		}
	}
	results, err := rig.Alternate(s, len(chosen), func(i int) (result, error) { return chosen[i].measure(s) },
		func(r result) float64 { return r.percentile(0.99).Seconds() })
	if err != nil {
		return err
	}
	rig.Header("Proxy", "Polite requests answered", "Their median", "Their p99", "Upstream busy")
	for i, r := range results {
		rig.Row(chosen[i].name, percent(r.answered()), latency(r.percentile(0.5)), latency(r.percentile(0.99)), percent(r.busy))
	}
	return nil
}

func (c contestant) measure(s *rig.Suite) (result, error) {
	app, addr := startUpstream(), rig.FreeAddr()
	defer app.Close()
	args, err := c.command(s, addr, app.Listener.Addr().String())
	if err != nil {
		return result{}, err
	}
	proxy, err := s.Start(rig.AnyCore, addr, args...)
	if err != nil {
		return result{}, err
	}
	defer proxy.Stop()
	return load("http://"+addr+"/", app, c.flooded, s.Time), nil
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func latency(d time.Duration) string {
	if d == never {
		return "no answer"
	}
	return fmt.Sprintf("%d ms", d.Milliseconds())
}

const never = time.Duration(math.MaxInt64)

func fileName(addr string) string { return strings.ReplaceAll(addr, ":", "-") }

func weir(s *rig.Suite, addr, upstream string) ([]string, error) {
	binary, err := s.Weir()
	policy := s.File(fileName(addr)+".yaml", fmt.Sprintf(`
listen: %s
routes: [{path: /, upstream: "http://%s"}]
limits: [{name: backend, key: global, in_flight: %d, scope: instance, max_wait: 2s, fair_by: ip}]
`, addr, upstream, workers))
	return []string{binary, "serve", "--config", policy, "--state-dir", filepath.Join(s.Dir, fileName(addr))}, err
}

// nginx has no queue outside its commercial edition, so it refuses what exceeds max_conns.
func nginx(s *rig.Suite, addr, upstream string) ([]string, error) {
	file := s.File(fileName(addr)+".conf", fmt.Sprintf(`
daemon off;
master_process off;
pid %s.pid;
error_log stderr crit;
events { worker_connections 4096; }
http {
  access_log off;
  keepalive_requests 100000000;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  upstream app { server %s max_conns=%d max_fails=0; keepalive %[3]d; }
  server {
    listen %[4]s backlog=1024;
    location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; }
  }
}`, fileName(addr), upstream, workers, addr))
	return []string{"nginx", "-e", "stderr", "-p", s.Dir, "-c", file}, nil
}

// haproxy may queue a request for as long as the callers wait, so that it drops none.
func haproxy(more string) func(*rig.Suite, string, string) ([]string, error) {
	return func(s *rig.Suite, addr, upstream string) ([]string, error) {
		file := s.File(fileName(addr)+".cfg", fmt.Sprintf(`
global
  maxconn 2000
listen app
  mode http
  bind %s
  timeout connect 5s
  timeout client 30s
  timeout server 30s
  timeout queue %dms
  http-reuse always%s
  server app %s maxconn %d
`, addr, patience.Milliseconds(), more, upstream, workers))
		return []string{"haproxy", "-db", "-f", file}, nil
	}
}
