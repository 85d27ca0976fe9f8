package proxy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

func TestAnHTTPSUpstreamIsVerifiedAndSpokenToInHTTP2(t *testing.T) {
	t.Parallel()
	w := rig{t, false, time.Minute}
	trusting := w.overHTTP2(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto, " ", r.Host, r.RequestURI) })
	answer, _ := w.frontFor(w.upstream("https", trusting.upstream.options.Host)).ask(get)
	w.equal("the status for an unknown authority", answer.StatusCode, 502)

	_, body := trusting.ask("GET /a%2Fb?c HTTP/1.1\r\nHost: site\r\n\r\n")
	w.equal("the request", body, "HTTP/2.0 site/a%2Fb?c")
}

// overHTTP2 puts a front before an upstream that speaks HTTP/2.
func (t rig) overHTTP2(handler http.HandlerFunc, adjust ...func(*http.Server)) *front {
	upstream := httptest.NewUnstartedServer(handler)
	upstream.EnableHTTP2 = true
	for _, change := range adjust {
		change(upstream.Config)
	}
	upstream.StartTLS()
	t.Cleanup(upstream.Close)
	return t.frontFor(t.trusting(upstream))
}

func (t rig) trusting(server *httptest.Server) *Upstream {
	u := t.upstream("https", server.Listener.Addr().String())
	u.tls.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	u.only().transport.TLSClientConfig.RootCAs = u.tls.RootCAs
	return u
}

func TestAnHTTPSUpstreamTakesTheFastPathIfItOffersHTTP1(t *testing.T) {
	t.Parallel()
	w := rig{t, true, time.Minute}
	const call = "POST / HTTP/1.1\r\nHost: site\r\nContent-Type: application/grpc\r\nContent-Length: 1\r\n\r\nx"
	for _, c := range []struct {
		offers      []string
		plain, grpc string
	}{
		{[]string{"h2", "http/1.1"}, "HTTP/1.1", "HTTP/2.0"},
		{[]string{"h2"}, "HTTP/2.0", "HTTP/2.0"},
		{[]string{}, "HTTP/1.1", "HTTP/1.1"},
	} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto, " ", r.RemoteAddr) }))
		server.TLS = &tls.Config{NextProtos: c.offers}
		server.StartTLS()
		t.Cleanup(server.Close)
		f := w.frontFor(w.trusting(server))
		client := f.send(get + post)
		first, _ := io.ReadAll(f.header(client).Body)
		second, _ := io.ReadAll(f.header(client).Body)
		w.equal(fmt.Sprint("the protocol for ", c.offers), string(first[:8]), c.plain)
		w.equal("the second request's connection", string(second), string(first))
		_, body := f.ask(call)
		w.equal(fmt.Sprint("gRPC's protocol for ", c.offers), body[:8], c.grpc)
	}
}

// corked holds writes back, so that several TLS records arrive in one read.
type corked struct {
	net.Conn
	held *bytes.Buffer
}

func (c *corked) Write(p []byte) (int, error) {
	if c.held != nil {
		return c.held.Write(p)
	}
	return c.Conn.Write(p)
}

func TestAStrayAnswerInsideTLSReachesNobody(t *testing.T) {
	t.Parallel()
	w := rig{t, true, time.Minute}
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	addr := w.script(func(_ int, c wire) {
		socket := &corked{Conn: c.Conn}
		secure := tls.Server(socket, certified.TLS)
		c = wire{secure, bufio.NewReader(secure)}
		c.request()
		socket.held = new(bytes.Buffer)
		c.say(ok)
		c.say("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nno")
		_, _ = socket.held.WriteTo(socket.Conn)
		c.request()
	})
	u := w.upstream("https", addr)
	u.tls.RootCAs = w.trusting(certified).tls.RootCAs
	f := w.frontFor(u)
	c := f.send(get + get)
	w.expect(f.header(c).Body, "ok")
	w.expect(f.header(c).Body, "ok")
}

// Servers do this after so many requests, and at a reload.
func TestAPostSurvivesAnHTTP2UpstreamRetiringItsConnection(t *testing.T) {
	t.Parallel()
	w := rig{t, false, time.Minute}
	var retired atomic.Bool
	serve := func(server *http.Server, c *tls.Conn, handler http.Handler) {
		if retired.Swap(true) {
			new(http2.Server).ServeConn(c, &http2.ServeConnOpts{BaseConfig: server, Handler: handler}) //nolint:staticcheck // nothing else serves one connection
			return
		}
		_, _ = io.CopyN(io.Discard, c, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(c, c)
		_ = framer.WriteSettings()
		for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
			if frame.Header().Type == http2.FrameData {
				_ = framer.WriteGoAway(0, http2.ErrCodeNo, nil)
			}
		}
	}
	_, body := w.overHTTP2(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }, func(server *http.Server) {
		server.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": serve}
	}).ask(post)
	w.equal("the echo", body, "body")
}

// Flow control stops the stream, while the socket still takes every write.
func TestAnHTTP2UpstreamThatStopsReadingGives504(t *testing.T) {
	t.Parallel()
	w := rig{t, false, time.Second}
	f := w.overHTTP2(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	go keepSending(f.send("POST / HTTP/1.1\r\nHost: site\r\nContent-Length: 99999999999\r\n\r\n"))
	select {
	case failure := <-f.failures:
		w.equal("the status", failure.Status, 504)
	case <-time.After(20 * time.Second):
		t.Error("the request is still waiting")
	}
}

func TestTheTimeoutDoesNotCoverAClientsPause(t *testing.T) {
	t.Parallel()
	w := rig{t, false, 2 * time.Second}
	f := w.overHTTP2(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	c := f.send("POST / HTTP/1.1\r\nHost: site\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nbo\r\n")
	time.Sleep(w.timeout + 5*watchDelay) // real sockets follow no fake clock
	c.say("2\r\ndy\r\n0\r\n\r\n")
	w.expect(f.header(c).Body, "body")
}
