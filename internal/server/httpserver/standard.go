package httpserver

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

// maxStandardRequests is how many requests a connection makes after it has left the fast
// path. It is then closed, so that a balancer's pool does not drift off that path.
const maxStandardRequests = 100

// servedConn is a connection's plain text, as net/http's or gRPC's server gets it.
type servedConn struct {
	net.Conn
	raw      *conn
	secure   *tls.ConnectionState // nil for plain text
	unread   []byte               // what the fast path read and left
	streams  *streamTable         // nil for HTTP/1
	requests int
}

func (c *servedConn) Read(p []byte) (n int, err error) {
	if len(c.unread) > 0 {
		n, c.unread = takeFrom(c.unread, p)
	} else {
		n, err = c.Conn.Read(p)
	}
	if c.streams != nil {
		// What TLS has buffered for a shed connection could still open hundreds of streams, all uncharged.
		if c.streams.received(p[:n]); c.raw.ctx.Err() != nil {
			return 0, net.ErrClosed
		}
	}
	return n, err
}

func (c *servedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if c.streams != nil {
		c.streams.sent(p[:n])
	}
	return n, err
}

func (c *servedConn) CloseWrite() error { return closeWrite(c.Conn) }

type connKey struct{}

// connContext is the standard server's ConnContext.
func (s *Server) connContext(_ context.Context, outer net.Conn) context.Context {
	c := outer.(*servedConn)
	stop := context.AfterFunc(s.running, func() { c.raw.Close() })
	context.AfterFunc(c.raw.ctx, func() { stop() })
	return context.WithValue(c.raw.ctx, connKey{}, c)
}

// noteState is the standard server's ConnState.
func noteState(outer net.Conn, state http.ConnState) {
	switch c := outer.(*servedConn); {
	case c.streams != nil:
	case state == http.StateNew || state == http.StateIdle:
		c.raw.parsing.Store(true)
	case state == http.StateActive:
		if c.raw.endParsing(); c.raw.readTimedOut.Load() { // the server would hang up without a word, or call the header malformed
			writeProblem(c, lateHeader)
			c.Close()
		}
	}
}

// serveStandard is the standard server's handler.
func (s *Server) serveStandard(w http.ResponseWriter, original *http.Request) {
	c := original.Context().Value(connKey{}).(*servedConn)
	// The server's own request keeps its body, by which it knows not to wait for a large one before a refusal.
	r := new(*original)
	r.TLS = c.secure
	if s.retiring.Load() || r.Method == "PRI" { // a broken preface, which net/http reads as HTTP/1
		w.Header().Set("Connection", "close") // over HTTP/2, this sends GOAWAY
	}
	if c.streams != nil {
		s.serveStream(c, w, r)
		return
	}
	s.options.Meter.Served("standard")
	_ = c.SetWriteDeadline(time.Time{}) // the connection times its own writes
	// RFC 9112 has a connection closed after Transfer-Encoding with Content-Length, or in
	// HTTP/1.0. net/http hides both, so this closes after every request that could be one.
	ambiguous := r.TransferEncoding != nil || !r.ProtoAtLeast(1, 1)
	if c.requests++; ambiguous || c.requests >= maxStandardRequests && s.options.Settings().FastPath {
		w.Header().Set("Connection", "close")
	}
	if r.ContentLength != 0 {
		body := c.raw.newBody(r.Body, w)
		defer body.release()
		r.Body = body
		_ = c.SetReadDeadline(time.Now().Add(s.options.ReadTimeout)) // before it sends a refusal, the server waits for a short body
	}
	cost := s.options.withFile(costOf(r))
	if !c.raw.beginRequest(r, cost) {
		w.Header().Set("Connection", "close")
		noRoom.Write(w, r)
		return
	}
	defer c.raw.endRequest(cost)
	if r.Header["Upgrade"] != nil {
		s.tunnels.RLock()
		defer s.tunnels.RUnlock()
	}
	s.handler.ServeHTTP(w, r)
}

// answerGeneralOptions answers "OPTIONS *" in place of net/http, whose own answer would
// pass by the budgets and the check of framing.
func answerGeneralOptions(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "*" || r.Method != http.MethodOptions {
			next.ServeHTTP(w, r)
		}
	})
}

// costOf returns what a request in progress is charged, apart from its body.
func costOf(r *http.Request) int64 {
	size := requestCost + bufferFactor*len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += fieldCost + bufferFactor*(len(name)+len(value))
		}
	}
	return int64(size)
}
