package proxy

import (
	"bytes"
	"cmp"
	"context"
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
)

func newTransport(timeout time.Duration) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return &writeTimeoutConn{conn, timeout}, nil
		},
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    maxIdle,
		IdleConnTimeout:        idleTimeout,
		TLSHandshakeTimeout:    dialTimeout,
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
	return copyPieces(c, body, func() {})
}

func (c *writeTimeoutConn) CloseWrite() error { return closeWrite(c.Conn) }

// forwardTransport sends held as the body, or if that is nil, streams the request's own.
func (u *Upstream) forwardTransport(w http.ResponseWriter, r *http.Request, target Target, held []byte) *Failure {
	out := new(http.Request)
	u.address(out, new(url.URL), r, target)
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
		defer streamed.detach(w)
		// Without this, an HTTP/1 server discards what is left of the body when the answer begins.
		_ = http.NewResponseController(w).EnableFullDuplex()
	}

	answer, reached, err := u.roundTrip(ctx, w, r, out)
	if streamed != nil {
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
func (u *Upstream) roundTrip(ctx context.Context, w http.ResponseWriter, r, out *http.Request) (answer *http.Response, reached bool, err error) {
	var mu sync.Mutex // the Transport's goroutines can outlive a failed RoundTrip
	var connected, returned bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) {
			mu.Lock()
			defer mu.Unlock()
			connected = true
		},
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			mu.Lock()
			defer mu.Unlock()
			if !returned {
				relayInterim(w, r, status, http.Header(header))
			}
			return nil
		},
	})
	answer, err = u.transport.RoundTrip(out.WithContext(ctx))
	mu.Lock()
	defer mu.Unlock()
	returned = true
	if err == nil && answer.StatusCode < http.StatusContinue {
		answer.Body.Close()
		return nil, true, errBadStatus
	}
	return answer, connected, err
}
