// Package clientip reads client addresses, and groups those that one client can hold.
package clientip

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
)

// DefaultIPv6Prefix is the size of the network that providers commonly give one customer.
const DefaultIPv6Prefix = 56

// ParseAddr reads an address as sockets and proxies write it: with or without a
// port, brackets or a zone. The result is unmapped and has no zone, so that prefixes
// can contain it. Unspecified addresses are not accepted.
func ParseAddr(text string) (netip.Addr, bool) {
	if addr, ok := parseIPv4(text); ok {
		return addr, true
	}
	if inner, bracketed := strings.CutPrefix(text, "["); bracketed {
		host, rest, closed := strings.Cut(inner, "]")
		if !closed || rest != "" && rest[0] != ':' {
			return netip.Addr{}, false
		}
		text = host
	} else if colon := strings.IndexByte(text, ':'); colon >= 0 && strings.IndexByte(text[colon+1:], ':') < 0 {
		text = text[:colon]
	}
	addr, err := netip.ParseAddr(text)
	if addr = plain(addr); err != nil || addr.IsUnspecified() {
		return netip.Addr{}, false
	}
	return addr, true
}

// parseIPv4 reads the commonest form, "192.0.2.1:4711", in one pass and a third of the
// time. It leaves whatever else it meets to netip.
func parseIPv4(text string) (netip.Addr, bool) {
	var value uint32
	i := 0
	for field := range 4 {
		start, number := i, uint32(0)
		for ; i < len(text) && text[i]-'0' <= 9; i++ {
			number = number*10 + uint32(text[i]-'0')
		}
		if digits := i - start; digits == 0 || digits > 3 || number > 255 || digits > 1 && text[start] == '0' {
			return netip.Addr{}, false
		}
		value = value<<8 | number
		if field < 3 {
			if i == len(text) || text[i] != '.' {
				return netip.Addr{}, false
			}
			i++
		}
	}
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)}), value != 0 && (i == len(text) || text[i] == ':')
}

func plain(addr netip.Addr) netip.Addr {
	if addr.Is4() {
		return addr
	}
	return addr.Unmap().WithZone("")
}

// Ranges is a set of networks.
type Ranges []netip.Prefix

// ParseRange reads a network such as "10.0.0.0/8", or a single address.
func ParseRange(text string) (netip.Prefix, error) {
	trimmed := strings.TrimSpace(text)
	if addr, err := netip.ParseAddr(trimmed); err == nil {
		addr = plain(addr)
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(trimmed)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%q is not an address or a network: use one such as 192.0.2.7, 10.0.0.0/8 or 2001:db8::/32", text)
	}
	if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix, nil
}

// Contains reports whether any of the networks holds addr, even if it is mapped or zoned.
func (r Ranges) Contains(addr netip.Addr) bool {
	for _, network := range r {
		if network.Contains(plain(addr)) {
			return true
		}
	}
	return false
}

// Group returns the network whose addresses count as one client: an IPv4 address
// alone, or an IPv6 address's first ipv6Prefix bits (0 means DefaultIPv6Prefix).
// An IPv6 address that stands for an IPv4 client counts as that client, since
// masking it would merge strangers.
func Group(addr netip.Addr, ipv6Prefix int) netip.Prefix {
	if addr = plain(addr); addr.Is6() {
		addr = embeddedIPv4(addr)
	}
	if !addr.Is6() {
		return netip.PrefixFrom(addr, 32)
	}
	if ipv6Prefix == 0 {
		ipv6Prefix = DefaultIPv6Prefix
	}
	return netip.PrefixFrom(addr, ipv6Prefix).Masked()
}

// embeddedIPv4 returns the IPv4 client behind a transition address, or else addr.
func embeddedIPv4(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch high := binary.BigEndian.Uint64(b[:]); {
	case high == 0x0064_ff9b<<32 && [4]byte(b[8:]) == [4]byte{}: // NAT64, 64:ff9b::/96
		return netip.AddrFrom4([4]byte(b[12:]))
	case high>>16 == 0x0064_ff9b_0001: // NAT64 for local use, 64:ff9b:1::/48
		return localNAT64Client(b)
	case high>>48 == 0x2002: // 6to4
		return netip.AddrFrom4([4]byte(b[2:]))
	case high>>32 == 0x2001_0000: // Teredo, which inverts the client's bits
		return netip.AddrFrom4([4]byte{^b[12], ^b[13], ^b[14], ^b[15]})
	}
	return addr
}

// localNAT64Client reads the four bytes that follow a translator's prefix of 48, 56,
// 64 or 96 bits, skipping byte 8. Zeros follow them (RFC 6052), which shows the length.
func localNAT64Client(b [16]byte) netip.Addr {
	switch {
	case b[13]|b[14]|b[15] != 0:
		return netip.AddrFrom4([4]byte(b[12:]))
	case b[12] != 0:
		return netip.AddrFrom4([4]byte(b[9:]))
	case b[11] != 0:
		return netip.AddrFrom4([4]byte{b[7], b[9], b[10], b[11]})
	}
	return netip.AddrFrom4([4]byte{b[6], b[7], b[9], b[10]})
}
