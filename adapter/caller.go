// Package adapter has the parts from which package httplimit is built, for putting
// limiters into a framework that cannot use net/http middleware. It finds a request's
// client, spells keys, and writes the rate-limit headers and refusals, all as Weir's gateway does.
package adapter

import (
	"log/slog"
	"net/http"
	"net/netip"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/store/storekey"
)

// Networks is a set of address ranges.
type Networks []netip.Prefix

// ParseNetwork reads a network such as "10.0.0.0/8", or a single address.
func ParseNetwork(text string) (netip.Prefix, error) { return clientip.ParseRange(text) }

// Contains reports whether any of the networks holds addr.
func (n Networks) Contains(addr netip.Addr) bool { return clientip.Ranges(n).Contains(addr) }

// Proxies says whose word is taken for a client's address. The zero value trusts nobody.
type Proxies struct {
	Trusted Networks
	// Header is the one header that is read: X-Forwarded-For (the default), Forwarded,
	// or any other, which holds a single address.
	Header string
	// Logger is told once if an untrusted peer looks like a proxy. It defaults to [slog.Default].
	Logger *slog.Logger
	// Setting is what that line tells its reader to change.
	Setting string
}

// ClientIP returns a function that finds a request's client: the socket's peer, or behind a
// trusted proxy the rightmost entry of the header that is not itself trusted. The address is
// invalid only if the request has no remote address.
func (p Proxies) ClientIP() func(*http.Request) netip.Addr {
	return forwarded.NewProxies(forwarded.ProxyOptions{Trusted: clientip.Ranges(p.Trusted), Header: p.Header, Setting: p.Setting, Logger: p.Logger}).Client
}

// Spelling builds keys part by part, so that no value can pose as a part of another kind.
// Each method adds a part to key, which starts empty.
type Spelling uint8

// The middleware and the gateway store the same caller under different keys.
const (
	MiddlewareSpelling = Spelling(storekey.Middleware)
	GatewaySpelling    = Spelling(storekey.Gateway)
)

// AppendAddress adds a client's address. An IPv6 client is its first ipv6Prefix bits,
// where 0 means 56. Alone says that the key has no other part.
func (s Spelling) AppendAddress(key []byte, addr netip.Addr, ipv6Prefix int, alone bool) []byte {
	return storekey.Spelling(s).AppendAddress(key, addr, ipv6Prefix, alone)
}

// AppendHeader adds the value of a header, whose name must be in canonical form.
func (s Spelling) AppendHeader(key []byte, name, value string) []byte {
	return storekey.Spelling(s).AppendHeader(key, name, value)
}

// AppendUser adds a name that the application vouches for.
func (s Spelling) AppendUser(key []byte, value string) []byte {
	return storekey.Spelling(s).AppendUser(key, value)
}

// AppendGlobal adds the part that everyone shares.
func (s Spelling) AppendGlobal(key []byte) []byte { return storekey.Spelling(s).AppendGlobal(key) }
