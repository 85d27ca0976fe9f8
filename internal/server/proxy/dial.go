package proxy

import (
	"context"
	"errors"
	"net"
	"time"
)

const (
	connectTimeout = 5 * time.Second
	// shortConnectTimeout applies where there are other replicas. It allows for one lost SYN.
	shortConnectTimeout = 1500 * time.Millisecond
	// fallbackDelay is the head start of the preferred address family (RFC 8305).
	fallbackDelay = 250 * time.Millisecond
)

// endpoint is where one replica listens.
type endpoint struct {
	network, addr string
	fallback      string // an address of the other IP version, if any
	oneOfMany     bool
}

// connectError is a failure to open a connection, or to secure it.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

func isConnectError(err error) bool { return errors.As(err, new(connectError)) }

func (e endpoint) dial(ctx context.Context) (conn net.Conn, err error) {
	dialer := &net.Dialer{Timeout: connectTimeout}
	if e.oneOfMany {
		dialer.Timeout = shortConnectTimeout
	}
	if e.fallback == "" {
		conn, err = dialer.DialContext(ctx, e.network, e.addr)
	} else {
		conn, err = e.dialEither(ctx, dialer)
	}
	if err != nil {
		return nil, connectError{err}
	}
	return conn, nil
}

// dialEither also tries the fallback if the first address fails or is slow, as net.Dialer
// does for a name. An app on localhost, say, may listen on either version of IP alone.
func (e endpoint) dialEither(ctx context.Context, dialer *net.Dialer) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result, 2)
	try := func(addr string) {
		conn, err := dialer.DialContext(ctx, e.network, addr)
		results <- result{conn, err}
	}
	go try(e.addr)
	delay := time.AfterFunc(fallbackDelay, func() { try(e.fallback) })
	first := <-results
	if delay.Stop() {
		if first.err == nil {
			return first.conn, nil
		}
		try(e.fallback)
	}
	if first.err == nil {
		cancel()
	}
	second := <-results
	switch {
	case first.err != nil && second.err != nil:
		return nil, errors.Join(first.err, second.err)
	case first.err != nil:
		return second.conn, nil
	case second.err == nil:
		second.conn.Close()
	}
	return first.conn, nil
}
