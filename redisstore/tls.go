package redisstore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"

	"github.com/redis/rueidis"
)

var (
	errWantsTLS = errors.New("the port speaks TLS: start the URL with rediss://")
	errLacksTLS = errors.New("the port does not speak TLS: use rediss:// only for TLS, and else redis://")
)

// dialTCP connects to a node, with TLS if there is a config. The certificate may be for
// the node's own host or for the config's, which is the URL's: a cluster or a sentinel
// often announces bare addresses for nodes that share one certificate.
func dialTCP(ctx context.Context, addr string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
	if config == nil {
		return dialer.DialContext(ctx, "tcp", addr)
	}
	conn, err := (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", addr)
	if host, _, _ := net.SplitHostPort(addr); host != config.ServerName && errors.As(err, new(x509.HostnameError)) {
		config = config.Clone()
		config.ServerName = host
		return dialTCP(ctx, addr, dialer, config)
	}
	return conn, err
}

// wrongScheme tells whether the first host answers with TLS where the URL has none, or
// the other way round. Redis meets either mistake with silence or a reset, just like an
// outage. No credential is sent.
func wrongScheme(ctx context.Context, option *rueidis.ClientOption) error {
	if option == nil { // the client is the caller's
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := option.DialCtxFn(ctx, option.InitAddress[0], &option.Dialer, nil)
	if err != nil {
		return nil //nolint:nilerr // a port that is shut tells nothing
	}
	context.AfterFunc(ctx, func() { conn.Close() })

	if option.TLSConfig == nil {
		err = tls.Client(conn, &tls.Config{ServerName: "redis.invalid"}).Handshake()
		if errors.As(err, new(*tls.CertificateVerificationError)) {
			return errWantsTLS
		}
		return nil
	}
	var start [1]byte
	if _, err = io.WriteString(conn, "PING\r\n"); err == nil {
		_, _ = conn.Read(start[:]) // an error leaves it zero
	}
	if start[0] == '+' || start[0] == '-' {
		return errLacksTLS
	}
	return nil
}
