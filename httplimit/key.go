package httplimit

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/store/storekey"
)

// Key says whose allowance a request spends. A request that lacks the key, such as
// one without the header, is counted under its client's address instead.
//
// The limiter gets the key tagged by kind, unless it is an address alone, so that no
// header can pose as an address. Each constructor gives its spelling, for use with [weir.Limiter.Peek] and Reset.
type Key struct {
	parts []part
	err   error
}

type part struct {
	kind string
	read func(*http.Request) (string, error) // nil for the client's address
}

// ErrAmbiguousKey is a request with two different values for the header of a key. The
// application might act on either, so the request is refused with 400.
var ErrAmbiguousKey = errors.New("the request has two different values for a header that it is counted by")

// ByIP counts by the client's address: "192.0.2.1" or "2001:db8::/56".
func ByIP() Key { return Key{parts: []part{{}}} }

// ByHeader counts by a header's value: "header/X-Api-Key:VALUE". A client can invent
// values, so check them first, or add a limit by address with [And].
func ByHeader(name string) Key {
	if err := checkHeaderName(name); err != nil {
		return Key{err: fmt.Errorf("ByHeader: %w", err)}
	}
	name = http.CanonicalHeaderKey(name)
	return Key{parts: []part{{"header/" + name, func(r *http.Request) (string, error) {
		if name == "Host" { // net/http moves this one out of the map
			return r.Host, nil
		}
		lines := r.Header[name]
		if len(lines) == 0 {
			return "", nil
		}
		for _, other := range lines[1:] {
			if other != lines[0] {
				return "", ErrAmbiguousKey
			}
		}
		return lines[0], nil
	}}}}
}

// ByFunc counts by what the function returns, such as the signed-in user: "key:VALUE".
// The empty string means that the request lacks the key.
func ByFunc(key func(*http.Request) string) Key {
	if key == nil {
		return Key{err: errors.New("ByFunc was given nil: pass a function that returns the request's key")}
	}
	return Key{parts: []part{{"key", func(r *http.Request) (string, error) { return key(r), nil }}}}
}

// Global counts every request together: "global:all".
func Global() Key {
	return Key{parts: []part{{"global", func(*http.Request) (string, error) { return "all", nil }}}}
}

// Join gives each combination of the keys an allowance of its own:
// "ip:192.0.2.1|key:VALUE". In any value, a backslash goes before '|' and itself.
func Join(keys ...Key) Key {
	var joined Key
	for _, key := range keys {
		joined.parts, joined.err = append(joined.parts, key.parts...), errors.Join(joined.err, key.err)
	}
	return joined
}

// client is who sent a request.
type client struct {
	addr netip.Addr
	key  string // of addr alone, where the request spells it already
}

func (s *settings) clientOf(r *http.Request) client {
	peer := forwarded.Peer(r)
	c := client{addr: s.proxies.ClientOf(peer, r.Header)}
	if port := strings.IndexByte(r.RemoteAddr, ':'); c.addr == peer && peer.Is4() && port >= len("1.1.1.1") && r.RemoteAddr[0] != '[' {
		c.key = r.RemoteAddr[:port] // an IPv4 address has only one spelling
	}
	return c
}

func (k *Key) of(r *http.Request, c *client, ipv6Prefix int) (string, error) {
	if len(k.parts) == 1 && k.parts[0].read == nil && c.key != "" {
		return c.key, nil
	}
	key := make([]byte, 0, 128)
	for _, part := range k.parts {
		var value string
		if part.read != nil {
			var err error
			if value, err = part.read(r); err != nil {
				return "", err
			}
		}
		switch {
		case value != "":
			key = storekey.AppendKey(key, part.kind, value)
		case len(k.parts) > 1:
			key = storekey.AppendAddressKey(key, c.addr, ipv6Prefix)
		default:
			key = storekey.AppendGroup(key, c.addr, ipv6Prefix)
		}
	}
	return string(key), nil
}

var headerName = regexp.MustCompile(`^[\w.-]+$`)

func checkHeaderName(name string) error {
	if !headerName.MatchString(name) {
		return fmt.Errorf("%q is not a header's name: use one such as X-API-Key", name)
	}
	return nil
}
