package clientip_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/store/storekey"
)

func TestAddressKeys(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.1":               "ip:192.0.2.1",
		"192.0.2.1:4711":          "ip:192.0.2.1",
		"::ffff:192.0.2.1":        "ip:192.0.2.1",
		"[::ffff:192.0.2.1]:4711": "ip:192.0.2.1",
		"2001:db8:0:1ff::1":       "ip:2001:db8:0:100::/56",
		"[2001:DB8:0:100::2]":     "ip:2001:db8:0:100::/56",
		"[2001:db8:0:200::1]:443": "ip:2001:db8:0:200::/56",
		"[fe80::1%eth0]:80":       "ip:fe80::/56",

		"64:ff9b::c000:221":                    "ip:192.0.2.33", // NAT64
		"64:ff9b:1::c000:221":                  "ip:192.0.2.33", // local NAT64, /96
		"64:ff9b:1:344:c0:2:2100::":            "ip:192.0.2.33", // /64
		"64:ff9b:1:3c0:0:221::":                "ip:192.0.2.33", // /56
		"64:ff9b:1:c000:2:2100::":              "ip:192.0.2.33", // /48
		"2002:c000:221:ffff::1":                "ip:192.0.2.33", // 6to4
		"2001:0:4136:e378:8000:63bf:3fff:fdd2": "ip:192.0.2.45", // Teredo

		"": "ip:unknown", "unknown": "ip:unknown", "0.0.0.0": "ip:unknown", "[::]:80": "ip:unknown", "::ffff:0.0.0.0": "ip:unknown",
		"[2001:db8::1": "ip:unknown", "[2001:db8::1]x": "ip:unknown", "192.0.2.256": "ip:unknown", "example.com:80": "ip:unknown",
	} {
		addr, _ := clientip.ParseAddr(text)
		if got := storekey.AddressKey(addr, 0); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestTheIPv6PrefixIsAParameter(t *testing.T) {
	addr := netip.MustParseAddr("2001:db8:1:2ff::1%eth0")
	for bits, want := range map[int]string{48: "ip:2001:db8:1::/48", 64: "ip:2001:db8:1:2ff::/64", 128: "ip:2001:db8:1:2ff::1"} {
		if got := storekey.AddressKey(addr, bits); got != want {
			t.Errorf("/%d: got %q, want %q", bits, got, want)
		}
	}
}

func TestNetworksAreSpelledAsNetipSpellsThem(t *testing.T) {
	groups := []string{"0", "1", "f0", "100", "abcd"}
	for n := range 5 * 5 * 5 * 5 {
		addr := netip.MustParseAddr(strings.Join([]string{groups[n%5], groups[n/5%5], groups[n/25%5], groups[n/125], ":7"}, ":"))
		for bits := 1; bits < 128; bits++ {
			if got, want := storekey.AddressKey(addr, bits), "ip:"+netip.PrefixFrom(addr, bits).Masked().String(); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}

func ranges(t testing.TB, texts ...string) (all clientip.Ranges) {
	t.Helper()
	for _, text := range texts {
		network, err := clientip.ParseRange(text)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, network)
	}
	return all
}

func TestRangesHoldEverySpellingOfAnAddress(t *testing.T) {
	set := ranges(t, " 10.1.2.3/8", "::ffff:192.0.2.0/120", "fe80::/10", "::ffff:198.51.100.7")
	for text, want := range map[string]bool{
		"10.9.9.9": true, "::ffff:10.0.0.1": true, "192.0.2.200": true, "fe80::1%eth0": true, "198.51.100.7": true,
		"11.0.0.1": false, "198.51.100.8": false, "64:ff9b::a00:1": false, "2002:a00:1::": false,
	} {
		if got := set.Contains(netip.MustParseAddr(text)); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
	if _, err := clientip.ParseRange("10.0.0.0/33"); err == nil || !strings.Contains(err.Error(), `"10.0.0.0/33"`) {
		t.Errorf("got %v", err)
	}
}

// FuzzKeysAreUnambiguous checks that two lists of values share a key only if they are equal.
func FuzzKeysAreUnambiguous(f *testing.F) {
	f.Add("a|k:b", "c", "a", "b|k:c")
	f.Add(`a\`, "b", `a\|k:b`, "")
	f.Add("", "a", "a", "")
	f.Add("a", "b", "a", "b")
	f.Fuzz(func(t *testing.T, a, b, c, d string) {
		first, second := storekey.AppendKey([]byte(storekey.Key("k", a)), "k", b), storekey.AppendKey([]byte(storekey.Key("k", c)), "k", d)
		if slices.Equal(first, second) != (a == c && b == d) || string(first) == storekey.Key("k", c) {
			t.Errorf("%q and %q", first, second)
		}
		var read []string
		for kind, value := range storekey.KeyParts(string(first)) {
			read = append(read, kind, value)
		}
		if !slices.Equal(read, []string{"k", a, "k", b}) {
			t.Errorf("%q reads back as %q", first, read)
		}
	})
}

// FuzzParseAddr holds ParseAddr to the standard library, wherever that has an opinion.
func FuzzParseAddr(f *testing.F) {
	for _, text := range []string{"1.2.3.4", "255.255.255.255:1", "01.2.3.4", "1.2.3.4.5", "1.2.3", "1.2.3.4294967297", "0.0.0.0:1", "[::1%a]:1", "1.2.3.4:"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := clientip.ParseAddr(text)
		want, err := netip.ParseAddr(text)
		if withPort, portErr := netip.ParseAddrPort(text); portErr == nil {
			want, err = withPort.Addr(), nil
		}
		switch want = want.Unmap().WithZone(""); {
		case err != nil && !strings.ContainsAny(text, "[:") && ok:
			t.Errorf("accepted %s", got)
		case err == nil && !strings.Contains(text, "%") && (ok == want.IsUnspecified() || ok && got != want):
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
