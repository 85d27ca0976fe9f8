package e2e

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/browsertest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// site is HAProxy in TCP mode, two gateways on one Redis, and three replicas of an API.
type site struct {
	url, page, issuer string
	key               ed25519.PrivateKey
	gateways          [2]*binarytest.Server
	replicas          [3]*siteReplica
	balancer          *testenv.Process
	orders            atomic.Int64 // that the replicas have taken
}

func startSite(t *testing.T) *site {
	haproxy := testenv.Program(t, "haproxy", "apt-get install haproxy")
	s := &site{key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	s.issuer = upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","x":%q}]}`, base64.RawURLEncoding.EncodeToString(s.key.Public().(ed25519.PublicKey)))
	})
	s.page = upstream(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><title>App</title>") })
	var replicas []string
	for i := range s.replicas {
		s.replicas[i] = &siteReplica{site: s, addr: testenv.FreeAddr(t)}
		s.replicas[i].start(t)
		replicas = append(replicas, strconv.Quote("http://"+s.replicas[i].addr))
	}
	text, err := os.ReadFile("testdata/site/weir.yaml")
	must(t, err)
	policy := strings.NewReplacer(
		"$REDIS", strconv.Quote(redistest.Start(t).URL()), "$ISSUER/keys", strconv.Quote(s.issuer+"/keys"), "$ISSUER", strconv.Quote(s.issuer),
		"$REPLICAS", strings.Join(replicas, ", "), "$PAGE", strconv.Quote(s.page),
	).Replace(string(text))

	addr := testenv.FreeAddr(t)
	balancer := exec.Command(haproxy, "-db", "-f", "testdata/site/haproxy.cfg")
	balancer.Env = append(os.Environ(), "SITE="+addr)
	for i := range s.gateways {
		s.gateways[i] = binarytest.Serve(t, policy)
		balancer.Env = append(balancer.Env, fmt.Sprintf("GATEWAY_%d=%s", i+1, s.gateways[i].Listen), fmt.Sprintf("ADMIN_PORT_%d=%s", i+1, redistest.Port(s.gateways[i].Admin)))
	}
	s.balancer = testenv.Start(t, balancer)
	s.balancer.WaitListening(t, addr)
	s.url = "http://" + addr
	return s
}

func (s *site) token(t *testing.T, user, organisation, plan string, life time.Duration) string {
	token, err := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{
		"iss": s.issuer, "aud": "web", "sub": user, "org_id": organisation, "plan": plan, "exp": time.Now().Add(life).Unix(),
	}).SignedString(s.key)
	must(t, err)
	return token
}

// siteReplica answers an order with its number, its caller and the caller's address.
type siteReplica struct {
	site     *site
	addr     string
	server   *http.Server
	draining atomic.Bool
	served   atomic.Int64
}

