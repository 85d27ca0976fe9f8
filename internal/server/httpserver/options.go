package httpserver

import (
	"crypto/tls"
	"net/http"
	"net/netip"
	"time"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/server/budget"
)

// Options describe a listener.
type Options struct {
	// TLS is nil for plain text. It must have GetConfigForClient.
	TLS *tls.Config

	MaxHeaderSize int64
	// HeaderTimeout bounds the wait for a PROXY header, a TLS handshake and a request's header.
	HeaderTimeout time.Duration
	// ReadTimeout bounds a client's pause in sending a body or in taking an answer.
	ReadTimeout time.Duration
	IdleTimeout time.Duration

	// Settings returns those that are in force.
	Settings func() *Settings
	// Connections counts this listener's connections. Memory is in bytes, and listeners can share it.
	Connections, Memory *budget.Budget

	Meter Meter
	// Warn takes complaints that any client can provoke.
	Warn func(message string, args ...any)
}

// Settings are the options that may change while a listener serves.
type Settings struct {
	// FastPath turns the fast path on. There the handler must name its Content-Type and send
	// trailers by http.TrailerPrefix, and a request's context does not end when the handler returns.
	FastPath bool
	// H2C accepts HTTP/2 in plain text, from clients that begin with it.
	H2C bool
	// MinBodyRate is in bytes a second. With 0, only ReadTimeout bounds a body.
	MinBodyRate int64
	// FileCost is the least that a connection or a request is charged, since each takes an open
	// file. Where files are scarcer than memory, it makes the memory budget run short first.
	FileCost int64
	// ProxyProtocol holds the peers that must send a PROXY header.
	ProxyProtocol clientip.Ranges
	// Proxies and IPv6Prefix say who a client is, for the budgets.
	Proxies    *forwarded.Proxies
	IPv6Prefix int
}

// client returns who is charged for a peer's connection. A trusted proxy carries many
// clients, so each of its connections counts alone.
func (s *Settings) client(peer netip.Addr) netip.Prefix {
	if s.Proxies.Trusts(peer) {
		return netip.Prefix{}
	}
	return clientip.Group(peer, s.IPv6Prefix)
}

// clientBehindProxy returns who is charged for a request from a trusted proxy.
func (s *Settings) clientBehindProxy(header http.Header) netip.Prefix {
	if addr, ok := s.Proxies.Reported(header); ok {
		return clientip.Group(addr, s.IPv6Prefix)
	}
	return netip.Prefix{}
}

// Meter counts what a listener does.
type Meter interface {
	// Served counts a request on the path "fast", "standard" or "http2".
	Served(path string)
	// LeftFastPath counts an HTTP/1 connection that went to the standard server.
	LeftFastPath()
	// Shed counts a "connection", "request" or "body" that gave way in the budget of "connections" or "memory".
	Shed(budget, kind string)
}

// What each thing is charged to the memory budget, in bytes. These are measured sizes,
// with goroutines' stacks, rounded up.
const (
	connCost  = 12 << 10
	tlsCost   = 20 << 10 // on top of connCost
	http2Cost = 48 << 10 // likewise
	// requestCost covers the handler too, with its connection to an upstream.
	requestCost = 40 << 10
	// streamCost is for an open HTTP/2 stream that no handler has charged for.
	streamCost = 20 << 10
	// fieldCost is for each line of a header, on top of its text.
	fieldCost = 64
	// bufferFactor multiplies the bytes that a client makes the server keep. It covers spare
	// capacity, copies, and what a shed client holds until its goroutines next run.
	bufferFactor = 3
	// parsedFactor multiplies the bytes that a library holds both raw and parsed.
	parsedFactor = 3
)

// withFile returns the charge for something that takes an open file and size bytes.
func (o *Options) withFile(size int64) int64 { return max(size, o.Settings().FileCost) }

// reportShed counts and logs something that gave way.
func (o *Options) reportShed(short *budget.Budget, kind string, peer netip.Addr) {
	if short == o.Connections {
		o.Meter.Shed("connections", kind)
		o.Warn("server.max_connections is reached, so the client with the most gives way", "peer", peer, "max_connections", short.Limit())
		return
	}
	o.Meter.Shed("memory", kind)
	o.Warn("server.max_client_memory is reached, so the client with the most gives way", "peer", peer, "shed", kind, "max_client_memory", short.Limit())
}
