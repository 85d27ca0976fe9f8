package storekey

import "net/netip"

// The kinds of a key's parts, as a policy file's limits store them.
const (
	KindIP     = "ip"
	KindUser   = "user"
	KindPath   = "path"
	KindGlobal = "global"
	KindGiven  = "given"
	KindHeader = "header"
	KindCookie = "cookie"
	KindQuery  = "query"
	KindField  = "field"
)

// Spelling is one of the two ways in which the same caller is stored.
//
//	             Middleware                Gateway
//	an address   192.0.2.1                 ip:192.0.2.1
//	a header     header/X-Api-Key:VALUE    header:VALUE
//	a user       key:VALUE                 user:VALUE
//	everyone     global:all                global:
type Spelling uint8

// The spellings.
const (
	Middleware Spelling = iota
	Gateway
)

// AppendAddress adds the part for a client's address. Alone says that the key has no other part.
func (s Spelling) AppendAddress(key []byte, addr netip.Addr, ipv6Prefix int, alone bool) []byte {
	if s == Middleware && alone {
		return AppendGroup(key, addr, ipv6Prefix)
	}
	return AppendAddressKey(key, addr, ipv6Prefix)
}

// AppendHeader adds the part for the value of a header, whose name is in canonical form.
func (s Spelling) AppendHeader(key []byte, name, value string) []byte {
	if s == Gateway {
		return AppendKey(key, KindHeader, value)
	}
	return AppendKey(key, KindHeader+"/"+name, value)
}

// AppendUser adds the part for a name that the application vouches for.
func (s Spelling) AppendUser(key []byte, value string) []byte {
	if s == Gateway {
		return AppendKey(key, KindUser, value)
	}
	return AppendKey(key, "key", value)
}

// AppendGlobal adds the part that everyone shares.
func (s Spelling) AppendGlobal(key []byte) []byte {
	if s == Gateway {
		return AppendKey(key, KindGlobal, "")
	}
	return AppendKey(key, KindGlobal, "all")
}
