package httpserver

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

// maxFastRequest is the largest request, with its body, that can go the fast path.
const maxFastRequest = 8 << 10

// fastConn is a connection on the fast path. It is also the context of its requests, and
// starts to watch for the client's leaving only if someone waits for that.
type fastConn struct {
	context.Context
	cancel context.CancelFunc
	server *Server
	socket net.Conn
	secure *tls.ConnectionState // nil for plain text
	peer   string

	buffer   []byte
	pending  []byte // read, and not yet served
	source   bytes.Reader
	parser   *bufio.Reader // reads source
	response response

	// filled gets the result of the read by which a watcher waits.
	filled chan error

	mu                sync.Mutex
	serving, watching bool
	idleFrom          time.Time // the start of the socket's idle timeout; zero if it has none
}

// serveFast returns what it has read of the first request that it cannot serve, or nil
// if it has closed the connection.
func (s *Server) serveFast(socket net.Conn, secure *tls.ConnectionState) (unread []byte) {
	s.fast.RLock()
	defer s.fast.RUnlock()
	c := &fastConn{server: s, socket: socket, secure: secure, peer: socket.RemoteAddr().String(), buffer: make([]byte, maxFastRequest), filled: make(chan error, 1)}
	c.Context, c.cancel = context.WithCancel(s.running)
	defer c.cancel()
	c.parser, c.response = bufio.NewReaderSize(&c.source, 1<<10), newResponse(s.draining, socket)
	defer context.AfterFunc(s.draining, c.closeIfIdle)()
	defer context.AfterFunc(s.running, func() { socket.Close() })()
	defer func() {
		if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
			s.options.Warn("a request caused a panic", "cause", cause, "stack", string(debug.Stack()))
		}
		if unread == nil {
			socket.Close()
		}
	}()

	_ = socket.SetReadDeadline(time.Now().Add(s.options.Bounds.HeaderTimeout)) // fill reports a broken socket
	for err := c.fill(); err == nil; err = c.awaitNext() {
		r := c.parse()
		if r == nil {
			return c.pending
		}
		if !c.serve(r) {
			break
		}
	}
	return nil
}

// fill waits for more than the blank lines that may come between requests.
func (c *fastConn) fill() error {
	for {
		if c.pending = bytes.TrimLeft(c.pending, "\r\n"); len(c.pending) > 0 {
			return nil
		}
		n, err := c.socket.Read(c.buffer)
		if n == 0 && err != nil { // TLS can give the last bytes with the error, which it then repeats
			return err
		}
		c.pending = c.buffer[:n]
	}
}

// parse takes the next request from pending if it is whole and plain, and otherwise returns nil.
func (c *fastConn) parse() *http.Request {
	c.source.Reset(c.pending)
	c.parser.Reset(&c.source)
	r, err := http.ReadRequest(c.parser)
	if err != nil || !plain(r) {
		return nil
	}
	rest := c.pending[len(c.pending)-c.source.Len()-c.parser.Buffered():]
	if r.ContentLength > int64(len(rest)) {
		return nil
	}
	if r.ContentLength > 0 { // a copy, since a watcher reads into the buffer
		r.Body = io.NopCloser(bytes.NewReader(bytes.Clone(rest[:r.ContentLength])))
	}
	c.pending, r.RemoteAddr, r.TLS = rest[r.ContentLength:], c.peer, c.secure
	*r = *r.WithContext(c)
	return r
}

// plain reports whether the standard server would pass r to the handler with nothing more to do.
func plain(r *http.Request) bool {
	if r.Proto != "HTTP/1.1" || r.ContentLength < 0 || !strings.HasPrefix(r.RequestURI, "/") || r.Host == "" || !httpguts.ValidHostHeader(r.Host) {
		return false
	}
	for name := range r.Header {
		if name == "Upgrade" || name == "Expect" || !httpguts.ValidHeaderFieldName(name) {
			return false
		}
	}
	return true
}

// serve reports whether the connection can take another request.
func (c *fastConn) serve(r *http.Request) bool {
	c.mu.Lock()
	c.serving = true
	c.mu.Unlock()
	if c.server.draining.Err() != nil { // closeIfIdle may have been first
		return false
	}
	c.response.begin(r)
	c.server.options.Handler.ServeHTTP(&c.response, r)
	return c.response.finish()
}

// awaitNext waits until some of the next request is pending.
func (c *fastConn) awaitNext() error {
	c.mu.Lock()
	watched := c.watching
	c.serving, c.watching = false, false
	// Moving a deadline is dear, so an idle timeout may run a hundredth over.
	if idle := c.server.options.Bounds.IdleTimeout; c.idleFrom.IsZero() || time.Since(c.idleFrom) > idle/100 {
		c.idleFrom = time.Now()
		_ = c.socket.SetReadDeadline(c.idleFrom.Add(idle + idle/100)) // fill reports a broken socket
	}
	c.mu.Unlock()
	if err := c.server.draining.Err(); err != nil {
		return err
	}
	if watched {
		return <-c.filled
	}
	return c.fill()
}

func (c *fastConn) closeIfIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.serving {
		c.socket.Close()
	}
}

// Done starts the wait for the next request early, since that is what finds that the client has left.
func (c *fastConn) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.serving && !c.watching {
		c.watching, c.idleFrom = true, time.Time{}
		_ = c.socket.SetReadDeadline(c.idleFrom) // fill reports a broken socket
		go func() {
			err := c.fill()
			if err != nil {
				c.cancel()
			}
			c.filled <- err
		}()
	}
	return c.Context.Done()
}
