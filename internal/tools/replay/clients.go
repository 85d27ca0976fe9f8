package replay

import (
	"crypto/sha256"
	"net/http"
	"net/netip"
	"slices"
	"strings"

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

	proxySigns
}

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
