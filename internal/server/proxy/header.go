package proxy

import (
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// DropHopByHop removes the request headers that concern only the client's own
// connection. It keeps the wish for trailers, and for an upgrade that is safe to grant.
// Call it before adding headers, so that a client cannot name those in Connection.
func DropHopByHop(header http.Header) {
	found := false
	for name := range header {
		found = found || hopByHop(name)
	}
	if !found {
		return
	}
	upgrade, trailers := upgradeOf(header), httpguts.HeaderValuesContainsToken(header["Te"], "trailers")
	dropNamed(header)
	for name := range header {
		if hopByHop(name) {
			delete(header, name)
		}
	}
	if trailers {
		header["Te"] = []string{"trailers"}
	}
	// A tunnel that carries more HTTP would take its requests past every limit.
	// The token check also rules out lists, and versioned names such as TLS/1.0.
	if httpguts.ValidHeaderFieldName(upgrade) && !carriesHTTP[strings.ToLower(upgrade)] {
		header["Connection"], header["Upgrade"] = []string{"Upgrade"}, []string{upgrade}
	}
}

var carriesHTTP = map[string]bool{"h2c": true, "h2": true, "http": true, "tls": true}

func hopByHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return false
}

// dropNamed removes the headers that Connection names.
func dropNamed(header http.Header) {
	for _, line := range header["Connection"] {
		if line == "keep-alive" {
			continue
		}
		for name := range strings.SplitSeq(line, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
}

func upgradeOf(header http.Header) string {
	if !httpguts.HeaderValuesContainsToken(header["Connection"], "Upgrade") {
		return ""
	}
	return header.Get("Upgrade")
}

// copyEndToEnd adds an answer's headers to those for the client, less the hop-by-hop ones.
func copyEndToEnd(to, from http.Header) {
	dropNamed(from)
	empty := len(to) == 0
	for name, values := range from {
		if hopByHop(name) {
			continue
		}
		if !empty {
			values = append(to[name], values...)
		}
		to[name] = values
	}
}