func (r *siteReplica) start(t *testing.T) {
	listener, err := net.Listen("tcp", r.addr)
	must(t, err)
	server := &http.Server{Handler: r}
	r.server = server
	r.draining.Store(false)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

func (r *siteReplica) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == "/orders" {
		body, _ := io.ReadAll(request.Body)
		r.served.Add(1)
		if request.Method == http.MethodPost {
			r.site.orders.Add(1)
		}
		time.Sleep(2 * time.Millisecond) // so that each restart finds requests in progress
		fmt.Fprint(w, string(body), " ", request.Header.Get("X-Weir-User"), " ", request.Header.Get("X-Real-Ip"))
	} else if r.draining.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// load sends requests from eight clients, which keep their connections and retry nothing,
// until stop is called. That returns how many were answered.
func (s *site) load(t *testing.T, method string) (stop func() int64) {
	var clients sync.WaitGroup
	var stopped atomic.Bool
	var answered atomic.Int64
	for i := range 8 {
		user := fmt.Sprint("user", i)
		token := s.token(t, user, "big", "Pro", time.Hour)
		transport := &http.Transport{}
		clients.Go(func() {
			defer transport.CloseIdleConnections()
			for n := 0; !stopped.Load(); n++ {
				// With a body that cannot be read twice, net/http does not even repeat a GET.
				request, _ := http.NewRequestWithContext(t.Context(), method, s.url+"/api/orders", io.MultiReader(strings.NewReader(strconv.Itoa(n))))
				request.ContentLength = int64(len(strconv.Itoa(n)))
				request.Header.Set("Authorization", "Bearer "+token)
				response, err := transport.RoundTrip(request)
				var body []byte
				if err == nil {
					body, err = io.ReadAll(response.Body)
					response.Body.Close()
				}
				if want := fmt.Sprint(n, " ", user, " 127.0.0.1"); err != nil || string(body) != want {
					t.Errorf("a %s was lost: got %q and %v, want %q", method, body, err, want)
					return
				}
				answered.Add(1)
			}
		})
	}
	stop = func() int64 {
		stopped.Store(true)
		clients.Wait()
		return answered.Load()
	}
	t.Cleanup(func() { stop() })
	return stop
}

func (s *site) awaitTraffic(t *testing.T, r *siteReplica) {
	t.Helper()
	for _, gateway := range s.gateways {
		awaitReplicas(t, gateway, "http://"+r.addr, 1)
	}
	from := r.served.Load()
	testenv.Eventually(t, "requests at "+r.addr, func() bool { return r.served.Load() > from+20 || t.Failed() })
}

func TestASiteLosesNoRequestWhileItsPartsRestart(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	stop := s.load(t, http.MethodPost)
	for _, r := range s.replicas {
		s.awaitTraffic(t, r)
		r.draining.Store(true)
		for _, gateway := range s.gateways {
			awaitReplicas(t, gateway, "http://"+r.addr, 0)
			idle := fmt.Sprintf("weir_upstream_in_flight{upstream=%q} 0\n", "http://"+r.addr)
			testenv.Eventually(t, idle, func() bool { return strings.Contains(get(t, "http://"+gateway.Admin+"/metrics").body, idle) })
		}
		must(t, r.server.Shutdown(t.Context()))
		r.start(t)
		s.awaitTraffic(t, r)
	}
	for i, gateway := range s.gateways {
		gateway.Stop(t)
		gateway.Start(t)
		back := "site/" + []string{"one", "two"}[i] + " is UP"
		testenv.Eventually(t, "HAProxy to say "+back, func() bool { return strings.Contains(s.balancer.Output(), back) })
		s.awaitTraffic(t, s.replicas[0])
	}
	answered := stop()
	equal(t, "the orders taken, beside those answered,", s.orders.Load(), answered)

	// A crash gives no warning, so only the requests that can be sent twice are safe from it.
	stop = s.load(t, http.MethodGet)
	s.awaitTraffic(t, s.replicas[0])
	must(t, s.replicas[0].server.Close())
	s.awaitTraffic(t, s.replicas[1])
	t.Logf("%d orders and %d reads were answered", answered, stop())
}

func TestASiteLimitsEachOrganisationForAPageOnAnotherOrigin(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	// Each of these has a connection of its own, so they go to the two gateways in turn.
	equal(t, "the passes of a member", passes(t, 5, s.url+"/api/orders", "Connection: close", "Authorization: Bearer "+s.token(t, "ann", "small", "free", time.Hour)), 4)

	from := &http.Transport{DialContext: (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 9)}}).DialContext, DisableKeepAlives: true}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+"/api/orders", nil)
	request.Header = http.Header{"Authorization": {"Bearer " + s.token(t, "cy", "other", "free", time.Hour)}, "X-Forwarded-For": {"192.0.2.1"}}
	response, err := from.RoundTrip(request)
	equal(t, "another organisation's answer, with its true address,", read(t, response, err).body, " cy 127.0.0.9")

	browser := browsertest.Open(t)
	browser.Visit(s.page)
	fetch := func(token string) string {
		return browsertest.Eval[string](browser, fmt.Sprintf(`
			fetch(%q, {method: "POST", credentials: "include", body: "1", headers: {Authorization: "Bearer %s", "Content-Type": "application/json"}})
				.then(async r => [r.status, r.headers.get("X-RateLimit-Remaining"), r.headers.get("Retry-After") > 3000, r.headers.has("WWW-Authenticate"), await r.text()].join(" "))`,
			s.url+"/api/orders", token))
	}
	bob := s.token(t, "bob", "small", "free", time.Hour)
	equal(t, "the first answer", fetch(bob), "200 1 false false 1 bob 127.0.0.1")
	equal(t, "the second answer", fetch(bob), "200 0 false false 1 bob 127.0.0.1")
	contains(t, fetch(bob), "429 0 true false ", `"limit":"organisation"`)
	equal(t, "the usage, over both gateways,", browsertest.Eval[string](browser, fmt.Sprintf(`
		fetch(%q, {credentials: "include", headers: {Authorization: "Bearer %s"}})
			.then(r => r.json()).then(usage => usage.limits.map(l => l.limit + " " + l.used).join())`, s.url+usagePath, bob)), "organisation 6,member 2")
	contains(t, fetch(s.token(t, "bob", "small", "free", -time.Hour)), "401 ", " false true ", "expired")
}
