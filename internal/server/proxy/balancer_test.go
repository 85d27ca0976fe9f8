package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/testutil/testenv"
)

// app is a replica that answers with its name and the request's body.
type app struct {
	*httptest.Server
	name             string
	status           atomic.Int32 // if not 0, of every answer
	requests, opened atomic.Int32
}

func (t rig) app(name string) *app { return t.appAt(name, "tcp", "127.0.0.1:0") }

func (t rig) appAt(name, network, addr string) *app {
	listener, err := net.Listen(network, addr)
	t.must(err)
	a := &app{name: name}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	a.Server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: a, Protocols: protocols, ConnState: func(_ net.Conn, state http.ConnState) {
		a.opened.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}}}
	a.Start()
	t.Cleanup(a.Close)
	return a
}

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.requests.Add(1)
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Proto", r.Proto)
	if status := a.status.Load(); status != 0 {
		w.WriteHeader(int(status))
	}
	fmt.Fprint(w, a.name, string(body))
	if r.URL.Path == "/stream" {
		flush(w)
		<-r.Context().Done()
	}
}

func (a *app) addr() string { return a.Listener.Addr().String() }

// bodies sends n GETs in turn on one connection, and joins their answers.
func (f *front) bodies(n int) (all string) {
	c := f.send(strings.Repeat(get, n))
	for range n {
		body, err := io.ReadAll(f.header(c).Body)
		f.t.must(err)
		all += string(body)
	}
	return all
}

// check runs one check of an upstream's replica.
func (t rig) check(u *Upstream, want int32) {
	t.Helper()
	u.only().check()
	t.equal("the state", u.only().state.Load(), want)
}

func TestTheLeastBusyReplicaGetsTheRequest(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.frontFor(t.upstream("http", t.app("a").addr()), t.upstream("http", t.app("b").addr()), t.upstream("http", t.app("c").addr()))
		t.equal("the answers while none is busy", f.bodies(6), "abcabc")
		t.expect(f.header(f.send("GET /stream HTTP/1.1\r\nHost: site\r\n\r\n")).Body, "a")
		t.equal("the answers while a is busy", f.bodies(4), "bcbc")
	})
}

func TestAnyRequestPassesOverAReplicaThatRefuses(t *testing.T) {
	bothPaths(t, func(t rig) {
		large := strings.Repeat("x", 4*maxHeldBody)
		for request, want := range map[string]string{
			get: "b", post: "bbody",
			"POST / HTTP/1.1\r\nHost: site\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n":    "bbody",
			fmt.Sprintf("PUT / HTTP/1.1\r\nHost: site\r\nContent-Length: %d\r\n\r\n%s", len(large), large): "b" + large,
		} {
			dead := t.upstream("http", testenv.FreeAddr(t))
			f := t.frontFor(dead, t.upstream("http", t.app("b").addr()))
			_, body := f.ask(request)
			t.equal("the answer is whole", body == want, true)
			t.equal("later answers", f.bodies(3), "bbb")
			t.equal("failures and retries", fmt.Sprint(dead.events().failed.Load(), dead.events().retried.Load()), "1 1")
		}
	})
}

func TestAReplicaWithAnUnknownCertificateIsPassedOver(t *testing.T) {
	bothPaths(t, func(t rig) {
		unknown := httptest.NewTLSServer(nil)
		t.Cleanup(unknown.Close)
		f := t.frontFor(t.upstream("https", unknown.Listener.Addr().String()), t.upstream("http", t.app("b").addr()))
		_, body := f.ask(post)
		t.equal("the answer", body, "bbody")
		t.equal("the state", f.upstream.only().state.Load(), int32(stateEjected))
	})
}

func TestARequestThatMayHaveBeenActedOnGoesElsewhereOnlyIfSafeAndOnlyOnce(t *testing.T) {
	bothPaths(t, func(t rig) {
		for request, want := range map[string]int32{get: 2, post: 1} {
			var received atomic.Int32
			crashing := func() *Upstream {
				return t.upstream("http", t.script(func(_ int, c wire) {
					c.request()
					received.Add(1)
				}))
			}
			f := t.frontFor(crashing(), crashing(), crashing())
			answer, _ := f.ask(request)
			t.equal("the status, requests and Reached", fmt.Sprint(answer.StatusCode, received.Load(), (<-f.failures).Reached), fmt.Sprint(502, want, true))
		}
	})
}

func TestAReplicaThatKeepsFailingIsEjectedForLongerEachTime(t *testing.T) {
	bothPaths(t, func(t rig) {
		a := t.app("a")
		a.status.Store(http.StatusServiceUnavailable)
		f := t.frontFor(t.upstream("http", a.addr()), t.upstream("http", t.app("b").addr()))
		r := f.upstream.only()
		t.equal("the answers", f.bodies(8), "abababbb")
		r.ejectedUntil = time.Now().Add(time.Hour)
		t.check(f.upstream, stateEjected)

		r.ejectedUntil = time.Time{}
		t.check(f.upstream, stateUp)
		t.equal("the answers at its second chance", f.bodies(4), "abbb")
		t.equal("the ejection", r.ejection, 2*time.Second)

		a.status.Store(http.StatusInternalServerError) // any client can provoke that
		r.ejectedUntil = time.Time{}
		t.check(f.upstream, stateUp)
		t.equal("the answers once it is well", f.bodies(8), "abababab")
	})
}

