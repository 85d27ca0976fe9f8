// Package storekey spells the keys that callers are counted under. The spellings are a stored format.
package storekey

import (
	"iter"
	"net/netip"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/clientip"
)

// A key is one or more parts, "kind:value", joined by '|'. A backslash goes before
// each '|' or backslash in a value, so different lists of parts never give one key.

// AppendKey adds a part to key, which may be empty. The kind is the program's own
// word, such as "user" or "header", and the value may be anything.
func AppendKey(key []byte, kind, value string) []byte {
	return appendValue(appendKind(key, kind), value)
}

func appendValue(key []byte, value string) []byte {
	for {
		special := strings.IndexAny(value, `|\`)
		if special < 0 {
			return append(key, value...)
		}
		key = append(append(key, value[:special]...), '\\', value[special])
		value = value[special+1:]
	}
}

// AppendAddressKey adds the part for addr's Group: "ip:192.0.2.1" or
// "ip:2001:db8::/56". Every client without an address shares "ip:unknown".
func AppendAddressKey(key []byte, addr netip.Addr, ipv6Prefix int) []byte {
	return AppendGroup(appendKind(key, KindIP), addr, ipv6Prefix)
}

// AppendGroup adds the text of addr's Group, without a kind.
func AppendGroup(key []byte, addr netip.Addr, ipv6Prefix int) []byte {
	if addr.Is4() {
		return addr.AppendTo(key)
	}
	switch group := clientip.Group(addr, ipv6Prefix); {
	case !group.IsValid():
		return append(key, "unknown"...)
	case group.IsSingleIP():
		return group.Addr().AppendTo(key)
	default:
		return group.AppendTo(key)
	}
}

// Key returns the key that has one part.
func Key(kind, value string) string {
	return string(AppendKey(make([]byte, 0, 128), kind, value))
}

// AddressKey returns the key whose one part is an address.
func AddressKey(addr netip.Addr, ipv6Prefix int) string {
	return string(AppendAddressKey(make([]byte, 0, 64), addr, ipv6Prefix))
}

func appendKind(key []byte, kind string) []byte {
	if len(key) > 0 {
		key = append(key, '|')
	}
	return append(append(key, kind...), ':')
}

// KeyParts yields the kind and the value of each part of a key.
func KeyParts(key string) iter.Seq2[string, string] {
	return func(yield func(kind, value string) bool) {
		for rest := key; rest != ""; {
			kind, escaped, _ := strings.Cut(rest, ":")
			var value []byte
			i := 0
			for ; i < len(escaped) && escaped[i] != '|'; i++ {
				if escaped[i] == '\\' && i+1 < len(escaped) {
					i++
				}
				value = append(value, escaped[i])
			}
			if rest = escaped[min(i+1, len(escaped)):]; !yield(kind, string(value)) {
				return
			}
		}
	}
}

// Printable quotes a client's text if it holds anything that a terminal would act on,
// or that would not show.
func Printable(text string) string {
	if quoted := strconv.Quote(text); quoted[1:len(quoted)-1] != text {
		return quoted
	}
	return text
}
