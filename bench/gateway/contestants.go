package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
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

// command writes a gateway's settings, and returns how to run it at addr.
type command func(r *race, addr string) []string

// weir has a route and a limit for each of some services, and otherwise its defaults.
func weir(services int, auth, more string) command {
	return func(r *race, addr string) []string {
		count, unit := r.allowance()
		var routes, limits strings.Builder
		for i := 1; i <= services; i++ {
			fmt.Fprintf(&routes, "  - {path: /service%d, upstream: \"http://%s\", auth: %s}\n", i, r.upstream, auth)
			fmt.Fprintf(&limits, "  - {name: service%d, match: {path: /service%[1]d}, key: ip, rate: %d/%s}\n", i, count, unit)
		}
		policy := fmt.Sprintf("listen: %s\n%s\nroutes:\n%slimits:\n%s", addr, more, &routes, &limits)
		if r.certificate != "" {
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
		count, unit := r.allowance()
		var secure, certificate, store string
		if r.certificate != "" {
			secure, certificate = ", tls: {}", fmt.Sprintf("tls: {stores: {default: {defaultCertificate: {certFile: %q, keyFile: %[1]q}}}}\n", r.certificate)
		}
		if r.redis != "" {
			store = fmt.Sprintf(", redis: {endpoints: [%q]}", r.redis)
		}
		var routers, limits strings.Builder
		for i := 1; i <= services; i++ {
			fmt.Fprintf(&routers, "    app%d: {rule: \"PathPrefix(`/service%[1]d/`)\", service: app, middlewares: [limit%[1]d]%s}\n", i, secure)
			fmt.Fprintf(&limits, "    limit%d: {rateLimit: {average: %d, burst: %[2]d, period: 1%s%s}}\n", i, count, unit, store)
		}
		file := r.publish(addr, fmt.Sprintf("%shttp:\n  routers:\n%s  middlewares:\n%s  services:\n    app: {loadBalancer: {servers: [{url: \"http://%s\"}]}}\n",
			certificate, &routers, &limits, r.upstream))
		return append([]string{
			"traefik", "--entrypoints.web.address=" + addr, "--providers.file.filename=" + file,
			fmt.Sprint("--providers.file.watch=", r.reloading), // it would hear of every write in the folder
			"--global.checknewversion=false", "--global.sendanonymoususage=false",
		}, flags...)
	}
}

func nginx(r *race, addr string) []string {
	count, unit := r.allowance()
	listen := addr
	if r.certificate != "" {
		listen += fmt.Sprintf(" ssl http2; ssl_protocols TLSv1.3; ssl_certificate %s; ssl_certificate_key %[1]s", r.certificate)
	}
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
      proxy_request_buffering off;
      proxy_max_temp_file_size 0;
      proxy_set_header Connection "";
      proxy_set_header X-Forwarded-For $remote_addr;
    }
  }`, count, unit, r.upstream, listen))
}

// nginxUpstream answers with a line, or with a large file. It reads an upload before it answers.
func nginxUpstream(s *rig.Suite, addr string) []string {
	return nginxWith(s, addr, fmt.Sprintf(`server {
    listen %s;
    location / { return 200 "Hello from the upstream.\n"; }
    location = %s { sendfile on; alias %s; }
    location = %s { client_body_buffer_size 2m; proxy_pass_request_body off; proxy_set_header Content-Length ""; proxy_pass http://%[1]s/; }
  }`, addr, downloadPath, s.File("large", strings.Repeat("x", largeSize)), uploadPath))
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
  client_max_body_size 0;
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
func (r *race) awaitRoute(url, bearer string) error {
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}}
	defer transport.CloseIdleConnections()
	if r.certificate != "" {
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(rig.Must(os.ReadFile(r.certificate)))
	}
	request := rig.Must(http.NewRequest(http.MethodGet, url, nil))
	request.Header.Set("Authorization", "Bearer "+bearer)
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
