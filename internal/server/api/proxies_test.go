package api_test

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

const examples = "../../../examples"

// program is a real proxy, and the shipped files that configure it.
type program struct {
	name, install string
	files, args   []string
}

var (
	nginx = program{"nginx", "apt-get install nginx", []string{"nginx.conf"},
		[]string{"-p", ".", "-c", "nginx.conf", "-e", "stderr", "-g", "daemon off; master_process off;"}}
	traefik = program{"traefik", "micromamba install -c conda-forge traefik", []string{"traefik/traefik.yaml", "traefik/routes.yaml"},
		[]string{"--configfile", "traefik.yaml"}}
	caddy = program{"caddy", "micromamba install -c conda-forge caddy", []string{"Caddyfile"},
		[]string{"run", "--config", "Caddyfile"}}
)

func readExample(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(examples, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeFile(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// site is a proxy between a client and an app that says what it was sent.
type site struct {
	t        *testing.T
	url, dir string
	weir     *binarytest.Server
}

// start runs the proxy on its shipped files, with free ports and any other edits.
func (p program) start(t *testing.T, policy string, edits ...string) site {
	path := testenv.Program(t, p.name, p.install)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		user := r.Header.Get("X-Weir-User") + r.Header.Get("X_weir_user") + r.Header.Get("X.weir.user")
		fmt.Fprintf(w, "app: user %q, token %q, %d bytes", user, r.Header.Get("Weir-Token"), size)
	}))
	t.Cleanup(app.Close)
	weir := binarytest.Serve(t, strings.Replace(policy, "127.0.0.1:8081", "$API", 1))
	addr := testenv.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	ports := strings.NewReplacer(":8080", ":"+port, "127.0.0.1:8081", weir.API, "127.0.0.1:3000", app.Listener.Addr().String())
	s := site{t, "http://" + addr, t.TempDir(), weir}
	for _, name := range p.files {
		edited := strings.NewReplacer(edits...).Replace(readExample(t, "proxies/"+name))
		writeFile(t, filepath.Join(s.dir, filepath.Base(name)), ports.Replace(edited))
	}
	cmd := exec.Command(path, p.args...)
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir}
	testenv.Start(t, cmd).WaitListening(t, addr)
	// Traefik listens before it has read its routes. The policies exempt this path.
	testenv.Eventually(t, "the proxy's routes", func() bool { return s.send("GET /ready", "").StatusCode != http.StatusNotFound })
	return s
}

func (s site) send(line, body string, headers ...string) result {
	s.t.Helper()
	return send(s.t, s.url, line, body, headers...)
}

// statusOfTarget sends a request line that net/http's client would rewrite.
func (s site) statusOfTarget(target string) int {
	conn := must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: shop.example\r\n\r\n", target)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func examplePolicy(t *testing.T) string {
	return readExample(t, "proxies/weir.yaml") + fmt.Sprintf(`
  - {name: once, match: {path: /once}, rate: 1/hour, key: ip}
  - {name: search, match: {host: shop.example, path: /search}, rate: 1/hour, key: "query:q"}
  - {name: users, match: {path: /api}, rate: 2/hour, key: user}
exempt: [{path: /ready}]
routes: [{path: /api, auth: api-key}]
auth: {api_keys: [{user: alice, hash: "sha256:%x"}]}
`, sha256.Sum256([]byte("alice-key")))
}

func TestShippedConfigurations(t *testing.T) {
	for _, p := range []program{nginx, traefik, caddy} {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			s := p.start(t, examplePolicy(t))
			s.clientsSeeRefusals()
			s.clientsCannotChooseWhatWeirSees()
			s.onlyWeirNamesTheUser()
			s.weir.Stop(t)
			s.send("GET /", "").expect(map[string]int{"nginx": 500, "traefik": 500, "caddy": 502}[p.name], "")
		})
	}
}

