package proxy

import (
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/weir/weir/internal/httpreply"
)

// replica is one server, and the connections to it.
type replica struct {
	endpoint
	upstream  *Upstream
	transport *http.Transport
	upgrades  *http.Transport
	fastPath  *pool
	// noFastPath is set if every request must go through the Transport.
	noFastPath atomic.Bool
	closed     atomic.Bool

	inFlight atomic.Int64
	lastTurn atomic.Int64
	health
}

func (u *Upstream) newReplica(e endpoint) *replica {
	r := &replica{endpoint: e, upstream: u, fastPath: &pool{endpoint: e, tls: u.tls, timeout: u.options.Timeout}}
	r.transport, r.upgrades = u.newTransports(e)
	r.noFastPath.Store(!canProbe || u.options.Scheme == "h2c")
	return r
}

func (r *replica) close() {
	r.closed.Store(true)
	r.transport.CloseIdleConnections()
	r.fastPath.close()
}

// closeIdleIfClosed follows each use of the Transport, which pools connections again once it is used.
func (r *replica) closeIdleIfClosed() {
	if r.closed.Load() {
		r.transport.CloseIdleConnections()
	}
}

// forward makes one attempt at a call, and notes what that says of the replica.
func (r *replica) forward(c *call) (failure *Failure) {
	r.inFlight.Add(1)
	defer r.inFlight.Add(-1)
	a := attempt{call: c, replica: r, lastResort: r.state.Load() != stateUp}
	fast := !r.noFastPath.Load() && c.r.ContentLength == int64(len(c.body)) && c.r.Header["Upgrade"] == nil &&
		(r.upstream.tls == nil || !httpreply.IsGRPC(c.r))
	if fast {
		if failure = a.forwardFastPath(); failure != nil && errors.Is(failure.Err, errOnlyHTTP2) {
			r.noFastPath.Store(true)
			fast = false
		}
	}
	if !fast {
		failure = a.forwardTransport()
	}
	if failure != nil && (failure.Status == http.StatusBadGateway || failure.Status == http.StatusGatewayTimeout) {
		r.upstream.observer.Failed(r.upstream.name, failure.Err)
		// Otherwise the request may be at fault: net/http refused to send it, or it is an upgrade that the server lacks.
		if isConnectError(failure.Err) || failure.Reached && c.r.Header["Upgrade"] == nil {
			r.noteFailure(failure.Err)
		}
	}
	return failure
}

// attempt is a call at one replica.
type attempt struct {
	*call
	replica *replica
	// lastResort is set if the replica was out of the rotation when the attempt began.
	lastResort bool
}

// answered is called with the final answer, before it is relayed.
func (a *attempt) answered(answer *http.Response) {
	a.replica.noteStatus(answer.StatusCode, a.lastResort)
	if a.target.Rewriter != nil {
		a.target.Rewriter.Rewrite(answer.Header)
	}
}
