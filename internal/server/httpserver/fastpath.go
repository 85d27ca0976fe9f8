package httpserver

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"time"
)

// fastConn is a connection on the fast path. It is also the context of its requests, and
// starts to watch for the client's leaving only if someone waits for that.
type fastConn struct {
	context.Context
	server *Server
	raw    *conn
	socket net.Conn             // the plain text
	secure *tls.ConnectionState // nil without TLS
	peer   string

	buffer  []byte
	pending []byte // read, and not yet served
	// filled gets the result of the read by which a watcher waits.
	filled chan error

	mu                sync.Mutex
	serving, watching bool
	// wanted is set if the client is to be watched once the request's body has been read.
	wanted   bool
	upload   *upload   // nil unless some of the request's body is still to be read
	idleFrom time.Time // the start of the socket's idle timeout; zero if it has another deadline or none
}

// workspace is what a connection needs only during a request.
type workspace struct {
	source   parserSource
	parser   *bufio.Reader // reads source
	response response
}

var workspaces = sync.Pool{New: func() any {
	return &workspace{parser: bufio.NewReader(nil), response: response{out: bufio.NewWriter(nil), header: http.Header{}}}
}}

// serveFast returns what it has read of the first request that it cannot serve, which is at
// least its first line, or nil if it has closed the connection.
func (s *Server) serveFast(raw *conn, socket net.Conn, secure *tls.ConnectionState) (unread []byte) {
	s.fast.RLock()
	defer s.fast.RUnlock()
	c := &fastConn{
		Context: raw.ctx, server: s, raw: raw, socket: socket, secure: secure, peer: raw.remote.String(),
		buffer: make([]byte, firstBufferSize), filled: make(chan error, 1),
	}
	defer context.AfterFunc(s.stopping, c.closeIfIdle)()
	defer context.AfterFunc(s.running, func() { raw.Close() })()
	defer func() {
		if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
			s.options.Warn("a request caused a panic", "cause", cause, "stack", string(debug.Stack()))
		}
		if unread == nil {
			socket.Close()
		}
	}()

	for err := c.fill(); err == nil; err = c.awaitNext() {
		head, err := c.readHead()
		if err != nil {
			break
		}
		if head == nil || !s.options.Settings().FastPath {
			return c.pending
		}
		space := workspaces.Get().(*workspace)
		r := c.parse(head, space)
		if r == nil {
			return c.pending
		}
		more := c.serve(r, int64(requestCost+len(head)+fieldCost*bytes.Count(head, []byte{'\n'})), space)
		space.source = parserSource{}
		space.response.release()
		if workspaces.Put(space); !more {
			break
		}
	}
	return nil
}

// serve charges cost for a request, and reports whether the connection can take another.
func (c *fastConn) serve(r *http.Request, cost int64, space *workspace) bool {
	upload := c.attachBody(r, space)
	c.mu.Lock()
	c.serving, c.upload = true, upload
	c.mu.Unlock()
	if c.server.stopping.Err() != nil { // closeIfIdle may have been first
		return false
	}
	c.server.options.Meter.Served("fast")
	w := &space.response
	w.begin(c, r, upload)
	if upload == nil {
		cost += parsedFactor * r.ContentLength
	}
	cost = c.server.options.withFile(cost)
	fits := c.raw.beginRequest(r, cost)
	if fits {
		c.server.handler.ServeHTTP(w, r)
	} else {
		w.isLast = true
		noRoom.Write(w, r)
	}
	reusable := w.finish()
	if fits {
		c.raw.endRequest(cost)
	}
	return upload.finish(reusable)
}

// awaitNext waits until some of the next request is pending.
func (c *fastConn) awaitNext() error {
	c.mu.Lock()
	watched := c.watching
	c.serving, c.watching, c.wanted = false, false, false
	// Moving a deadline is dear, so an idle timeout may run a hundredth over.
	if idle := c.server.options.IdleTimeout; c.idleFrom.IsZero() || time.Since(c.idleFrom) > idle/100 {
		c.idleFrom = time.Now()
		_ = c.socket.SetReadDeadline(c.idleFrom.Add(idle + idle/100)) // fill reports a broken socket
	}
	c.mu.Unlock()
	if err := c.server.stopping.Err(); err != nil {
		return err
	}
	if watched {
		return <-c.filled
	}
	return c.fill()
}

// setReadDeadline replaces the idle timeout. The caller holds mu.
func (c *fastConn) setReadDeadline(t time.Time) {
	c.idleFrom = time.Time{}
	_ = c.socket.SetReadDeadline(t) // the next read reports a broken socket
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
	c.wanted = c.serving
	c.watch()
	return c.Context.Done()
}

// watch starts a watcher if one is wanted and the socket is free. The caller holds mu.
func (c *fastConn) watch() {
	if !c.wanted || c.watching || c.upload != nil {
		return
	}
	c.watching = true
	c.setReadDeadline(time.Time{})
	go func() {
		err := c.fill()
		if err != nil {
			c.raw.cancel()
		}
		c.filled <- err
	}()
}