func (s site) clientsSeeRefusals() {
	for range 3 {
		s.send("POST /join", "name=bob", "Origin: https://shop.example").expect(200, "8 bytes")
	}
	s.send("GET /join", "").expect(200, "app")
	refusal := s.send("POST /join", "name=bob", "Origin: https://shop.example").expect(429, `"violated-policies":["sign-up"]`)
	if wait, _ := strconv.Atoi(refusal.Header.Get("Retry-After")); wait < 3000 || wait > 3600 {
		s.t.Errorf("Retry-After is %q", refusal.Header.Get("Retry-After"))
	}
	refusal.expectHeaders("Content-Type: application/problem+json", "Cache-Control: no-store", "X-RateLimit-Remaining: 0",
		`RateLimit-Policy: "sign-up";q=3;w=3600, "per-address";q=100;w=60`, "Access-Control-Allow-Origin: *")

	s.send("GET /search?q=a", "", "Host: shop.example").expect(200, "app")
	s.send("GET /search?q=b", "", "Host: shop.example").expect(200, "app")
	s.send("GET /search?q=a", "", "Host: shop.example").expect(429, "search")
	s.send("GET /search?q=c&q=d", "", "Host: shop.example").expect(400, "two different values")
}

func (s site) clientsCannotChooseWhatWeirSees() {
	s.send("GET /once", "").expect(200, "app")
	for _, forged := range []string{
		"X-Forwarded-For: 203.0.113.9", "X-Real-Ip: 203.0.113.9", "Forwarded: for=203.0.113.9", "X_Forwarded_For: 203.0.113.9",
		"X-Forwarded-Uri: /ready", "X-Original-Uri: /ready", "X-Forwarded-Prefix: /ready", "Weir-Status: 200", "X-Request-Id: 1",
		"Connection: X-Forwarded-For, X-Forwarded-Uri, X-Forwarded-Method, X-Forwarded-Host",
	} {
		s.send("GET /once", "", forged).expect(429, "once")
	}
	for _, path := range []string{"//once", "/ONCE/", "/%6fnce", "/once.json", "/once?/ready"} {
		s.send("GET "+path, "").expect(429, "once")
	}
	for target, want := range map[string]int{
		"http://shop.example/once": 429, "http://shop.example/search?q=a": 429, "/search?q=a#1": 400, "/once#1": 400,
	} {
		if got := s.statusOfTarget(target); got != want {
			s.t.Errorf("GET %s: got %d, want %d", target, got, want)
		}
	}
	s.send("POST /join", "", "X-Forwarded-Method: GET").expect(429, "sign-up")
	s.send("GET /search?q=a", "", "Host: shop.example", "X-Forwarded-Host: other.example").expect(429, "search")
}

func (s site) onlyWeirNamesTheUser() {
	s.send("GET /", "", "X-Weir-User: root", "X_Weir_User: root", "X.Weir.User: root").expect(200, `user ""`)
	s.send("GET /api", "").expect(401, "").expectHeaders("WWW-Authenticate: Bearer")
	s.send("GET /api", "", "X-Api-Key: alice-key", "X-Weir-User: root").expect(200, `user "alice"`)
	s.send("GET /api", "", "Authorization: Bearer alice-key").expect(200, `user "alice"`)
	s.send("GET /api", "", "X-Api-Key: alice-key").expect(429, "users")
}

func TestShippedConfigurationsWithAToken(t *testing.T) {
	for _, p := range []program{nginx, traefik, caddy} {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			policy := strings.Replace(examplePolicy(t), "8081}", "8081, token: a-long-token}", 1)
			s := p.start(t, policy, "#+ ", "", "YOUR_TOKEN", "a-long-token")
			s.send("GET /api", "", "Authorization: Bearer alice-key").expect(200, `user "alice", token ""`)
		})
	}
}

// The test's client plays the balancer, and the edits are those of the manual.
func TestBehindALoadBalancer(t *testing.T) {
	for _, c := range []struct {
		program
		header, settings string
		edits            []string
	}{
		{nginx, "X-Forwarded-For", "", []string{"X-Forwarded-For $remote_addr", "X-Forwarded-For $proxy_add_x_forwarded_for"}},
		{caddy, "X-Forwarded-For", "", []string{"admin off", "admin off\nservers {\ntrusted_proxies static 127.0.0.1\n}"}},
		{traefik, "Balancer-Client", "client_header: Balancer-Client", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := c.start(t, examplePolicy(t)+"trusted_proxies: [127.0.0.1]\n"+c.settings, c.edits...)
			s.send("GET /once", "", c.header+": 192.0.2.1").expect(200, "app")
			s.send("GET /once", "", c.header+": 192.0.2.2").expect(200, "app")
			s.send("GET /once", "", c.header+": 203.0.113.9", c.header+": 192.0.2.1", "X-Forwarded-Uri: /ready").expect(429, "once")
			s.send("GET /search?q=a", "", "Host: shop.example").expect(200, "app")
			s.send("GET /search?q=a", "", "Host: shop.example", "X-Forwarded-Host: other.example").expect(429, "search")
		})
	}
}

