package forwarded_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/clientip/forwarded"
)

var quiet = slog.New(slog.DiscardHandler)

func TestClient(t *testing.T) {
	const proxy = "10.0.0.1:555"
	for _, c := range []struct {
		name, header, peer string
		lines              []string
		want               string
	}{
		{"untrusted peer", "X-Forwarded-For", "198.51.100.1:555", []string{"192.0.2.1"}, "198.51.100.1"},
		{"no header", "X-Forwarded-For", proxy, nil, "10.0.0.1"},
		{"rightmost untrusted", "X-Forwarded-For", proxy, []string{"203.0.113.9, 192.0.2.1 ,10.0.0.2"}, "192.0.2.1"},
		{"across lines", "X-Forwarded-For", proxy, []string{"203.0.113.9", "192.0.2.1, 10.0.0.3", "10.0.0.2"}, "192.0.2.1"},
		{"mapped peer and hop", "X-Forwarded-For", "[::ffff:10.0.0.1]:555", []string{"192.0.2.1:80, ::ffff:10.0.0.2"}, "192.0.2.1"},
		{"unreadable entry", "X-Forwarded-For", proxy, []string{"192.0.2.1, nonsense, 10.0.0.2"}, "10.0.0.1"},
		{"empty entry", "X-Forwarded-For", proxy, []string{"192.0.2.1,"}, "10.0.0.1"},
		{"all trusted", "X-Forwarded-For", proxy, []string{"10.0.0.3, 10.0.0.2"}, "10.0.0.1"},
		{"forwarded", "Forwarded", proxy, []string{`for=192.0.2.9, proto=https;For="[2001:db8::1]:4711", for=10.0.0.2`}, "2001:db8::1"},
		{"unclosed quote", "Forwarded", proxy, []string{`for="203.0.113.9, for=192.0.2.1`}, "192.0.2.1"},
		{"for inside a quoted host", "Forwarded", proxy, []string{`host="a;for=203.0.113.9";for=192.0.2.1`}, "10.0.0.1"},
		{"obfuscated", "Forwarded", proxy, []string{"for=192.0.2.1, for=_hidden"}, "10.0.0.1"},
		{"single address", "CF-Connecting-IP", proxy, []string{"203.0.113.9", " 192.0.2.1"}, "192.0.2.1"},
		{"list for a single address", "X-Real-IP", proxy, []string{"203.0.113.9, 192.0.2.1"}, "10.0.0.1"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": {"203.0.113.66"}}}
		r.Header[http.CanonicalHeaderKey(c.header)] = c.lines
		proxies := forwarded.NewProxies(forwarded.ProxyOptions{Trusted: clientip.Ranges{netip.MustParsePrefix("10.0.0.0/8")}, Header: c.header, Logger: quiet})
		if got := proxies.Client(r).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestAProxyOnAUnixSocketCanBeTrusted(t *testing.T) {
	r := &http.Request{RemoteAddr: "@", Header: http.Header{"X-Forwarded-For": {"192.0.2.1"}}}
	proxies := forwarded.NewProxies(forwarded.ProxyOptions{Trusted: clientip.Ranges{netip.MustParsePrefix("127.0.0.1/32")}})
	if got := proxies.Client(r); got.IsValid() {
		t.Errorf("without a socket: got %s", got)
	}
	r = r.WithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, &net.UnixAddr{}))
	if got := proxies.Client(r).String(); got != "192.0.2.1" {
		t.Errorf("got %s", got)
	}
}

func TestAnUnconfiguredProxyIsLoggedOnce(t *testing.T) {
	var log strings.Builder
	proxies := forwarded.NewProxies(forwarded.ProxyOptions{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	forwarding := http.Header{"X-Forwarded-For": {"192.0.2.1"}}
	proxies.ClientOf(netip.MustParseAddr("198.51.100.1"), forwarding)
	proxies.ClientOf(netip.MustParseAddr("10.0.0.9"), http.Header{"Accept": {"*/*"}})
	for range 3 {
		proxies.ClientOf(netip.MustParseAddr("10.0.0.1"), forwarding)
	}
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "trusted_proxies") || !strings.Contains(got, "peer=10.0.0.1") {
		t.Errorf("the log is:\n%s", got)
	}
}

// FuzzClient checks that nothing a client sends outweighs what its proxy appends.
func FuzzClient(f *testing.F) {
	for _, sent := range []string{"", "203.0.113.9", `for="`, "10.0.0.2,,", "[::1%]:", `for="[2001:db8::1]";by=_x`} {
		f.Add(sent)
	}
	f.Fuzz(func(t *testing.T, sent string) {
		for name, appended := range map[string]string{"X-Forwarded-For": ", 192.0.2.1", "Forwarded": ", for=192.0.2.1"} {
			proxies := forwarded.NewProxies(forwarded.ProxyOptions{Trusted: clientip.Ranges{netip.MustParsePrefix("10.0.0.0/8")}, Header: name})
			if got, _ := proxies.Reported(http.Header{name: {sent, sent + appended}}); got.String() != "192.0.2.1" {
				t.Errorf("%s: got %s", name, got)
			}
			if got, ok := proxies.Reported(http.Header{name: {sent}}); ok != got.IsValid() || got.Zone() != "" || got.Is4In6() {
				t.Errorf("%s alone: got %s, %t", name, got, ok)
			}
		}
	})
}
