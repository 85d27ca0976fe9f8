package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/policy/config"
)

// Options describe an upstream. Equal Options can share one Upstream.
type Options struct {
	config.Upstream
	// Timeout bounds the wait for an answer's header, and any stall in sending the request.
	Timeout time.Duration
	Health  config.Health
	// OneOfMany says that a request has other upstreams to try, so a connection is not awaited for long.
	OneOfMany bool
}

// Observer is told what goes wrong with upstreams, each named as in the policy.
type Observer interface {
	// Failed is a request that got no answer from the upstream, and Retried one that then went elsewhere.
	Failed(upstream string, err error)
	Retried(upstream string)
	// Changed says that the replica at addr has left the rotation for a reason, or with nil that it is back.
	Changed(upstream, addr string, reason error)
}

// Upstream is one address from the policy, and the connections to it. It is safe for concurrent use.
type Upstream struct {
	options  Options
	observer Observer
	name     string

	scheme, authority string      // of the URLs that net/http is given
	tls               *tls.Config // nil for plain text

	replicas atomic.Pointer[[]*replica]
	resolver *resolver // nil unless the upstream has a host name

	// ctx ends at Close.
	ctx     context.Context
	cancel  context.CancelFunc
	started atomic.Bool
}

// New returns an Upstream. It contacts nobody until it is started or used.
func New(options Options, observer Observer) *Upstream {
	u := &Upstream{options: options, observer: observer, name: options.String(), scheme: "http", authority: options.Host}
	u.ctx, u.cancel = context.WithCancel(context.Background())
	at, defaultPort := url.URL{Host: options.Host}, "80"
	if options.Scheme == "https" {
		u.scheme, defaultPort = "https", "443"
		u.tls = &tls.Config{ServerName: at.Hostname(), ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	}
	var replicas []*replica
	port := cmp.Or(at.Port(), defaultPort)
	if options.Scheme == "unix" {
		u.authority = "localhost"
		replicas = append(replicas, u.newReplica(endpoint{network: "unix", addr: options.Host, oneOfMany: options.OneOfMany}))
	} else if _, err := netip.ParseAddr(at.Hostname()); err == nil {
		replicas = append(replicas, u.newReplica(endpoint{network: "tcp", addr: net.JoinHostPort(at.Hostname(), port), oneOfMany: options.OneOfMany}))
	} else {
		u.resolver = &resolver{host: at.Hostname(), port: port, lookUp: net.DefaultResolver.LookupNetIP}
	}
	u.replicas.Store(&replicas)
	return u
}

// Start begins to check the replicas and to follow the host name, unless that has begun.
func (u *Upstream) Start() {
	if u.started.Swap(true) {
		return
	}
	go u.every(u.checkInterval(), u.checkReplicas)
	if u.resolver != nil {
		go u.every(resolveInterval, func() { u.awaitAddresses(u.ctx) })
	}
}

func (u *Upstream) every(interval time.Duration, work func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for u.ctx.Err() == nil {
		work()
		select {
		case <-ticker.C:
		case <-u.ctx.Done():
		}
	}
}

// Close ends the checks and closes the idle connections. Requests may still finish, or
// even begin, and their connections close after them.
func (u *Upstream) Close() {
	u.cancel()
	for _, r := range *u.replicas.Load() {
		r.close()
	}
}

// Stats returns the upstream's name, and how many of its replicas are in rotation and how many requests they have.
func (u *Upstream) Stats() (name string, up, inFlight int64) {
	for _, r := range *u.replicas.Load() {
		if inFlight += r.inFlight.Load(); r.state.Load() == stateUp {
			up++
		}
	}
	return u.name, up, inFlight
}
