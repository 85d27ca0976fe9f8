package httpserver

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"

	"github.com/pires/go-proxyproto"

	"github.com/weir/weir/internal/clientip"
)

// identify finds the connection's peer, from a PROXY header where one is due. It reports
// whether the connection can be served.
func (c *conn) identify() bool {
	c.peer, _ = clientip.ParseAddr(c.remote.String())
	if !c.options.Settings().ProxyProtocol.Contains(c.peer) {
		return true
	}
	in := bufio.NewReaderSize(c.Conn, 256)
	if _, err := in.Peek(1); err != nil { // a health check may only connect
		return false
	}
	header, err := proxyproto.Read(in)
	if err != nil {
		if !errors.Is(err, io.EOF) {
			c.options.Warn("closed a connection without a sound PROXY header, which every peer in proxy_protocol must send", "peer", c.peer, "error", err)
		}
		return false
	}
	c.unread, _ = in.Peek(in.Buffered())
	// The balancer's own connections, such as its health checks, name no client.
	if source, ok := header.SourceAddr.(*net.TCPAddr); ok && header.Command.IsProxy() {
		if addr, ok := clientip.ParseAddr(source.String()); ok {
			c.remote, c.peer = source, addr
		}
	}
	return true
}

// noteStrayProxyHeader explains the error that a connection with these first bytes is about to get.
func (c *conn) noteStrayProxyHeader(first []byte) {
	if bytes.HasPrefix(first, []byte("PROXY ")) || bytes.HasPrefix(first, proxyproto.SIGV2) {
		c.options.Warn("refused a PROXY header; if this peer is your balancer and this is the gateway's port, add it to proxy_protocol", "peer", c.peer)
	}
}
