package httplimit

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"strings"

	"github.com/weir/weir/adapter"
)

// Key says whose allowance a request spends. A request that lacks the key, such as
// one without the header, is counted under its client's address instead.
//
// The limiter gets the key tagged by kind, so that no header can pose as an address.
// [Key.For] and [KeyFunc] give that text, for use with [weir.Limiter.Peek], Reset and Allow.
type Key struct {
	parts    []part
	spelling adapter.Spelling
	err      error
}

// part is the client's address if it is zero.
type part struct {
	header string
	user   func(*http.Request) string
	global bool
}

func (p *part) isAddress() bool { return p.header == "" && p.user == nil && !p.global }

// ErrAmbiguousKey is a request with two different values for the header of a key. The
// application might act on either, so the request is refused with 400.
var ErrAmbiguousKey = errors.New("the request has two different values for a header that it is counted by")

// ByIP counts by the client's address. An IPv6 client is a network; see [WithIPv6Prefix].
func ByIP() Key { return Key{parts: []part{{}}} }

// ByHeader counts by a header's value. A client can invent values, so check them
// first, or add a limit by address with [And].
func ByHeader(name string) Key {
	if err := checkHeaderName(name); err != nil {
		return Key{err: fmt.Errorf("ByHeader: %w", err)}
	}
	return Key{parts: []part{{header: http.CanonicalHeaderKey(name)}}}
}

// ByFunc counts by what the function returns, such as the signed-in user.
// The empty string means that the request lacks the key.
func ByFunc(key func(*http.Request) string) Key {
	if key == nil {
		return Key{err: errors.New("ByFunc was given nil: pass a function that returns the request's key")}
	}
	return Key{parts: []part{{user: key}}}
}

// Global counts every request together.
func Global() Key { return Key{parts: []part{{global: true}}} }

// Join gives each combination of the keys an allowance of its own.
func Join(keys ...Key) Key {
	var joined Key
	for _, key := range keys {
		joined.parts, joined.err = append(joined.parts, key.parts...), errors.Join(joined.err, key.err)
		joined.spelling = max(joined.spelling, key.spelling)
	}
	return joined
}

// AsGateway returns the key spelled as Weir's gateway spells it, so that a limiter shares its counts
// with the limit of the same name in a policy file. ByIP then stands for "key: ip", ByHeader for
// "key: header:NAME", ByFunc for "key: user" and Global for "key: global".
func (k Key) AsGateway() Key {
	k.spelling = adapter.GatewaySpelling
	return k
}

// For returns the text under which a caller is counted. It takes one value for each part of
// the key other than Global: an address, a header's value, or what the function of ByFunc returns.
// With [WithIPv6Prefix], write an IPv6 address with that length, as in "2001:db8::1/64".
func (k Key) For(values ...string) (string, error) {
	if err := k.check(); err != nil {
		return "", err
	}
	var key []byte
	for i := range k.parts {
		part := &k.parts[i]
		if part.global {
			key = k.spelling.AppendGlobal(key)
			continue
		}
		if len(values) == 0 || values[0] == "" {
			return "", fmt.Errorf("httplimit: part %d of the key has no value", i+1)
		}
		if value := values[0]; !part.isAddress() {
			key = k.appendValue(key, part, value)
		} else if network, err := adapter.ParseNetwork(value); err != nil {
			return "", err
		} else if strings.Contains(value, "/") {
			key = k.spelling.AppendAddress(key, network.Addr(), network.Bits(), len(k.parts) == 1)
		} else {
			key = k.spelling.AppendAddress(key, network.Addr(), 0, len(k.parts) == 1)
		}
		values = values[1:]
	}
	if len(values) > 0 {
		return "", fmt.Errorf("httplimit: the key was given %d more values than it has parts", len(values))
	}
	return string(key), nil
}

func (k *Key) check() error {
	if k.err == nil && k.parts == nil {
		return errors.New("it has no key: use one such as ByIP()")
	}
	return k.err
}

func (k *Key) of(r *http.Request, client netip.Addr, ipv6Prefix int) (string, error) {
	key := make([]byte, 0, 128)
	for i := range k.parts {
		part := &k.parts[i]
		switch value, err := part.read(r); {
		case err != nil:
			return "", err
		case part.global:
			key = k.spelling.AppendGlobal(key)
		case value != "":
			key = k.appendValue(key, part, value)
		default:
			key = k.spelling.AppendAddress(key, client, ipv6Prefix, len(k.parts) == 1)
		}
	}
	if n := len(key); n <= len(r.RemoteAddr) && r.RemoteAddr[:n] == string(key) {
		return r.RemoteAddr[:n], nil // the commonest key needs no allocation
	}
	return string(key), nil
}

func (k *Key) appendValue(key []byte, p *part, value string) []byte {
	if p.header != "" {
		return k.spelling.AppendHeader(key, p.header, value)
	}
	return k.spelling.AppendUser(key, value)
}

// read returns the part's value, or "" if the request lacks it or the part has none.
func (p *part) read(r *http.Request) (string, error) {
	switch {
	case p.user != nil:
		return p.user(r), nil
	case p.header == "":
		return "", nil
	case p.header == "Host" && r.Host == "" && r.URL != nil: // an outgoing request after a redirect
		return r.URL.Host, nil
	case p.header == "Host": // net/http moves this one out of the map
		return r.Host, nil
	}
	lines := r.Header[p.header]
	if len(lines) == 0 {
		return "", nil
	}
	for _, other := range lines[1:] {
		if other != lines[0] {
			return "", ErrAmbiguousKey
		}
	}
	return lines[0], nil
}

var headerName = regexp.MustCompile(`^[\w.-]+$`)

func checkHeaderName(name string) error {
	if !headerName.MatchString(name) {
		return fmt.Errorf("%q is not a header's name: use one such as X-API-Key", name)
	}
	return nil
}
