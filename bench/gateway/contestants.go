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

// command writes a gateway's settings, and returns how to run it at addr.
type command func(r *race, addr string) []string

// weir has a route and a limit for each of some services, and otherwise its defaults.
func weir(services int, auth, more string) command {
	return func(r *race, addr string) []string {
		count := r.allowance()
		var routes, limits strings.Builder
		for i := 1; i <= services; i++ {
			fmt.Fprintf(&routes, "  - {path: /service%d, upstream: \"%s\", auth: %s}\n", i, r.upstream, auth)
			fmt.Fprintf(&limits, "  - {name: service%d, match: {path: /service%[1]d}, key: ip, rate: %d/min}\n", i, count)
		}
		policy := fmt.Sprintf("listen: %s\ntrusted_proxies: [127.0.0.1]\n%s\nroutes:\n%slimits:\n%s", addr, more, &routes, &limits)
		if r.secure {
			policy += fmt.Sprintf("tls: {cert: %q, key: %[1]q}\n", r.certificate)
		}
		if r.redis != "" {
			policy += fmt.Sprintf("store: {url: \"redis://%s\", outage: deny}\n", r.redis)
		}
		return []string{r.weir, "serve", "--config", r.publish(addr, policy), "--state-dir", filepath.Join(r.Dir, fileName(addr))}
	}
}

func traefik(services int, flags ...string) command {
	return func(r *race, addr string) []string {
		count := r.allowance()
		var secure, certificate, store string
		if r.secure {
			secure, certificate = ", tls: {}", fmt.Sprintf("tls: {stores: {default: {defaultCertificate: {certFile: %q, keyFile: %[1]q}}}}\n", r.certificate)
		}
		if r.redis != "" {
			store = fmt.Sprintf(", redis: {endpoints: [%q]}", r.redis)
		}
		var routers, limits strings.Builder
		for i := 1; i <= services; i++ {
			fmt.Fprintf(&routers, "    app%d: {rule: \"PathPrefix(`/service%[1]d/`)\", service: app, middlewares: [limit%[1]d]%s}\n", i, secure)
			fmt.Fprintf(&limits, "    limit%d: {rateLimit: {average: %d, burst: %[2]d, period: 1m, sourceCriterion: {ipStrategy: {depth: 1}}%s}}\n", i, count, store)
		}
		file := r.publish(addr, fmt.Sprintf("%shttp:\n  routers:\n%s  middlewares:\n%s  services:\n    app: {loadBalancer: {servers: [{url: \"%s\"}], serversTransport: pooled}}\n"+
			"  serversTransports: {pooled: {maxIdleConnsPerHost: 1024}}\n",
			certificate, &routers, &limits, r.upstream))
		return append([]string{
			"traefik", "--entrypoints.web.address=" + addr, "--entrypoints.web.forwardedheaders.trustedips=127.0.0.1", "--providers.file.filename=" + file,
			fmt.Sprint("--providers.file.watch=", r.reloading), // it would hear of every write in the folder
			"--global.checknewversion=false", "--global.sendanonymoususage=false",
		}, flags...)
	}
}

func nginx(r *race, addr string) []string {
	count := r.allowance()
	listen := addr + " reuseport" // or one worker would take most connections
	if r.secure {
		listen += fmt.Sprintf(" ssl http2; ssl_protocols TLSv1.3; ssl_certificate %s; ssl_certificate_key %[1]s", r.certificate)
	}
	scheme, upstream, _ := strings.Cut(r.upstream, "://")
	return nginxWith(r.Suite, addr, "worker_processes auto;", fmt.Sprintf(`
  set_real_ip_from 127.0.0.1;
  real_ip_header X-Forwarded-For;
  limit_req_zone $binary_remote_addr zone=all:16m rate=%dr/m;
  upstream app { server %s; keepalive 1024; keepalive_requests 100000000; }
  server {
    listen %s;
    location /service1 {
      limit_req zone=all burst=%[1]d nodelay;
      limit_req_status 429;
      proxy_pass %[4]s://app;
      proxy_http_version 1.1;
      proxy_request_buffering off;
      proxy_max_temp_file_size 0;
      proxy_set_header Connection "";
      proxy_set_header X-Forwarded-For $remote_addr;
    }
  }`, count, upstream, listen, scheme))
}

func nginxWith(s *rig.Suite, addr, processes, servers string) []string {
	file := s.File(fileName(addr)+".conf", fmt.Sprintf(`
daemon off;
%s
pid %s.pid;
error_log stderr crit;
events { worker_connections 4096; }
http {
  access_log off;
  large_client_header_buffers 4 32k;
  client_max_body_size 0;
  keepalive_requests 100000000;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi;
  scgi_temp_path scgi;
%s
}`, processes, fileName(addr), servers))
	return []string{"nginx", "-e", "stderr", "-p", s.Dir, "-c", file}
}

func fileName(addr string) string { return strings.ReplaceAll(addr, ":", "-") }

// awaitRoute waits for one request to pass: Traefik listens before it has read its routes.
func (r *race) awaitRoute(url string, bearers ...string) error {
	transport := &http.Transport{TLSClientConfig: rig.Trusting(r.certificate)}
	defer transport.CloseIdleConnections()
	request := rig.Must(http.NewRequest(http.MethodGet, url, nil))
	request.Header.Set("X-Forwarded-For", "192.0.2.1")
	if len(bearers) > 0 {
		request.Header.Set("Authorization", "Bearer "+bearers[0])
	}
	var err error
	for began := time.Now(); time.Since(began) < 20*time.Second; time.Sleep(2 * time.Millisecond) {
		var answer *http.Response
		if answer, err = transport.RoundTrip(request); err != nil {
			continue
		}
		answer.Body.Close()
		if answer.StatusCode == http.StatusOK {
			return nil
		}
		err = errors.New(answer.Status)
	}
	return fmt.Errorf("no request passed: %w", err)
}
