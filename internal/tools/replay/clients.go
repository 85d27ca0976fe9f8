package replay

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store/storekey"
	"github.com/weir/weir/internal/tools/replay/accesslog"
)

// clientResolver finds each request's client, and notices when a proxy is taken for one.
type clientResolver struct {
	settings *config.Settings
	// lists reads a client field that is a list. proxies reads the policy's own header,
	// which is at headerIndex among an entry's.
	lists, proxies *forwarded.Proxies
	headerIndex    int
	header         http.Header
	lines          []string
	hostNames      map[string]string // by the group of the address that stands for each

	// untrusted counts the requests that a private address forwarded, and unreported those
	// for which a trusted proxy named no client.
	untrusted, unreported int64
	suspects              []netip.Addr // the first few of those private addresses
}

const maxSuspects = 4

func newClientResolver(settings *config.Settings, headerIndex int) *clientResolver {
	return &clientResolver{
		settings: settings, headerIndex: headerIndex, header: http.Header{}, hostNames: map[string]string{},
		lists:   forwarded.NewProxies(forwarded.ProxyOptions{Trusted: settings.TrustedProxies}),
		proxies: forwarded.NewProxies(forwarded.ProxyOptions{Trusted: settings.TrustedProxies, Header: settings.ClientHeader}),
	}
}

// resolve looks past the policy's trusted proxies, as far as the line allows.
func (r *clientResolver) resolve(e *accesslog.Entry) netip.Addr {
	if !e.Addr.IsValid() {
		return r.syntheticAddr(e.Client)
	}
	if !r.proxies.Trusts(e.Addr) {
		r.noteUntrusted(e)
		return e.Addr
	}
	if strings.Contains(e.Client, ",") {
		if client, ok := r.reported(r.lists, accesslog.ForwardedFor, e.Client); ok {
			return client
		}
	}
	if client, ok := r.reported(r.proxies, r.settings.ClientHeader, e.Headers[r.headerIndex]); ok {
		return client
	}
	r.unreported++
	return e.Addr
}

func (r *clientResolver) reported(proxies *forwarded.Proxies, name, value string) (netip.Addr, bool) {
	r.lines = slices.AppendSeq(r.lines[:0], strings.SplitSeq(value, "\n"))
	r.header[name] = r.lines
	return proxies.Reported(r.header)
}

func (r *clientResolver) noteUntrusted(e *accesslog.Entry) {
	list := e.ForwardedFor
	if list == "" && strings.IndexByte(e.Client, ',') >= 0 {
		list = e.Client
	}
	if list == "" || !e.Addr.IsPrivate() && !e.Addr.IsLoopback() {
		return
	}
	// Envoy adds the peer to the list that it logs, so the peer alone shows no proxy.
	first, _, _ := strings.Cut(list, ",")
	if addr, ok := clientip.ParseAddr(strings.TrimSpace(first)); ok && addr != e.Addr {
		if r.untrusted++; len(r.suspects) < maxSuspects && !slices.Contains(r.suspects, e.Addr) {
			r.suspects = append(r.suspects, e.Addr)
		}
	}
}

// warnings tells of proxies that were counted as callers. Health checks also come from a
// trusted proxy, so a few requests of its own are no sign of a mistake.
func (r *clientResolver) warnings(requests int64) (all []string) {
	ofAll := func(n int64) string { return humanize.Comma(n) + " of " + humanize.Comma(requests) + " requests" }
	if r.untrusted*10 > requests {
		var names []string
		for _, addr := range slices.SortedFunc(slices.Values(r.suspects), netip.Addr.Compare) {
			names = append(names, addr.String())
		}
		list := strings.Join(names, ",")
		setting := "--trusted-proxies " + list
		if r.settings.File != "" {
			setting = "trusted_proxies: [" + list + "] in the policy, which takes the place of --trusted-proxies"
		}
		all = append(all, fmt.Sprintf("%s came from a private address with X-Forwarded-For, and were counted under that address. If it is your proxy, set %s.",
			ofAll(r.untrusted), setting))
	}
	if r.unreported*2 > requests {
		all = append(all, fmt.Sprintf("%s were counted under a trusted proxy's address, because their lines name no other client in %s. "+
			"If the lines do hold that header, say where with --format.", ofAll(r.unreported), r.settings.ClientHeader))
	}
	return all
}

// syntheticAddr gives a host name an address of its own, in space that is reserved and unused.
func (r *clientResolver) syntheticAddr(name string) netip.Addr {
	sum := sha256.Sum256([]byte(strings.ToLower(name)))
	sum[0] = 0x04
	addr := netip.AddrFrom16([16]byte(sum[:]))
	if group := string(storekey.AppendGroup(nil, addr, r.settings.IPv6Prefix)); r.hostNames[group] == "" {
		r.hostNames[group] = strings.ToLower(strings.Clone(name))
	}
	return addr
}
