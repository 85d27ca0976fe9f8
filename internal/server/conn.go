package server

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// conn is a client's connection. It gives up on a client that stops reading, and
// makes deadlines cheap: net/http moves the read deadline six times a request, mostly
// to later, so the socket's own deadline is only ever brought forward, and is put
// back if it turns out to have fired early.
type conn struct {
	net.Conn
	listener *cappedListener
	closed   atomic.Bool
	// callerTimesWrites is set while the caller has a write deadline of its own.
	callerTimesWrites atomic.Bool

	mu            sync.Mutex
	wanted, armed time.Time // the caller's read deadline, and the socket's
	reading       bool
	expired       bool // a Read has met wanted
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

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// longAgo is later than the deadline by which net/http interrupts a read.
var longAgo = time.Unix(2, 0)

func (c *conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted, c.expired = t, false
	if c.reading {
		c.bringForward()
	}
	return nil
}

func (c *conn) bringForward() {
	if !c.wanted.IsZero() && (c.armed.IsZero() || c.wanted.Before(c.armed)) {
		c.arm()
	}
}

func (c *conn) arm() {
	c.armed = c.wanted
	_ = c.Conn.SetReadDeadline(c.armed) // Read reports a broken socket
}

func (c *conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.wanted.IsZero() && c.wanted.Before(longAgo) {
		return 0, os.ErrDeadlineExceeded
	}
	c.bringForward()
	for {
		c.reading = true
		c.mu.Unlock()
		n, err := c.Conn.Read(p)
		c.mu.Lock()
		c.reading = false
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if !c.wanted.IsZero() && time.Until(c.wanted) <= 0 {
			c.expired = true
			return n, err
		}
		c.arm()
	}
}

func (c *conn) timedOut() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.expired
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

func (c *conn) allowStall() error { return c.Conn.SetWriteDeadline(time.Now().Add(c.listener.stall)) }

// Write fails once a whole stall has passed in which the client took nothing.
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
