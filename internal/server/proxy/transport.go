package proxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http2"
)

// newTransports returns the Transport for most requests, and the one for upgrades, which HTTP/2 cannot carry.
func (u *Upstream) newTransports(e endpoint) (general, upgrades *http.Transport) {
	general = u.newHTTP1Transport(e)
	h2c := u.options.Scheme == "h2c"
	if u.tls == nil && !h2c {
		return general, general
	}
	general.Protocols.SetHTTP1(!h2c)
	general.Protocols.SetHTTP2(!h2c)
	general.Protocols.SetUnencryptedHTTP2(h2c)
	// Go 1.26's own HTTP/2 client sends any request again after a stream's PROTOCOL_ERROR, although
	// the server may have acted on it. This one does not. It fails only for a Transport that has it already.
	_ = http2.ConfigureTransport(general) //nolint:staticcheck // Protocols alone selects Go's own client
	upgrades = u.newHTTP1Transport(e)
	upgrades.DisableKeepAlives = true
	return general, upgrades
}

func (u *Upstream) newHTTP1Transport(e endpoint) *http.Transport {
	timeout := u.options.Timeout
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := e.dial(ctx)
			if err != nil {
				return nil, err
			}
			return &writeTimeoutConn{conn, timeout}, nil
		},
		Protocols:              &protocols,
		TLSClientConfig:        u.tls.Clone(),
		DisableCompression:     true,
		MaxIdleConnsPerHost:    maxIdle,
		IdleConnTimeout:        idleTimeout,
		TLSHandshakeTimeout:    connectTimeout,
		ResponseHeaderTimeout:  timeout,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: maxAnswerHeader,
	}
}

// writeTimeoutConn fails a write that the upstream leaves unread for too long.
type writeTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c *writeTimeoutConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// ReadFrom is how the Transport sends a counted body in plain text.
func (c *writeTimeoutConn) ReadFrom(body io.Reader) (int64, error) {
	return copyPieces(c, body, mediumBuffer, func() {})
}

func (c *writeTimeoutConn) CloseWrite() error { return closeWrite(c.Conn) }

func (a *attempt) forwardTransport() *Failure {
	defer a.replica.closeIdleIfClosed()
	w, r, held, u := a.w, a.r, a.body, a.replica.upstream
	out := new(http.Request)
	a.address(out, new(url.URL), u)
	hideIdempotencyKey(out)
	ctx := r.Context()
	var streamed *upload
	if held != nil {
		// With this, the Transport tries again if the upstream cannot have acted on the
		// request, as when an HTTP/2 server retires a connection.
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(held)), nil }
		out.Body, _ = out.GetBody()
	} else if r.ContentLength != 0 {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		streamed = newUpload(r.Body, u.options.Timeout, func() { cancel(os.ErrDeadlineExceeded) })
		out.Body, out.Trailer = streamed, r.Trailer
		// Without this, an HTTP/1 server discards what is left of the body when the answer begins.
		_ = http.NewResponseController(w).EnableFullDuplex()
	}

	answer, reached, err := a.replica.roundTrip(ctx, w, r, out)
	if streamed != nil && (err == nil || reached || !streamed.withdraw()) {
		defer streamed.detach(w)
		a.streamed = true
		streamed.stopTiming()
		if !streamed.whole.Load() && r.ProtoMajor == 1 {
			w.Header().Set("Connection", "close") // the next request would begin nobody knows where
		}
		if cause := streamed.err.Load(); err != nil && cause != nil {
			return &Failure{BodyStatus(*cause), reached, *cause}
		}
	}
	if err != nil {
		return upstreamFailure(r.Context(), cmp.Or(context.Cause(ctx), err), reached)
	}
	defer answer.Body.Close()
	a.answered(answer)
	if answer.StatusCode == http.StatusSwitchingProtocols {
		return tunnel(w, r, answer)
	}
	relay(w, answer, false)
	return nil
}

// hideIdempotencyKey respells the headers for which the Transport would send a POST
// twice. The client chose them, and the upstream may pay them no heed.
func hideIdempotencyKey(out *http.Request) {
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, sent := out.Header[name]; sent {
			out.Header = maps.Clone(out.Header)
			delete(out.Header, name)
			out.Header[strings.ToLower(name)] = values
		}
	}
}

// roundTrip returns the final answer, having relayed the interim ones.
func (r *replica) roundTrip(ctx context.Context, w http.ResponseWriter, in, out *http.Request) (answer *http.Response, reached bool, err error) {
	var mu sync.Mutex // the Transport's goroutines can outlive a failed RoundTrip
	var connected, insecure, returned bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) {
			mu.Lock()
			defer mu.Unlock()
			connected = true
		},
		TLSHandshakeDone: func(_ tls.ConnectionState, err error) {
			mu.Lock()
			defer mu.Unlock()
			insecure = err != nil
		},
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			mu.Lock()
			defer mu.Unlock()
			if !returned {
				relayInterim(w, in, status, http.Header(header))
			}
			return nil
		},
	})
	transport := r.transport
	if in.Header["Upgrade"] != nil {
		transport = r.upgrades
	}
	answer, err = transport.RoundTrip(out.WithContext(ctx))
	mu.Lock()
	defer mu.Unlock()
	returned = true
	if err == nil && answer.StatusCode < http.StatusContinue {
		answer.Body.Close()
		return nil, true, errBadStatus
	}
	if err != nil && insecure && !connected {
		err = connectError{err}
	}
	// The Transport leaves one connection for another only if the method is safe, or nothing was acted on.
	return answer, connected && (safeMethod(in) || !isConnectError(err)), err
}