func TestNginxCanLetRequestsThroughWhileWeirIsDown(t *testing.T) {
	t.Parallel()
	policy := strings.Replace(examplePolicy(t), "auth: api-key", `auth: api-key, cors: {origins: "https://app.example"}`, 1)
	s := nginx.start(t, policy, "#~ ", "")
	long := "Access-Control-Request-Headers: " + strings.Repeat("x", 8000) // Weir's answer repeats it
	s.send("OPTIONS /api", "", "Origin: https://app.example", "Access-Control-Request-Method: PUT", long, long, long).expect(204, "")
	s.send("GET /once", "").expect(200, "app")
	s.send("GET /once", "").expect(429, "once")
	s.send("GET /api", "").expect(401, "")
	s.weir.Stop(t)
	s.send("POST /once", "name=bob", "X-Weir-User: root").expect(200, `user "", token "", 8 bytes`)
}

func TestPagesOnAnotherOrigin(t *testing.T) {
	const origin, key = "Origin: https://app.example", "Authorization: Bearer alice-key"
	readable := []string{"Access-Control-Allow-Origin: https://app.example", "Access-Control-Allow-Credentials: true"}
	for _, p := range []program{nginx, traefik, caddy} {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			policy := strings.Replace(examplePolicy(t), "auth: api-key", `auth: api-key, cors: {origins: "https://app.example", credentials: true}`, 1)
			s := p.start(t, policy, "#~ ", "")
			for range 3 { // more than the limit
				answer := s.send("OPTIONS /api", "", origin, "Access-Control-Request-Method: PUT", "Access-Control-Request-Headers: authorization")
				answer.expectHeaders(readable...)
				if allowed := answer.Header.Get("Access-Control-Allow-Headers"); answer.StatusCode/100 != 2 || answer.text != "" || !strings.Contains(strings.ToLower(allowed), "authorization") {
					t.Errorf("the preflight got %d %q, with the headers %q", answer.StatusCode, answer.text, allowed)
				}
			}
			s.send("PUT /api", "", origin).expect(401, "").expectHeaders(readable...)
			s.send("PUT /api", "", origin, key).expect(200, "alice").expectHeaders(readable...)
			s.send("PUT /api", "", "Origin: https://other.example", key).expect(200, "alice").expectHeaders("Access-Control-Allow-Origin: ")
			s.send("PUT /api", "", origin, key).expect(429, "users").expectHeaders(readable...)
			s.send("PUT /api", "", "Origin: https://other.example", key).expect(429, "users").expectHeaders("Access-Control-Allow-Origin: ")
			s.send("GET /", "", origin).expect(200, "app")
		})
	}
}

func TestNginxChargesInternalRedirectsOnce(t *testing.T) {
	t.Parallel()
	policy := "api: {listen: $API}\nlimits: [{name: all, rate: 6/hour}]\nexempt: [{path: /ready}]"
	s := nginx.start(t, policy, "    location / {", `
    location /files/ { alias ./; index page.html; }
    location /spa/ { try_files $uri /fallback; }
    location /gone/ { root .; error_page 404 = /fallback; }
    location /private/ { deny all; }
    location /temp/ { root .; }
    location /upload { client_max_body_size 4m; try_files $uri @app; }
    location @app { client_max_body_size 4m; proxy_pass http://127.0.0.1:3000; }
    location / {`)
	writeFile(t, filepath.Join(s.dir, "page.html"), "a page")
	s.send("GET /files/", "").expect(200, "a page").expectHeaders("X-RateLimit-Remaining: 5")
	s.send("GET /spa/deep/link", "").expect(200, "app").expectHeaders("X-RateLimit-Remaining: 4")
	s.send("GET /gone/away", "").expect(200, "app").expectHeaders("X-RateLimit-Remaining: 3")
	s.send("GET /temp/", "").expect(403, "").expectHeaders("X-RateLimit-Remaining: 2", "Retry-After: ") // nginx's own 403
	s.send("GET /private/", "").expect(403, "")
	s.send("POST /upload", strings.Repeat("x", 2<<20)).expect(200, "2097152 bytes")
	s.send("GET /files/", "").expect(200, "a page")
	s.send("GET /files/", "").expect(429, "all")
}