func TestARestartedReplicaIsUsedAtOnceIfThereIsNoOther(t *testing.T) {
	bothPaths(t, func(t rig) {
		addr := testenv.FreeAddr(t)
		f := t.frontOf(addr)
		answer, _ := f.ask(post)
		t.equal("the status", answer.StatusCode, 502)
		t.check(f.upstream, stateEjected)
		t.appAt("a", "tcp", addr)
		t.equal("the answer", f.bodies(1), "a")
		t.equal("the state", f.upstream.only().state.Load(), int32(stateUp))
	})
}

func TestHealthChecks(t *testing.T) {
	bothPaths(t, func(t rig) {
		checked := func(o *Options) { o.Health = config.Health{Path: "/healthz", Timeout: time.Minute} }
		a, b := t.app("a"), t.app("b")
		first, second := t.upstream("http", a.addr(), checked), t.upstream("http", b.addr(), checked)
		f := t.frontFor(first, second)
		a.status.Store(http.StatusServiceUnavailable)
		t.check(first, stateDown)
		t.equal("the answers", f.bodies(3), "bbb")

		b.Close()
		t.check(second, stateDown)
		answer, _ := f.ask(post)
		t.equal("the status, Reached and a's requests", fmt.Sprint(answer.StatusCode, (<-f.failures).Reached, a.requests.Load()), "503 false 1")

		a.status.Store(0)
		t.check(first, stateUp)
		t.equal("the answers", f.bodies(2), "aa")
		t.equal("a's changes", first.events().changed.Load(), int32(2))
	})
}

func TestOneSlowHealthCheckIsForgiven(t *testing.T) {
	t.Parallel()
	w := rig{t, true, time.Minute}
	u := w.upstream("http", w.script(func(int, wire) { <-t.Context().Done() }), func(o *Options) {
		o.Health = config.Health{Path: "/", Timeout: 20 * time.Millisecond}
	})
	w.check(u, stateUp)
	w.check(u, stateDown)
}

func TestUnixSocketsAndPlainHTTP2(t *testing.T) {
	bothPaths(t, func(t rig) {
		socket := filepath.Join(t.TempDir(), "s")
		if len(socket) > 100 {
			t.Skip("the temporary folder's path is too long for a socket")
		}
		t.appAt("a", "unix", socket)
		_, body := t.frontFor(t.upstream("unix", socket)).ask(post)
		t.equal("the answer", body, "abody")
		answer, body := t.frontFor(t.upstream("h2c", t.app("b").addr())).ask(post)
		t.equal("the answer", answer.Header.Get("Proto")+" "+body, "HTTP/2.0 bbody")
	})
}

func TestCloseLeavesNoConnection(t *testing.T) {
	bothPaths(t, func(t rig) {
		for _, scheme := range []string{"http", "h2c"} {
			a := t.app("a")
			f := t.frontFor(t.upstream(scheme, a.addr()))
			stream := f.send("GET /stream HTTP/1.1\r\nHost: site\r\n\r\n")
			t.expect(f.header(stream).Body, "a")
			f.bodies(1)
			f.upstream.Close()
			t.equal("the answer under an old policy", f.bodies(1), "a")
			stream.Close()
			testenv.Eventually(t, "the connections to close", func() bool { return a.opened.Load() == 0 })
		}
	})
}

// named returns an upstream whose host name has the addresses that are set. "" is no such name, and "!" a failure.
func (t rig) named(port string) (u *Upstream, set func(addrs string)) {
	var current atomic.Pointer[string]
	u = t.upstream("http", "app.invalid:"+port)
	u.resolver.lookUp = func(context.Context, string, string) (addrs []netip.Addr, err error) {
		text := *current.Load()
		if len(text) <= 1 {
			return nil, &net.DNSError{IsNotFound: text == ""}
		}
		for addr := range strings.FieldsSeq(text) {
			addrs = append(addrs, netip.MustParseAddr(addr))
		}
		return addrs, nil
	}
	return u, func(addrs string) {
		current.Store(&addrs)
		u.resolver.lookedUp = time.Time{}
	}
}

func TestAHostNamesAddressesAreItsReplicas(t *testing.T) {
	t.Parallel()
	w := rig{t, true, time.Minute}
	a := w.app("a")
	_, port, _ := net.SplitHostPort(a.addr())
	if probe, err := net.Listen("tcp", "127.0.0.2:0"); err != nil {
		t.Skip("this system has only one loopback address")
	} else {
		probe.Close()
	}
	b := w.appAt("b", "tcp", "127.0.0.2:"+port)
	u, set := w.named(port)
	f := w.frontFor(u)
	set("127.0.0.2 127.0.0.1")
	w.equal("the answers", f.bodies(4), "abab")

	for _, addrs := range []string{"127.0.0.2", "!"} {
		set(addrs)
		u.awaitAddresses(t.Context())
		w.equal("the answers with "+addrs, f.bodies(2), "bb")
	}
	testenv.Eventually(t, "the connection to the old address to close", func() bool { return a.opened.Load() == 0 })

	b.Close()
	set("127.0.0.1")
	w.equal("the answer before the next timed lookup", f.bodies(1), "a")

	set("")
	u.awaitAddresses(t.Context())
	answer, _ := f.ask(get)
	w.equal("the status once the name is gone", answer.StatusCode, 502)
}

func TestAnAppMayListenOnOneVersionOfIP(t *testing.T) {
	t.Parallel()
	w := rig{t, true, time.Minute}
	_, port, _ := net.SplitHostPort(w.app("a").addr())
	for _, addrs := range []string{"::1 127.0.0.1", "127.0.0.1 ::1"} {
		u, set := w.named(port)
		set(addrs)
		w.equal("the answers", w.frontFor(u).bodies(2), "aa")
		w.equal("the failures", u.events().failed.Load(), int32(0))
	}
}
