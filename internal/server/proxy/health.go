package proxy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// The states of a replica, from the most preferred.
const (
	stateUp = iota
	// stateEjected follows failed requests. The replica gets more only when no other is up.
	stateEjected
	// stateDown follows a failed check. The replica gets no requests.
	stateDown
)

const (
	// failuresToEject is how many requests in a row must fail once they are connected. One
	// would let a single bad request, or the close of an idle connection, eject a good replica.
	failuresToEject = 3
	// An ejection lasts twice as long as the one before, until a request succeeds.
	shortestEjection, longestEjection = time.Second, 30 * time.Second
	// maxCheckBody is how much of a health check's answer is read, so as to keep its connection.
	maxCheckBody = 64 << 10
)

// health is what is known of a replica's server.
type health struct {
	state    atomic.Int32
	failures atomic.Int32 // requests in a row
	checking atomic.Bool
	// checkTimedOut is used only while checking.
	checkTimedOut bool

	mu           sync.Mutex // held for a change of state
	ejection     time.Duration
	ejectedUntil time.Time
}

// noteStatus takes a server that answers 502, 503 or 504 for a failing one. Such answers
// are quick, so it would otherwise be the least busy and draw the most requests.
func (r *replica) noteStatus(status int, lastResort bool) {
	if status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout {
		r.noteFailure(fmt.Errorf("it answers with status %d", status))
		return
	}
	if r.failures.Load() == 0 && !lastResort {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// A server that is stopping still finishes its requests, which says nothing of new ones.
	if state := r.state.Load(); state == stateUp || state == stateEjected && lastResort {
		r.failures.Store(0)
		r.ejection = 0
		r.setState(stateUp, nil)
	}
}

func (r *replica) noteFailure(reason error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if (r.failures.Add(1) >= failuresToEject || isConnectError(reason)) && r.state.Load() == stateUp {
		r.ejection = min(max(2*r.ejection, shortestEjection), longestEjection)
		r.ejectedUntil = time.Now().Add(r.ejection)
		r.setState(stateEjected, reason)
	}
}

func (r *replica) setState(state int32, reason error) {
	if before := r.state.Swap(state); (before == stateUp) != (state == stateUp) {
		r.upstream.observer.Changed(r.upstream.name, r.addr, reason)
	}
}

func (u *Upstream) checkInterval() time.Duration {
	return cmp.Or(u.options.Health.Interval, shortestEjection)
}

// checkReplicas starts the checks that are due, so that a slow one delays no other.
func (u *Upstream) checkReplicas() {
	for _, r := range *u.replicas.Load() {
		if (u.options.Health.Path != "" || r.state.Load() != stateUp) && r.checking.CompareAndSwap(false, true) {
			go func() {
				defer r.checking.Store(false)
				r.check()
			}()
		}
	}
}

// check asks for the health path, or without one only connects.
func (r *replica) check() {
	var err error
	failed := int32(stateDown)
	if r.upstream.options.Health.Path != "" {
		err = r.askHealth()
		again := r.checkTimedOut
		if r.checkTimedOut = isTimeout(err); r.checkTimedOut && !again { // a busy server is slow now and then
			return
		}
	} else if err = r.tryConnecting(); !isTimeout(err) {
		// A refusal costs a request no time, and trying finds a restarted server at once.
		failed = stateEjected
	}
	if r.upstream.ctx.Err() != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err != nil && r.upstream.options.Health.Path == "" && r.state.Load() == stateUp: // a request has succeeded meanwhile
	case err != nil:
		r.setState(failed, err)
	case time.Now().Before(r.ejectedUntil) && r.state.Load() != stateUp:
		r.state.Store(stateEjected)
	default:
		r.setState(stateUp, nil)
	}
}

func (r *replica) tryConnecting() error {
	conn, err := r.dial(r.upstream.ctx)
	if err == nil {
		conn.Close()
	}
	return err
}

func (r *replica) askHealth() error {
	u := r.upstream
	ctx, cancel := context.WithTimeout(u.ctx, u.options.Health.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.scheme+"://"+u.authority+u.options.Health.Path, nil)
	if err != nil {
		return err
	}
	request.Host = cmp.Or(u.options.Health.Host, request.Host)
	request.Header.Set("User-Agent", "weir-health-check")
	defer r.closeIdleIfClosed()
	answer, err := r.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("its health check failed: %w", err)
	}
	defer answer.Body.Close()
	_, _ = io.CopyN(io.Discard, answer.Body, maxCheckBody) // only the status counts
	if answer.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("its health check got status %d", answer.StatusCode)
	}
	return nil
}
