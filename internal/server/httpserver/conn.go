package httpserver

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/server/budget"
)

// conn is a client's socket, below TLS. It has the connection's claims on the budgets,
// and gives up on a client that stops reading.
type conn struct {
	net.Conn
	options *Options
	// ctx ends when the connection is closed, or its client is seen to have left.
	ctx    context.Context
	cancel context.CancelFunc

	remote net.Addr // as a PROXY header gave it, if there was one
	peer   netip.Addr
	client netip.Prefix // zero for a trusted proxy
	unread []byte       // what came with the PROXY header
	begun  bool         // something has been read

	holder       budget.Holder
	slot, memory *budget.Claim
	// parsing is set while a library gathers a handshake or a header, and parsed is the charge for that.
	parsing atomic.Bool
	parsed  atomic.Int64

	// readTimedOut is set from a Read's meeting its deadline until the next deadline.
	readTimedOut atomic.Bool
	// callerTimesWrites is set while the caller has a write deadline of its own.
	callerTimesWrites atomic.Bool
}

func newConn(socket net.Conn, options *Options) *conn {
	c := &conn{Conn: socket, options: options, remote: socket.RemoteAddr()}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.holder.Shed = c.shed
	c.slot, c.memory = options.Connections.Claim(&c.holder), options.Memory.Claim(&c.holder)
	_ = c.allowStall() // the first Write reports a broken socket
	return c
}

// admit claims the connection's place, and reports whether it has one.
func (c *conn) admit() bool {
	c.client = c.options.Settings().client(c.peer)
	c.holder.Set(c.client, budget.Idle)
	cost := int64(connCost)
	if c.options.TLS != nil {
		cost += tlsCost
	}
	short := c.options.Connections
	if c.slot.Add(1) {
		if c.memory.Add(c.options.withFile(cost)) {
			return true
		}
		short = c.options.Memory
	}
	c.release()
	c.options.reportShed(short, "connection", c.peer)
	return false
}

func (c *conn) shed(short *budget.Budget) {
	c.options.reportShed(short, "connection", c.peer)
	c.Close()
}

// charge changes the connection's own memory, and closes it if it must give way.
func (c *conn) charge(n int64) bool {
	fits := c.memory.Overdraw(n)
	if !fits && c.ctx.Err() == nil {
		c.shed(c.options.Memory)
	}
	return fits
}

func (c *conn) endParsing() {
	c.parsing.Store(false)
	c.memory.Add(-c.parsed.Swap(0))
}

// clientOf returns who is charged for a request.
func (c *conn) clientOf(r *http.Request) netip.Prefix {
	if c.client.IsValid() {
		return c.client
	}
	return c.options.Settings().clientBehindProxy(r.Header)
}

// beginRequest charges an HTTP/1 request to its connection. If it fits, endRequest must follow.
func (c *conn) beginRequest(r *http.Request, cost int64) (fits bool) {
	c.holder.Set(c.clientOf(r), budget.Working)
	if fits = c.memory.Add(cost); !fits {
		c.holder.Set(c.client, budget.Idle)
		c.options.reportShed(c.options.Memory, "request", c.peer)
	}
	return fits
}

func (c *conn) endRequest(cost int64) {
	c.memory.Add(-cost)
	c.holder.Set(c.client, budget.Idle)
}

func (c *conn) release() {
	c.slot.Release()
	c.memory.Release()
}

func (c *conn) Close() error {
	c.cancel()
	c.release()
	return c.Conn.Close()
}

func (c *conn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(socket net.Conn) error {
	return socket.(interface{ CloseWrite() error }).CloseWrite()
}

func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) Read(p []byte) (n int, err error) {
	if len(c.unread) > 0 {
		n, c.unread = takeFrom(c.unread, p)
	} else if n, err = c.Conn.Read(p); err != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		c.readTimedOut.Store(true)
	}
	if !c.begun && n > 0 {
		c.begun = true
		c.noteStrayProxyHeader(p[:n])
	}
	if c.parsing.Load() && c.charge(parsedFactor*int64(n)) {
		c.parsed.Add(parsedFactor * int64(n))
	}
	return n, err
}

// takeFrom copies the start of data to p. The rest is nil once it is empty, so that data can be freed.
func takeFrom(data, p []byte) (n int, rest []byte) {
	if n = copy(p, data); n < len(data) {
		rest = data[n:]
	}
	return n, rest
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
	return c.Conn.SetWriteDeadline(time.Now().Add(c.options.ReadTimeout))
}

// Write fails once the client has taken nothing for a whole read timeout. The socket's
// deadline is renewed only when it fires, so most writes pay nothing for that.
func (c *conn) Write(p []byte) (int, error) {
	c.holder.Block()
	defer c.holder.Unblock()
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
