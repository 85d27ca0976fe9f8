package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// pool keeps the fast path's idle connections to one address.
type pool struct {
	endpoint    endpoint
	tls         *tls.Config // nil for plain text
	speaksHTTP1 atomic.Bool // over TLS
	timeout     time.Duration

	mu   sync.Mutex
	idle []*conn // a stack: the most recently used is last
	// untouched counts the connections at the bottom that nobody has taken since the last sweep.
	untouched int
	sweeper   *time.Timer // nil while nothing is idle
	closed    bool
}

func (p *pool) dial(ctx context.Context) (c *conn, err error) {
	c = &conn{pool: p}
	if p.tls == nil {
		c.socket, err = p.endpoint.dial(ctx)
		c.stream = c.socket
	} else if c.secure, err = p.dialTLS(ctx); err == nil {
		c.socket, c.stream = c.secure.NetConn(), c.secure
	}
	if err != nil {
		return nil, err
	}
	if c.raw, err = c.socket.(syscall.Conn).SyscallConn(); err != nil {
		c.socket.Close()
		return nil, err
	}
	c.in, c.onReady = bufio.NewReader(c), c.sendOnce
	return c, nil
}

// take returns an idle connection, or nil.
func (p *pool) take() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	c := p.idle[last]
	p.idle[last] = nil
	p.idle, p.untouched = p.idle[:last], min(p.untouched, last)
	return c
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == maxIdle || p.closed {
		c.socket.Close()
		return
	}
	p.idle = append(p.idle, c)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(idleTimeout/2, p.sweep)
	}
}

// sweep closes the connections that have been idle for between half of idleTimeout and all of it.
func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeOldest(p.untouched)
	p.untouched = len(p.idle)
	if len(p.idle) == 0 {
		p.sweeper = nil
		return
	}
	p.sweeper.Reset(idleTimeout / 2)
}

// close closes the idle connections, and from now on each one that comes back.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed = true; p.sweeper != nil {
		p.sweeper.Stop()
	}
	p.closeOldest(len(p.idle))
}

func (p *pool) closeOldest(n int) {
	for _, c := range p.idle[:n] {
		c.socket.Close()
	}
	p.idle, p.untouched = slices.Delete(p.idle, 0, n), 0
}
