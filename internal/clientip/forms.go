package clientip

import "net/netip"

// Forms returns the addresses under which a list of ranges can name a client: its own,
// neither mapped nor zoned, and the IPv4 address that an IPv6 one stands for. The second
// is invalid if there is none.
func Forms(addr netip.Addr) (forms [2]netip.Addr) {
	if forms[0] = plain(addr); forms[0].Is6() {
		if embedded := embeddedIPv4(forms[0]); embedded.Is4() {
			forms[1] = embedded
		}
	}
	return forms
}
