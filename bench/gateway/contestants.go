package main

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

// Every gateway limits by client address, with its default algorithm. To pass
// everything, it allows ten million a second; to refuse everything, one a minute.
func (r *race) allowance() (count int, unit string) {
	if r.refusing {
		return 1, "m"
	}
	return 10_000_000, "s"
}

// weir has a route and a limit for each of some services, and otherwise its defaults.
func weir(services int, more string) func(*race, string) []string {
	return func(r *race, addr string) []string {
		count, unit := r.allowance()
		var routes, limits strings.Builder
		for i := 1; i <= services; i++ {
			fmt.Fprintf(&routes, "  - {path: /service%d, upstream: \"http://%s\"}\n", i, r.upstream)
			fmt.Fprintf(&limits, "  - {name: service%d, match: {path: /service%[1]d}, key: ip, rate: %d/%s}\n", i, count, unit)
		}
		policy := r.File(fileName(addr)+".yaml", fmt.Sprintf("listen: %s\n%s\nroutes:\n%slimits:\n%s", addr, more, &routes, &limits))
		return []string{r.weir, "serve", "--config", policy, "--state-dir", filepath.Join(r.Dir, fileName(addr))}
	}
}

func traefik(fastProxy bool) func(*race, string) []string {
	return func(r *race, addr string) []string {
		count, unit := r.allowance()
		routes := r.File(fileName(addr)+".yaml", fmt.Sprintf(`
http:
  routers:
    app: {rule: "PathPrefix(\"/service1\")", service: app, middlewares: [limit]}
  middlewares:
    limit: {rateLimit: {average: %d, burst: %[1]d, period: 1%s}}
  services:
    app: {loadBalancer: {servers: [{url: "http://%s"}]}}
`, count, unit, r.upstream))
		command := []string{
			"traefik", "--entrypoints.web.address=" + addr, "--providers.file.filename=" + routes, "--providers.file.watch=false",
			"--global.checknewversion=false", "--global.sendanonymoususage=false",
		}
		if fastProxy {
			command = append(command, "--experimental.fastproxy=true")
		}
		return command
	}
}

func nginx(r *race, addr string) []string {
	count, unit := r.allowance()
	return nginxWith(r.Suite, addr, fmt.Sprintf(`
  limit_req_zone $binary_remote_addr zone=all:1m rate=%dr/%s;
  upstream app { server %s; keepalive 128; keepalive_requests 100000000; }
  server {
    listen %s;
    location /service1 {
      limit_req zone=all burst=%[1]d nodelay;
      limit_req_status 429;
      proxy_pass http://app;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_set_header X-Forwarded-For $remote_addr;
    }
  }`, count, unit, r.upstream, addr))
}

func nginxUpstream(s *rig.Suite, addr string) []string {
	return nginxWith(s, addr, fmt.Sprintf(`server { listen %s; return 200 "Hello from the upstream.\n"; }`, addr))
}

func nginxWith(s *rig.Suite, addr, servers string) []string {
	file := s.File(fileName(addr)+".conf", fmt.Sprintf(`
daemon off;
master_process off;
pid %s.pid;
error_log stderr crit;
events { worker_connections 4096; }
http {
  access_log off;
  keepalive_requests 100000000;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi;
  scgi_temp_path scgi;
%s
}`, fileName(addr), servers))
	return []string{"nginx", "-e", "stderr", "-p", s.Dir, "-c", file}
}

func fileName(addr string) string { return strings.ReplaceAll(addr, ":", "-") }

// awaitRoute waits for one request to pass: Traefik listens before it has read its routes.
func awaitRoute(url string) error {
	for range 1000 {
		answer, err := http.Get(url)
		if err != nil {
			return err
		}
		answer.Body.Close()
		if answer.StatusCode == http.StatusOK {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return errors.New("no request passed within ten seconds")
}
