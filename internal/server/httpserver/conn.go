package httpserver

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// conn is a client's connection. It gives up on a client that stops reading.
type conn struct {
	net.Conn
	listener *cappedListener
	// unread is what the fast path has taken from the socket and left to the standard server.
	unread []byte
	// multiplexed is set for HTTP/2, where the answers that are nearly ready can share the next write.
	multiplexed bool

	closed atomic.Bool
	// readTimedOut is set from a Read's meeting its deadline until the next deadline.
	readTimedOut atomic.Bool
	// callerTimesWrites is set while the caller has a write deadline of its own.
	callerTimesWrites atomic.Bool
}

func newConn(socket net.Conn, listener *cappedListener) *conn {
	listener.open.Add(1)
	c := &conn{Conn: socket, listener: listener}
	_ = c.allowStall() // the first Write reports a broken socket
	return c
}

func (c *conn) Close() error {
	if c.closed.CompareAndSwap(false, true) {
		c.listener.open.Add(-1)
	}
	return c.Conn.Close()
}

func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *conn) Read(p []byte) (int, error) {
	if len(c.unread) > 0 {
		n := copy(p, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	}
	n, err := c.Conn.Read(p)
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		c.readTimedOut.Store(true)
	}
	return n, err
}

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.readTimedOut.Store(false)
	return c.Conn.SetReadDeadline(t)
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	if !t.IsZero() {
		c.callerTimesWrites.Store(true)
		return c.Conn.SetWriteDeadline(t)
	}
	if c.callerTimesWrites.CompareAndSwap(true, false) {
		return c.allowStall()
	}
	return nil
}

func (c *conn) allowStall() error {
	return c.Conn.SetWriteDeadline(time.Now().Add(c.listener.options.Bounds.ReadTimeout))
}

// Write fails once the client has taken nothing for a whole read timeout. The socket's
// deadline is renewed only when it fires, so most writes pay nothing for that.
func (c *conn) Write(p []byte) (int, error) {
	written := 0
	for wholeStall := false; ; wholeStall = true {
		n, err := c.Conn.Write(p[written:])
		written += n
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) || c.callerTimesWrites.Load() || wholeStall && n == 0 {
			return written, err
		}
		if err := c.allowStall(); err != nil {
			return written, err
		}
	}
}
