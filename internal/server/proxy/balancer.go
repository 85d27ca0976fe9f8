package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"
)

// maxHeldBody is the largest body that is read whole before it is sent. It fits in a
// socket's buffer, so an upstream that answers without reading it cannot block the sender.
const maxHeldBody = 16 << 10

var errAllDown = errors.New("every upstream is down")

// Balancer sends each request to the least busy replica of some Upstreams, which have one Timeout.
type Balancer []*Upstream

// Forward sends r to a replica and relays the answer. If the answer breaks off, Forward
// panics with http.ErrAbortHandler, so that the client cannot take it for a whole one.
//
// A request that a replica cannot have acted on goes to the next. So does a safe one
// whose connection breaks, but only once, in case it was the request that broke it.
func (b Balancer) Forward(w http.ResponseWriter, r *http.Request, target Target) *Failure {
	if _, named := target.Header["User-Agent"]; !named {
		target.Header["User-Agent"] = nil // or net/http would add its own
	}
	c := call{w: w, r: r, target: target}
	if r.ContentLength > 0 && r.ContentLength <= maxHeldBody && r.Header["Expect"] == nil && r.Trailer == nil {
		c.body = make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, c.body); err != nil {
			return &Failure{BodyStatus(err), false, err}
		}
	}
	var failure *Failure
	var firstFailed time.Time
	tried, reached := make([]*replica, 0, 4), false
	for next := b.choose(r, tried); next != nil; next = b.choose(r, tried) {
		if failure != nil {
			last := tried[len(tried)-1].upstream
			last.observer.Retried(last.name)
		}
		if failure = next.forward(&c); failure == nil {
			return nil
		}
		if len(tried) == 0 {
			firstFailed = time.Now()
		}
		repeatable := !failure.Reached || !reached && safeMethod(r)
		reached = reached || failure.Reached
		failure.Reached, tried = reached, append(tried, next)
		if failure.Status != http.StatusBadGateway || !repeatable || c.streamed || time.Since(firstFailed) > b[0].options.Timeout {
			break
		}
	}
	if failure == nil {
		return b.noReplica(r)
	}
	return failure
}

// choose returns a replica that has not been tried, or nil. Before it gives up, it looks
// host names up afresh, since their servers may all have moved.
func (b Balancer) choose(r *http.Request, tried []*replica) *replica {
	if best := b.leastBusy(tried); best != nil {
		return best
	}
	for _, u := range b {
		patience := connectTimeout
		if len(*u.replicas.Load()) > 0 { // they are probably just down, and the answer should be quick
			patience = resolvePause
		}
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		u.awaitAddresses(ctx)
		cancel()
	}
	return b.leastBusy(tried)
}

// turns numbers the choices, so that replicas that are equally busy take turns.
var turns atomic.Int64

func (b Balancer) leastBusy(tried []*replica) (best *replica) {
	var least [3]int64
	candidates := 0
	for _, u := range b {
		for _, r := range *u.replicas.Load() {
			rank := [...]int64{int64(r.state.Load()), r.inFlight.Load(), r.lastTurn.Load()}
			if rank[0] == stateDown || slices.Contains(tried, r) {
				continue
			}
			if candidates++; best == nil || slices.Compare(rank[:], least[:]) < 0 {
				best, least = r, rank
			}
		}
	}
	if candidates > 1 {
		best.lastTurn.Store(turns.Add(1))
	}
	return best
}

// noReplica is the failure of a request that could not be sent anywhere.
func (b Balancer) noReplica(r *http.Request) *Failure {
	for _, u := range b {
		if len(*u.replicas.Load()) > 0 {
			return &Failure{http.StatusServiceUnavailable, false, errAllDown}
		}
	}
	return upstreamFailure(r.Context(), errNoAddress, false)
}

// NextCheck is the longest that it can take until a replica that is down is checked again.
func (b Balancer) NextCheck() time.Duration { return b[0].checkInterval() }
