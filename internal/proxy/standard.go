package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

func newTransport(timeout time.Duration) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return &impatientConn{conn, timeout}, nil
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

// impatientConn fails a write that the upstream leaves unread for too long.
type impatientConn struct {
	net.Conn
	timeout time.Duration
}

func (c *impatientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *impatientConn) CloseWrite() error { return closeWrite(c.Conn) }

func (u *Upstream) forwardStandard(w http.ResponseWriter, r *http.Request, target Target) *Failure {
	out := new(http.Request)
	u.address(out, new(url.URL), r, target)
	body := &upload{from: r.Body}
	if r.ContentLength != 0 {
		out.Body, out.Trailer = body, r.Trailer
		defer body.detach(w)
		// Without this, an HTTP/1 server discards what is left of the body when the answer begins.
		_ = http.NewResponseController(w).EnableFullDuplex()
	}

	answer, reached, err := u.roundTrip(w, r, out)
	if out.Body != nil && !body.whole.Load() && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // the next request would begin nobody knows where
	}
	if err != nil {
		if cause := body.err.Load(); cause != nil {
			return &Failure{BodyStatus(*cause), reached, *cause}
		}
		return upstreamFailure(r.Context(), err, reached)
	}
	defer answer.Body.Close()
	if answer.StatusCode == http.StatusSwitchingProtocols {
		return tunnel(w, r, answer)
	}
	relay(w, answer, false)
	return nil
}

// roundTrip returns the final answer, having relayed the interim ones.
func (u *Upstream) roundTrip(w http.ResponseWriter, r, out *http.Request) (answer *http.Response, reached bool, err error) {
	var mu sync.Mutex // the Transport's goroutines can outlive a failed RoundTrip
	var connected, returned bool
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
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
	answer, err = u.standard.RoundTrip(out.WithContext(ctx))
	mu.Lock()
	defer mu.Unlock()
	returned = true
	if err == nil && answer.StatusCode < http.StatusContinue {
		answer.Body.Close()
		return nil, true, errBadStatus
	}
	return answer, connected, err
}

// lingerTime is how long a client may go on sending a body that nobody wants, so
// that closing its connection does not destroy the answer before it has read that.
const lingerTime = 500 * time.Millisecond

// upload lends a client's body to the Transport, which reads it on its own goroutine.
type upload struct {
	whole atomic.Bool           // read to its end
	err   atomic.Pointer[error] // the client's fault

	detached atomic.Bool
	reading  sync.Mutex
	from     io.Reader
}

func (b *upload) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if b.whole.Load() {
		return 0, io.EOF
	}
	if b.detached.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.from.Read(p)
	if err == io.EOF {
		b.whole.Store(true)
	} else if err != nil {
		cause := err
		b.err.Store(&cause)
	}
	return n, err
}

// Close leaves the body to the server, whose Close would wait for the rest of it.
func (b *upload) Close() error { return nil }

// detach takes the body back: a handler must not return while it is being read.
func (b *upload) detach(w http.ResponseWriter) {
	b.detached.Store(true)
	if b.whole.Load() {
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(lingerTime))
	b.reading.Lock()
	defer b.reading.Unlock()
	b.from = nil
}
