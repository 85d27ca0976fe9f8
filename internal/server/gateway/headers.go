package gateway

import (
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/weir/weir/internal/server/proxy"
)

const (
	forwardedFamily = "X-Forwarded-"
	forwardedFor    = "X-Forwarded-For"
	forwardedHost   = "X-Forwarded-Host"
	forwardedProto  = "X-Forwarded-Proto"
	forwardedPrefix = "X-Forwarded-Prefix"
	realIP          = "X-Real-Ip"
)

// dropUnwanted removes what must reach neither the rules nor the upstream: the
// hop-by-hop headers, and anything that claims to be a verified identity. It returns
// the size of what is left.
func (g *Gateway) dropUnwanted(header http.Header) (size int) {
	reported := header[g.settings.ClientHeader]
	proxy.DropHopByHop(header)
	if reported != nil { // a client must not erase its proxy's word by naming it in Connection
		header[g.settings.ClientHeader] = reported
	}
	for name, values := range header {
		if g.statesIdentity(name) {
			delete(header, name)
			continue
		}
		for _, value := range values {
			size += len(name) + len(value) + len(": \r\n")
		}
	}
	return size
}

// dropClaims removes the trailers that only a header of the gateway's may state.
func (g *Gateway) dropClaims(trailer http.Header) {
	for name := range trailer {
		if g.statesIdentity(name) || g.statesOrigin(name) {
			delete(trailer, name)
		}
	}
}

func (g *Gateway) statesIdentity(name string) bool {
	return readsAs(name, g.settings.Auth.UserHeader) || readsAs(name, g.settings.Auth.TierHeader)
}

func (g *Gateway) statesOrigin(name string) bool {
	return readsAs(name[:min(len(name), len(forwardedFamily))], forwardedFamily) ||
		name == "Forwarded" || readsAs(name, realIP) || readsAs(name, g.settings.ClientHeader)
}

// readsAs reports whether an app could take one header's name for another. CGI and
// its heirs ignore case and turn punctuation into underscores.
func readsAs(name, other string) bool {
	if len(name) != len(other) {
		return false
	}
	for i := range len(name) {
		if asInCGI(name[i]) != asInCGI(other[i]) {
			return false
		}
	}
	return true
}

func asInCGI(c byte) byte {
	switch {
	case 'a' <= c && c <= 'z':
		return c - 'a' + 'A'
	case 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
		return c
	}
	return '_'
}

// stateOrigin tells the upstream where a request came from. Only a trusted peer's
// account of that is passed on.
func (g *Gateway) stateOrigin(r *http.Request, peer, client netip.Addr) {
	header, trusted := r.Header, g.proxies.Trusts(peer)
	for name := range header {
		if g.statesOrigin(name) && (!trusted || strings.ContainsAny(name, "_.") && name != g.settings.ClientHeader) {
			delete(header, name)
		}
	}
	peerText, _, _ := net.SplitHostPort(r.RemoteAddr)
	chain, clientText, scheme := peerText, peerText, "http"
	if earlier := header[forwardedFor]; earlier != nil {
		chain = strings.Join(earlier, ", ") + ", " + peerText
	}
	if client != peer {
		clientText = client.String()
	}
	if r.TLS != nil {
		scheme = "https"
	}
	values := []string{chain, clientText, r.Host, scheme}
	header[forwardedFor], header[realIP] = values[0:1:1], values[1:2:2]
	if !trusted || header[forwardedHost] == nil {
		header[forwardedHost] = values[2:3:3]
	}
	if !trusted || header[forwardedProto] == nil {
		header[forwardedProto] = values[3:4:4]
	}
}

// statePrefix tells the upstream what was stripped from the path, here and by a trusted proxy, and returns that.
func statePrefix(header http.Header, stripped string) string {
	full := strings.TrimSuffix(header.Get(forwardedPrefix), "/") + stripped
	if full != "" {
		header[forwardedPrefix] = []string{full}
	}
	return full
}
