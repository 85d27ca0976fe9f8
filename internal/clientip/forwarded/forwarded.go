// Package forwarded finds the client of a request that came through trusted proxies.
package forwarded

import (
	"cmp"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/internal/clientip"
)

const (
	xForwardedFor = "X-Forwarded-For"
	forwarded     = "Forwarded"
)

// ProxyOptions says whose word is taken for a client's address.
type ProxyOptions struct {
	Trusted clientip.Ranges
	// Header is the one header that is read: X-Forwarded-For (the default),
	// Forwarded, or any other, which holds a single address.
	Header string
	// Setting is how the log names Trusted. The default is "trusted_proxies".
	Setting string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Proxies finds the client behind trusted proxies. It is safe for concurrent use.
type Proxies struct {
	options   ProxyOptions
	telltales []string // the headers that show a peer to be a proxy
	warned    atomic.Bool
}

// NewProxies with the zero options trusts nobody.
func NewProxies(options ProxyOptions) *Proxies {
	options.Header = http.CanonicalHeaderKey(cmp.Or(options.Header, xForwardedFor))
	options.Setting = cmp.Or(options.Setting, "trusted_proxies")
	telltales := []string{xForwardedFor, forwarded, "X-Real-Ip"}
	if !slices.Contains(telltales, options.Header) {
		telltales = append(telltales, options.Header)
	}
	return &Proxies{options: options, telltales: telltales}
}

// Peer returns the address at the other end of a request's socket. The peer on a
// Unix socket counts as 127.0.0.1. The result is invalid if there is no address.
func Peer(r *http.Request) netip.Addr {
	peer, ok := clientip.ParseAddr(r.RemoteAddr)
	if !ok {
		if _, unix := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); unix {
			return netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
	}
	return peer
}

// Trusts reports whether addr is a trusted proxy.
func (p *Proxies) Trusts(addr netip.Addr) bool { return p.options.Trusted.Contains(addr) }

// Client returns the address of the client that sent r.
func (p *Proxies) Client(r *http.Request) netip.Addr { return p.ClientOf(Peer(r), r.Header) }

// ClientOf is Client for a peer that is already known.
func (p *Proxies) ClientOf(peer netip.Addr, h http.Header) netip.Addr {
	if !p.Trusts(peer) {
		p.noteUntrusted(peer, h)
	} else if client, ok := p.Reported(h); ok {
		return client
	}
	return peer
}

// Reported returns the client that the headers name, for a peer that is known to be
// a proxy: the rightmost entry that is not trusted. It fails if there is none or if
// that entry is unreadable, since whatever lies further left is the client's own word.
func (p *Proxies) Reported(h http.Header) (netip.Addr, bool) {
	name := p.options.Header
	lines := h[name]
	if len(lines) > 0 && name != xForwardedFor && name != forwarded {
		return clientip.ParseAddr(strings.TrimSpace(lines[len(lines)-1]))
	}
	for i := len(lines) - 1; i >= 0; i-- {
		// Quotes do not hide commas: a client's unclosed quote would swallow the proxy's entry.
		for rest, comma := lines[i], 0; comma >= 0; rest = rest[:max(comma, 0)] {
			comma = strings.LastIndexByte(rest, ',')
			entry := strings.TrimSpace(rest[comma+1:])
			if name == forwarded {
				entry = forParameter(entry)
			}
			if addr, ok := clientip.ParseAddr(entry); !ok || !p.Trusts(addr) {
				return addr, ok
			}
		}
	}
	return netip.Addr{}, false
}

// forParameter returns the value of "for" in one element of a Forwarded header. An
// element with two has none: one of them lies in a value that the client chose.
func forParameter(element string) (address string) {
	for pair := range strings.SplitSeq(element, ";") {
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(strings.TrimSpace(name), "for") {
			if address != "" {
				return ""
			}
			address = strings.Trim(value, "\" \t")
		}
	}
	return address
}

// nearby reports whether addr is private, loopback, link-local or behind a carrier's NAT.
func nearby(addr netip.Addr) bool {
	if !addr.Is4() {
		return addr.IsPrivate() || addr.IsLoopback() || addr.IsLinkLocalUnicast()
	}
	b := addr.As4()
	return b[0] == 10 || b[0] == 127 || b[0] == 192 && b[1] == 168 || b[0] == 172 && b[1]>>4 == 1 ||
		b[0] == 169 && b[1] == 254 || b[0] == 100 && b[1]>>6 == 1
}

// noteUntrusted logs, once, the sign of a proxy that nobody configured: all its
// clients are sharing one allowance.
func (p *Proxies) noteUntrusted(peer netip.Addr, h http.Header) {
	if !nearby(peer) || len(h) == 0 || p.warned.Load() {
		return
	}
	for _, name := range p.telltales {
		if h[name] != nil && p.warned.CompareAndSwap(false, true) {
			cmp.Or(p.options.Logger, slog.Default()).Warn(
				"ignoring a forwarding header from an untrusted peer, so its clients share one allowance; if it is your proxy, add it to "+p.options.Setting,
				"peer", peer, "header", name)
		}
	}
}
