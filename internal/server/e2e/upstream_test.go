package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestRedirectsAndCookiesBehindAStrippedPrefix(t *testing.T) {
	t.Parallel()
	app := upstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/login":
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "1", Path: "/home"})
			http.Redirect(w, r, "/home", http.StatusFound)
		case "/absolute":
			http.Redirect(w, r, "http://"+r.Host+"/login", http.StatusFound)
		default:
			fmt.Fprint(w, r.URL.Path, " ", r.Header.Get("X-Forwarded-Prefix"), " ", r.Header.Get("Cookie"))
		}
	})
	s := binarytest.Serve(t, fmt.Sprintf(`
listen: $LISTEN
routes:
  - {path: /app, upstream: "%s", strip_prefix: true}
  - {path: /teams/*, upstream: "%[1]s", strip_prefix: true, preserve_host: false}
  - {path: /raw, upstream: "%[1]s", strip_prefix: true, rewrite_redirects: false}
`, app))
	for _, prefix := range []string{"/app", "/teams/red"} {
		jar, _ := cookiejar.New(nil)
		response, err := (&http.Client{Jar: jar, Transport: client.Transport}).Get(s.URL + prefix + "/absolute")
		equal(t, "what the app saw", read(t, response, err).body, "/home "+prefix+" session=1")
		equal(t, "where the browser ends", response.Request.URL.String(), s.URL+prefix+"/home")
	}
	equal(t, "a prefix that the client names", get(t, s.URL+"/app/x", "X-Forwarded-Prefix: /other").body, "/x /app ")
	equal(t, "Location with rewriting off", dial(t, s.Listen, requestFor("/raw/login")).answer().header.Get("Location"), "/home")
}

func TestTheUpstreamGetsTheProvidersKeyAndNotTheCallers(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, fmt.Sprintf(`
listen: $LISTEN
auth: {api_keys: [{hash: "sha256:%x", user: alice}]}
routes:
  - upstream: "%s"
    auth: api-key
    set_headers: {authorization: "Bearer ${WEIR_TEST_UNSET:-provider}", Cookie: null, X-Weir-User: "", Host: provider.example}
`, sha256.Sum256([]byte("callers-key")), echo(t, "app")))
	for _, credential := range []string{"Authorization: Bearer callers-key", "X-Api-Key: callers-key"} {
		a := get(t, s.URL, credential, "Cookie: callers=1", "Connection: Cookie")
		equal(t, "the key and the host", a.seen(t).Header.Get("Authorization")+" "+a.seen(t).Host, "Bearer provider provider.example")
		equal(t, "something of the caller's is in "+a.body, strings.Contains(a.body, "callers") || strings.Contains(a.body, "alice"), false)
	}
	equal(t, "the status of a TRACE, which an app would echo", send(t, "TRACE", s.URL, "", "X-Api-Key: callers-key").status, http.StatusNotImplemented)
}

func TestHealthChecksOutlastAReload(t *testing.T) {
	t.Parallel()
	var healthy atomic.Bool
	app := upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" && (!healthy.Load() || r.Host != "shop.example") {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	dead := "http://" + testenv.FreeAddr(t)
	policy := fmt.Sprintf(`
listen: $LISTEN
admin: {listen: $ADMIN}
routes: [{host: shop.example, upstream: ["%s", "%s"], health: {path: /healthz, interval: 50ms}}]
`, app, dead)
	s := binarytest.Serve(t, policy)
	awaitReplicas(t, s, app, 0)
	awaitReplicas(t, s, dead, 0)
	s.Reload(t, policy+"log: {access: true}")
	a := get(t, s.URL, "Host: shop.example")
	equal(t, "the answer while all are down", fmt.Sprint(a.status, " ", a.header.Get("Retry-After")), "503 1")
	s.AwaitLog(t, "back in rotation", func() { healthy.Store(true) })
	equal(t, "the passes", passes(t, 4, s.URL, "Host: shop.example"), 4)
	contains(t, s.Output(), "its health check got status 503")

	s.Reload(t, strings.Replace(policy, `, "`+dead+`"`, "", 1))
	equal(t, "a removed upstream has metrics", strings.Contains(get(t, "http://"+s.Admin+"/metrics").body, dead+`"`), false)
}

// awaitReplicas waits until a gateway's metrics say that so many of an upstream's servers are in rotation.
func awaitReplicas(t *testing.T, s *binarytest.Server, url string, up int) {
	t.Helper()
	line := fmt.Sprintf("weir_upstream_replicas_up{upstream=%q} %d\n", url, up)
	testenv.Eventually(t, line, func() bool { return strings.Contains(get(t, "http://"+s.Admin+"/metrics").body, line) })
}

func TestReloadsLeaveNoUpstreamConnectionBehind(t *testing.T) {
	t.Parallel()
	var open atomic.Int32
	app := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	app.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		open.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	app.Start()
	t.Cleanup(app.Close)
	policy := func(timeout int) string {
		return before(app.URL, fmt.Sprintf("server: {upstream_timeout: %dmin}", timeout))
	}
	s := binarytest.Serve(t, policy(1))
	for timeout := 2; timeout <= 4; timeout++ {
		get(t, s.URL)
		send(t, "POST", s.URL, strings.Repeat("x", 64<<10)) // through the Transport
		s.Reload(t, policy(timeout))
		awaitQuickly(t, "the old connections to close", func() bool { return open.Load() == 0 })
	}
}

// awaitQuickly gives up well before an idle connection would time out by itself.
func awaitQuickly(t *testing.T, what string, done func() bool) {
	t.Helper()
	began := time.Now()
	if testenv.Eventually(t, what, done); time.Since(began) > 20*time.Second {
		t.Fatalf("it took %s for %s", time.Since(began), what)
	}
}

func TestAClientThatHalfClosesNeverGets499(t *testing.T) {
	t.Parallel()
	asked := make(chan bool, 2)
	s := binarytest.Serve(t, before(upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/own" {
			w.WriteHeader(499)
			return
		}
		asked <- true
		select {
		case <-r.Context().Done():
		case <-time.After(time.Second):
		}
	}), ""))
	for _, request := range []string{requestFor("/"), "GET / HTTP/1.0\r\n\r\n"} {
		c := dial(t, s.Listen, request)
		<-asked
		must(t, c.Conn.(*net.TCPConn).CloseWrite())
		if got, _ := io.ReadAll(c.in); len(got) > 0 && !strings.Contains(string(got), " 200 OK") {
			t.Errorf("got %q, want the app's answer or none", got)
		}
	}
	equal(t, "the app's own 499", get(t, s.URL+"/own").status, 499)
}
