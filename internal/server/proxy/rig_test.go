package proxy

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/config"
)

// rig sets up tests for one of the two paths to the upstream.
type rig struct {
	*testing.T
	fastPath bool
	timeout  time.Duration
}

// bothPaths runs a test with the fast path on, and again with it off.
func bothPaths(t *testing.T, test func(t rig)) {
	t.Parallel()
	t.Run("fast path", func(t *testing.T) { test(rig{t, true, time.Minute}) })
	t.Run("transport", func(t *testing.T) { test(rig{t, false, time.Minute}) })
}

// front is a server that forwards every request.
type front struct {
	*httptest.Server
	t        rig
	upstream *Upstream // the first
	failures chan *Failure
}

func (t rig) frontOf(addr string) *front {
	return t.frontFor(t.upstream("http", addr))
}

func (t rig) upstream(scheme, host string, changes ...func(*Options)) *Upstream {
	options := Options{Upstream: config.Upstream{Scheme: scheme, Host: host}, Timeout: t.timeout}
	for _, change := range changes {
		change(&options)
	}
	u := New(options, &events{})
	t.Cleanup(u.Close)
	return u
}

// events counts what an Observer is told.
type events struct{ failed, retried, changed atomic.Int32 }

func (e *events) Failed(string, error)          { e.failed.Add(1) }
func (e *events) Retried(string)                { e.retried.Add(1) }
func (e *events) Changed(string, string, error) { e.changed.Add(1) }

func (u *Upstream) events() *events { return u.observer.(*events) }

// only returns the replica of an upstream that has one.
func (u *Upstream) only() *replica { return (*u.replicas.Load())[0] }

func (t rig) frontFor(upstreams ...*Upstream) *front {
	f := &front{t: t, upstream: upstreams[0], failures: make(chan *Failure, 100)}
	for _, u := range upstreams {
		if !t.fastPath && u.resolver == nil {
			u.only().noFastPath.Store(true)
		}
	}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		DropHopByHop(r.Header)
		path, _, _ := strings.Cut(r.RequestURI, "?")
		if failure := Balancer(upstreams).Forward(w, r, Target{Host: r.Host, Path: path, Header: r.Header}); failure != nil {
			f.failures <- failure
			w.WriteHeader(failure.Status)
		}
	}))
	t.Cleanup(f.Close)
	return f
}

// handled puts a front before a net/http upstream.
func (t rig) handled(handler http.HandlerFunc) *front {
	upstream := httptest.NewServer(handler)
	t.Cleanup(upstream.Close)
	return t.frontOf(upstream.Listener.Addr().String())
}

// scripted puts a front before an upstream that runs script on its nth connection, from 0.
func (t rig) scripted(script func(nth int, c wire)) *front { return t.frontOf(t.script(script)) }

// script starts the upstream for scripted, and returns its address.
func (t rig) script(script func(nth int, c wire)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	t.must(err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for nth := 0; ; nth++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				script(nth, wire{conn, bufio.NewReader(conn)})
			}()
		}
	}()
	return listener.Addr().String()
}

// answering puts a front before an upstream that gives one answer and hangs up.
func (t rig) answering(answer string) *front {
	return t.scripted(func(_ int, c wire) {
		c.request()
		c.say(answer)
	})
}

func (t rig) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t rig) equal(what string, got, want any) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

// wire is a connection on which a test speaks HTTP itself.
type wire struct {
	net.Conn
	in *bufio.Reader
}

func (c wire) say(text string) { _, _ = io.WriteString(c, text) }

// request reads a request and its body. It returns nil at the connection's end.
func (c wire) request() *http.Request {
	r, err := http.ReadRequest(c.in)
	if err == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
	return r
}

func (f *front) send(request string) wire {
	conn, err := net.Dial("tcp", f.Listener.Addr().String())
	f.t.must(err)
	f.t.must(conn.SetDeadline(time.Now().Add(time.Minute)))
	f.t.Cleanup(func() { conn.Close() })
	c := wire{conn, bufio.NewReader(conn)}
	c.say(request)
	return c
}

// reply is an answer whose body needs no closing: the test's end closes its connection.
type reply http.Response

func (f *front) header(c wire) *reply {
	f.t.Helper()
	answer, err := http.ReadResponse(c.in, nil) //nolint:bodyclose // see reply
	f.t.must(err)
	return (*reply)(answer)
}

// ask sends a request and returns the whole answer.
func (f *front) ask(request string) (*reply, string) {
	f.t.Helper()
	answer := f.header(f.send(request))
	body, err := io.ReadAll(answer.Body)
	f.t.must(err)
	return answer, string(body)
}

// expect reads text from r, and no more.
func (t rig) expect(r io.Reader, text string) {
	t.Helper()
	got := make([]byte, len(text))
	_, err := io.ReadFull(r, got)
	t.must(err)
	t.equal("the next text", string(got), text)
}

const (
	get  = "GET / HTTP/1.1\r\nHost: site\r\n\r\n"
	post = "POST / HTTP/1.1\r\nHost: site\r\nContent-Length: 4\r\n\r\nbody"
	ok   = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
)
