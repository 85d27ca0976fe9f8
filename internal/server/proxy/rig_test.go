package proxy

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// way is one of the two ways to the upstream.
type way struct {
	*testing.T
	lean    bool
	timeout time.Duration
}

// bothWays runs a test with the lean way open, and again with it shut.
func bothWays(t *testing.T, test func(t way)) {
	t.Parallel()
	t.Run("lean", func(t *testing.T) { test(way{t, true, time.Minute}) })
	t.Run("standard", func(t *testing.T) { test(way{t, false, time.Minute}) })
}

// front is a server that forwards every request.
type front struct {
	*httptest.Server
	t        way
	upstream *Upstream
	failures chan *Failure
}

func (t way) frontOf(addr string) *front {
	return t.frontFor(New(Options{"http", addr, t.timeout}))
}

func (t way) frontFor(upstream *Upstream) *front {
	f := &front{t: t, upstream: upstream, failures: make(chan *Failure, 100)}
	if !t.lean {
		f.upstream.lean = nil
	}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		DropHopByHop(r.Header)
		path, _, _ := strings.Cut(r.RequestURI, "?")
		if failure := f.upstream.Forward(w, r, Target{r.Host, path}); failure != nil {
			f.failures <- failure
			w.WriteHeader(failure.Status)
		}
	}))
	t.Cleanup(f.upstream.CloseIdle)
	t.Cleanup(f.Close)
	return f
}

// handled puts a front before a net/http upstream.
func (t way) handled(handler http.HandlerFunc) *front {
	upstream := httptest.NewServer(handler)
	t.Cleanup(upstream.Close)
	return t.frontOf(upstream.Listener.Addr().String())
}

// scripted puts a front before an upstream that runs script on its nth connection, from 0.
func (t way) scripted(script func(nth int, c wire)) *front {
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
	return t.frontOf(listener.Addr().String())
}

// answering puts a front before an upstream that gives one answer and hangs up.
func (t way) answering(answer string) *front {
	return t.scripted(func(_ int, c wire) {
		c.request()
		c.say(answer)
	})
}

func (t way) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t way) equal(what string, got, want any) {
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
func (t way) expect(r io.Reader, text string) {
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
