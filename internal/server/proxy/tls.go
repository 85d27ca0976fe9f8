package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"time"
)

var errOnlyHTTP2 = errors.New("the upstream does not offer HTTP/1.1")

// dialTLS opens a connection for HTTP/1.1. A server that does not agree to that by name
// is either older than ALPN or speaks only HTTP/2, which a second offer tells apart.
func (p *pool) dialTLS(ctx context.Context) (*tls.Conn, error) {
	secure, err := p.handshake(ctx, "http/1.1")
	if err == nil {
		if secure.ConnectionState().NegotiatedProtocol != "" || p.speaksHTTP1.Load() {
			p.speaksHTTP1.Store(true)
			return secure, nil
		}
		secure.Close()
	} else if alert, ok := errors.AsType[*net.OpError](err); !ok || alert.Op != "remote error" || p.speaksHTTP1.Load() {
		return nil, err
	}
	if secure, err = p.handshake(ctx, "h2", "http/1.1"); err != nil {
		return nil, err
	}
	if secure.ConnectionState().NegotiatedProtocol == "h2" {
		secure.Close()
		return nil, errOnlyHTTP2
	}
	p.speaksHTTP1.Store(true)
	return secure, nil
}

func (p *pool) handshake(ctx context.Context, protocols ...string) (*tls.Conn, error) {
	socket, err := p.endpoint.dial(ctx)
	if err != nil {
		return nil, err
	}
	settings := p.tls.Clone()
	settings.NextProtos = protocols
	secure := tls.Client(socket, settings)
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, connectError{err}
	}
	return secure, nil
}

// tlsDrained reports whether the TLS layer holds nothing that it has read ahead, such as a
// close or a second answer. A probe of the socket would not find that.
func (c *conn) tlsDrained() bool {
	if c.secure == nil {
		return true
	}
	if c.socket.SetReadDeadline(time.Unix(1, 0)) != nil {
		return false
	}
	_, err := c.secure.Read(c.spare[:])
	return errors.Is(err, os.ErrDeadlineExceeded)
}
