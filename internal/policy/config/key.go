package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/store/storekey"
)

// KeyKind is where one part of a key comes from.
type KeyKind uint8

// The kinds of key. Those from KeyHeader on have a name.
const (
	KeyIP KeyKind = iota
	KeyUser
	KeyPath
	KeyGlobal
	KeyGiven
	KeyHeader
	KeyCookie
	KeyQuery
	KeyField
	KeyClaim
)

var keyKinds = []string{
	storekey.KindIP, storekey.KindUser, storekey.KindPath, storekey.KindGlobal, storekey.KindGiven,
	storekey.KindHeader, storekey.KindCookie, storekey.KindQuery, storekey.KindField, "claim",
}

func (k KeyKind) String() string { return keyKinds[k] }

// KeyPart is one part of a key, such as ip or header:X-Api-Key.
type KeyPart struct {
	Kind KeyKind
	Name string // a header's is in canonical form
}

func (p KeyPart) String() string {
	if p.Kind < KeyHeader {
		return p.Kind.String()
	}
	return p.Kind.String() + ":" + p.Name
}

// ParseKeyPart reads a key such as "ip" or "field:email".
func ParseKeyPart(text string) (part KeyPart, err error) {
	kind, name, named := strings.Cut(text, ":")
	index := slices.Index(keyKinds, strings.ToLower(strings.TrimSpace(kind)))
	part = KeyPart{KeyKind(index), strings.TrimSpace(name)}
	if index < 0 || named != (part.Kind >= KeyHeader) || named && part.Name == "" {
		return KeyPart{}, fmt.Errorf("unknown key %q: use ip, user, claim:NAME, header:NAME, cookie:NAME, query:NAME, field:NAME, path, global or given, or a list such as [ip, path]", text)
	}
	if part.Kind == KeyHeader {
		part.Name, err = parseHeaderName(part.Name)
	}
	return part, err
}

// Key says whose allowance a request spends. It has at least one part.
type Key []KeyPart

const maxKeyParts = 8

// Has reports whether some part is of the kind.
func (k Key) Has(kind KeyKind) bool {
	return slices.ContainsFunc(k, func(p KeyPart) bool { return p.Kind == kind })
}

// NamesCaller reports whether some part comes from authentication.
func (k Key) NamesCaller() bool { return k.Has(KeyUser) || k.Has(KeyClaim) }

// ClaimNames lists the claims of a token that limits are keyed by.
func (s *Settings) ClaimNames() (names []string) {
	for i := range s.Limits {
		for _, part := range slices.Concat(s.Limits[i].Key, s.Limits[i].FairBy) {
			if part.Kind == KeyClaim && !slices.Contains(names, part.Name) {
				names = append(names, part.Name)
			}
		}
	}
	return names
}

func (k Key) String() string {
	parts := make([]string, len(k))
	for i, part := range k {
		parts[i] = part.String()
	}
	return strings.Join(parts, ", ")
}

// Split reads one key as an operator or an API caller writes it: a value for each
// part, with commas between. The last value may hold commas itself.
func (k Key) Split(text string, ipv6Prefix int) ([]string, error) {
	values := strings.SplitN(text, ",", len(k))
	if len(values) < len(k) {
		return nil, fmt.Errorf("the key has %d parts (%s): write a value for each, with commas between", len(k), k)
	}
	for i, part := range k {
		if len(k) > 1 {
			values[i] = strings.TrimSpace(values[i])
		}
		if part.Kind == KeyIP {
			address, bits, isRange := strings.Cut(values[i], "/") // an IPv6 group, as commands show it
			addr, err := netip.ParseAddr(address)
			if err != nil || isRange && !addr.Is6() {
				return nil, fmt.Errorf("%q is not an address: the key is ip, so write one such as 192.0.2.7", values[i])
			}
			if isRange && bits != strconv.Itoa(ipv6Prefix) {
				return nil, fmt.Errorf("%q is not one client: IPv6 addresses are counted by /%d, so write %s/%[2]d", values[i], ipv6Prefix, address)
			}
			values[i] = address
		}
	}
	return values, nil
}

func (k *Key) read(n node) {
	var parts []KeyPart
	if n.isMap() { // key: {header: X-Api-Key}
		n.fail("a key is one word", `write it without a space after the colon, as in key: "header:X-Api-Key"`)
		return
	}
	someOf(&parts, ParseKeyPart)(n)
	switch key := Key(parts); {
	case len(key) > 1 && (key.Has(KeyGiven) || key.Has(KeyGlobal)):
		n.fail("given and global cannot be part of a list", "use one of them alone, as in key: global")
	case len(key) > maxKeyParts:
		n.fail(fmt.Sprintf("a key of %d parts", len(key)), fmt.Sprintf("use at most %d", maxKeyParts))
	case len(key) > 0:
		*k = key
	}
}
