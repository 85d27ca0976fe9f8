package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// resolveInterval is how often a host name is looked up. Go's resolver does not tell a record's lifetime.
	resolveInterval = 5 * time.Second
	// resolvePause is the least time between the lookups that failing requests ask for.
	resolvePause = 250 * time.Millisecond
	// maxReplicas bounds the servers that one host name can stand for.
	maxReplicas = 1024
)

var errNoAddress = errors.New("no upstream's host name has an address")

// resolver follows the addresses of a host name.
type resolver struct {
	host, port string
	lookUp     func(ctx context.Context, network, host string) ([]netip.Addr, error)

	lookups  singleflight.Group
	lookedUp time.Time // used only within lookups
}

// awaitAddresses brings the replicas up to date with the upstream's host name, if it has one.
func (u *Upstream) awaitAddresses(ctx context.Context) {
	if u.resolver == nil {
		return
	}
	done := u.resolver.lookups.DoChan("", func() (any, error) {
		if time.Since(u.resolver.lookedUp) >= resolvePause {
			u.resolve()
			u.resolver.lookedUp = time.Now()
		}
		return nil, nil
	})
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// resolve keeps the replicas while name servers fail, but not once they say that the name is gone:
// its addresses may be another service's by now.
func (u *Upstream) resolve() {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	addrs, err := u.resolver.lookUp(ctx, "ip", u.resolver.host)
	if err != nil {
		u.observer.Failed(u.name, err)
		if dns, ok := errors.AsType[*net.DNSError](err); !ok || !dns.IsNotFound {
			return
		}
	}
	dropped := map[endpoint]*replica{}
	for _, r := range *u.replicas.Load() {
		dropped[r.endpoint] = r
	}
	var replicas []*replica
	for _, e := range u.endpointsOf(addrs) {
		r := dropped[e]
		if delete(dropped, e); r == nil {
			r = u.newReplica(e)
		}
		replicas = append(replicas, r)
	}
	u.replicas.Store(&replicas)
	for _, r := range dropped {
		r.close()
	}
	if u.ctx.Err() != nil { // Close has not seen the new ones
		u.Close()
	}
}

// endpointsOf makes a replica of each address in the family that the system prefers, which
// comes first. Those of the other family are the same servers, and serve as fallbacks.
func (u *Upstream) endpointsOf(addrs []netip.Addr) (endpoints []endpoint) {
	var preferred, others []string
	for _, addr := range addrs {
		list := &others
		if addr.Unmap().Is4() == addrs[0].Unmap().Is4() {
			list = &preferred
		}
		*list = append(*list, net.JoinHostPort(addr.Unmap().String(), u.resolver.port))
	}
	slices.Sort(preferred) // name servers shuffle their answers
	slices.Sort(others)
	preferred = slices.Compact(preferred)
	for i, addr := range preferred[:min(len(preferred), maxReplicas)] {
		e := endpoint{network: "tcp", addr: addr, oneOfMany: u.options.OneOfMany || len(preferred) > 1}
		if others != nil {
			e.fallback = others[i%len(others)]
		}
		endpoints = append(endpoints, e)
	}
	return endpoints
}
