package replay

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/tools/replay/accesslog"
)

// proxySigns counts the requests whose caller may really be a proxy.
type proxySigns struct {
	// An untrusted address, private or public, passed these on for another.
	forwardedByPrivate, forwardedByPublic int64
	forwarders                            fewAddrs // the private ones
	// These came from one of privatePeers, and name no other client.
	fromPrivatePeers int64
	privatePeers     fewAddrs
	// For these, a trusted proxy named no client.
	unreported int64
}

// fewAddrs holds the first few addresses that it is given.
type fewAddrs []netip.Addr

// add reports whether addr is one of them.
func (f *fewAddrs) add(addr netip.Addr) bool {
	const most = 4
	known := slices.Contains(*f, addr)
	if !known && len(*f) < most {
		*f, known = append(*f, addr), true
	}
	return known
}

func (f fewAddrs) String() string {
	var names []string
	for _, addr := range slices.SortedFunc(slices.Values(f), netip.Addr.Compare) {
		names = append(names, addr.String())
	}
	return strings.Join(names, ",")
}

// sharedSpace is RFC 6598's, which clouds and overlay networks use for their own hosts.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

func isPrivate(addr netip.Addr) bool {
	return addr.IsPrivate() || addr.IsLoopback() || addr.IsLinkLocalUnicast() || sharedSpace.Contains(addr)
}

func (s *proxySigns) noteUntrusted(e *accesslog.Entry) {
	list := e.ForwardedFor
	if list == "" && strings.IndexByte(e.Client, ',') >= 0 {
		list = e.Client
	}
	if list == "" {
		if isPrivate(e.Addr) && s.privatePeers.add(e.Addr) {
			s.fromPrivatePeers++
		}
		return
	}
	first, _, _ := strings.Cut(list, ",")
	switch origin, ok := clientip.ParseAddr(strings.TrimSpace(first)); {
	case !ok || origin == e.Addr: // Envoy adds the peer to the list that it logs, so the peer alone shows no proxy
	case isPrivate(e.Addr):
		s.forwardedByPrivate++
		s.forwarders.add(e.Addr)
	case !isPrivate(origin): // an office's own proxy names private addresses
		s.forwardedByPublic++
	}
}

// warnings tells of proxies that were counted as callers, and of logs that were mostly not read. Health
// checks also come from a proxy, and any client can send X-Forwarded-For, so a few such requests are no sign of a mistake.
func (in *loader) warnings() (all []string) {
	signs := &in.clients.proxySigns
	warn := func(n int64, overPercent int64, format string, args ...any) {
		if n*100 > in.requests*overPercent {
			all = append(all, fmt.Sprintf("%s of %s requests ", humanize.Comma(n), humanize.Comma(in.requests))+fmt.Sprintf(format, args...))
		}
	}
	setting := func(proxies string) string {
		if in.settings.File != "" {
			return "trusted_proxies: [" + proxies + "] in the policy, which takes the place of --trusted-proxies"
		}
		return "--trusted-proxies " + proxies
	}
	const whereElse = "If the lines do hold that header, say where with --format."
	warn(signs.forwardedByPrivate, 10, "came from a private address with X-Forwarded-For, and were counted under that address. If it is your proxy, set %s.",
		setting(signs.forwarders.String()))
	warn(signs.forwardedByPublic, 50, "came from a public address with X-Forwarded-For, and were counted under that address. If it is your CDN's or load balancer's, set %s.",
		setting("RANGES"))
	warn(signs.fromPrivatePeers, 90, "came from a private address with no X-Forwarded-For, and were counted under that address. If it is your proxy, set %s. %s",
		setting(signs.privatePeers.String()), whereElse)
	warn(signs.unreported, 50, "were counted under a trusted proxy's address, because their lines name no other client in %s. %s",
		in.settings.ClientHeader, whereElse)
	if in.skipped > in.requests {
		all = append(all, fmt.Sprintf("%s of %s lines could not be read, and are left out. If they are requests, describe them with --format.",
			humanize.Comma(in.skipped), humanize.Comma(in.skipped+in.requests)))
	}
	return all
}
