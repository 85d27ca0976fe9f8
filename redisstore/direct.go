package redisstore

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/redis/rueidis"
)

// A direct connection is opened after directAfter calls in a row that had the lane to
// themselves, and is given up after a gap of directGap, in which Redis might have restarted.
const (
	directAfter = 100
	directGap   = 20 * time.Millisecond
)

// direct is a second connection to a single node, on which a lone caller writes and
// reads by itself. The shared one takes four hand-overs between goroutines, which near
// Redis cost as much as the round trip. Closing the socket calls the caller back.
type direct struct {
	client rueidis.Client
	socket net.Conn
}

func dialDirect(ctx context.Context, option rueidis.ClientOption) (*direct, error) {
	sockets := make(chan net.Conn, 1)
	once := make(chan struct{}, 1)
	dialShared := option.DialCtxFn
	option.AlwaysPipelining, option.ForceSingleClient, option.RingScaleEachConn = false, true, 1
	option.DialCtxFn = func(ctx context.Context, addr string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
		select {
		case once <- struct{}{}:
		default:
			return nil, net.ErrClosed // nothing could call a caller back from a second dial
		}
		socket, err := dialShared(ctx, addr, dialer, config)
		sockets <- socket
		return polled(socket), err
	}
	client, err := dial(ctx, option)
	if err != nil {
		return nil, err
	}
	return &direct{client, <-sockets}, nil
}

func (d *direct) close() {
	d.socket.Close()
	d.client.Close()
}

// lone notes a call that finds the lane idle, and returns the direct connection if there is one.
func (l *lane) lone() *direct {
	now := time.Now()
	if now.Sub(l.lastLone) > directGap {
		l.dropDirect()
	}
	l.lastLone = now
	if l.loneCalls++; l.loneCalls == directAfter && l.store.option != nil && l.client.Mode() == rueidis.ClientModeStandalone {
		go l.openDirect(l.client)
	}
	return l.direct
}

// openDirect does without the connection if it cannot have it: the shared one serves.
func (l *lane) openDirect(shared rueidis.Client) {
	d, err := dialDirect(l.store.life, *l.store.option)
	if err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client == shared && l.direct == nil {
		l.direct = d
	} else {
		go d.close()
	}
}

func (l *lane) dropDirect() {
	if l.direct != nil {
		go l.direct.close()
	}
	l.direct, l.loneCalls = nil, 0
}

// flyDirect sends a call of one batch from its caller's goroutine.
func (l *lane) flyDirect(ctx context.Context, c *call, d *direct) {
	stop := context.AfterFunc(ctx, func() { d.socket.Close() })
	answer, err := c.send(context.Background(), d.client, l.store.clock)
	if !stop() {
		l.mu.Lock()
		if l.direct == d {
			l.dropDirect()
		}
		l.mu.Unlock()
		l.land(c, reply{}, ctx.Err(), nil)
		return
	}
	l.land(c, answer, nil, err)
}
