package proxy

import (
	"crypto/tls"
	"fmt"
	"io"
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
	answer, _ := w.frontFor(New(trusting.upstream.options)).ask(get)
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
	trusting := New(Options{"https", upstream.Listener.Addr().String(), t.timeout})
	trusting.transport.TLSClientConfig = upstream.Client().Transport.(*http.Transport).TLSClientConfig
	return t.frontFor(trusting)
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
