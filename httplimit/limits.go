package httplimit

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/adapter"
)

// Limits is the deciding half of [Middleware], for a protocol that answers in its own way,
// as package grpclimit does. [OnRefusal] and [OnError] have no effect on it.
type Limits struct{ *settings }

// NewLimits takes the arguments of [Middleware]. If a setting is wrong, it logs why, and every Admit fails.
func NewLimits(limiter *weir.Limiter, key Key, options ...Option) *Limits {
	s := configure(append([]Option{And(limiter, key)}, options...))
	if s.err != nil {
		s.log().Error("the rate limit is set up wrongly, so every request will fail", "error", s.err)
	}
	return &Limits{s}
}

// Admission is the decision on one request.
type Admission struct {
	weir.Decision
	// Results has one result for each limit, or none if the request is exempt or the limits are shadows.
	Results []weir.Result

	checks      []weir.Check
	reservation *weir.Reservation
}

// Release gives back the request's places under [weir.InFlight] limits. Call it when the request ends.
func (a *Admission) Release() {
	if a.reservation != nil {
		a.reservation.Release()
	}
}

// Admit decides on r. It logs an error that is not the client's own doing; [Failure] gives the answer for it.
func (l *Limits) Admit(r *http.Request) (*Admission, error) {
	a := new(Admission)
	if err := l.admit(r, a); err != nil {
		l.logError(r, err)
		return nil, err
	}
	return a, nil
}

// AddHeaders adds the rate-limit headers for a to header.
func (l *Limits) AddHeaders(header http.Header, r *http.Request, a *Admission) {
	l.headers.Add(header, r, a.Results)
}

// Failure returns the middleware's answer to a request that could not be decided.
func Failure(err error) adapter.Problem {
	switch {
	case errors.Is(err, errSetUp):
		return adapter.Problem{Status: http.StatusInternalServerError, Detail: "The rate limit is set up wrongly. The server's log says how."}
	case errors.Is(err, ErrAmbiguousKey):
		return adapter.Problem{Status: http.StatusBadRequest, Detail: "The request has two different values for a header that it is counted by."}
	}
	return adapter.Failure(err)
}

var errSetUp = errors.New("httplimit: the rate limit is set up wrongly")

// admit fills in a, whose slices it reuses.
func (s *settings) admit(r *http.Request, a *Admission) error {
	if s.err != nil {
		return errSetUp
	}
	a.Decision, a.Results, a.reservation = weir.Decision{Verdict: weir.Verdict{Allowed: true}}, a.Results[:0], nil
	client := s.clientIP(r)
	if s.exempts(r, client) {
		return nil
	}
	err := s.prepare(r, client, a)
	if err == nil && s.holdsPlaces {
		a.reservation, err = weir.Reserve(r.Context(), a.checks...)
		a.Decision = a.reservation.Decision
	} else if err == nil {
		a.Decision, err = weir.AllowAll(r.Context(), a.checks...)
	}
	if !s.shadow {
		return err
	}
	if err != nil {
		s.logError(r, err)
	} else if !a.Allowed {
		s.reportShadow(r, s.refusal(a))
	}
	a.Allowed, a.Results = true, a.Results[:0]
	return nil
}

func (s *settings) exempts(r *http.Request, client netip.Addr) bool {
	for _, exempt := range s.exempt {
		if exempt(r) {
			return true
		}
	}
	return s.exemptNetworks.Contains(client)
}

// prepare makes one check for each of s.limits, in their order.
func (s *settings) prepare(r *http.Request, client netip.Addr, a *Admission) error {
	cost, n := 1, len(s.limits)
	if s.cost != nil {
		cost = s.cost(r)
	}
	a.checks, a.Results = slices.Grow(a.checks[:0], n)[:n], slices.Grow(a.Results[:0], n)[:n]
	for i := range s.limits {
		limit := &s.limits[i]
		key, err := limit.key.of(r, client, s.ipv6Prefix)
		if err != nil {
			return err
		}
		a.checks[i] = limit.limiter.Check(key).Report(&a.Results[i])
		if cost != 1 && limit.limiter.Policy().Window() != 0 {
			a.checks[i] = a.checks[i].Cost(cost)
		}
	}
	if s.policy != nil {
		a.checks[0] = a.checks[0].WithPolicy(s.policy(r))
	}
	return nil
}

// Refusal is a decision against a request.
type Refusal struct {
	weir.Decision
	// Limiter is the one with the longest wait, of those that refused.
	Limiter *weir.Limiter
}

func (s *settings) refusal(a *Admission) Refusal {
	return Refusal{a.Decision, s.limits[a.DecidedBy].limiter}
}

// logError leaves out what is the client's own doing, or has been logged already.
func (s *settings) logError(r *http.Request, err error) {
	if r.Context().Err() != nil || errors.Is(err, ErrAmbiguousKey) || errors.Is(err, errSetUp) {
		return
	}
	if requests := s.errorLog.note(); requests > 0 {
		s.log().ErrorContext(r.Context(), "the rate limit could not be checked", "error", err, "requests", requests)
	}
}

func (s *settings) reportShadow(r *http.Request, refusal Refusal) {
	if s.onShadow != nil {
		s.onShadow(r, refusal)
	} else if requests := s.shadowLog.note(); requests > 0 {
		s.log().InfoContext(r.Context(), "a shadow limit would have refused", "limit", refusal.Limiter.Name(), "requests", requests)
	}
}

// logThrottle thins a log to one line a second.
type logThrottle struct{ second, unlogged atomic.Int64 }

// note counts an event. It returns how many events a line should now report, or 0.
func (p *logThrottle) note() int64 {
	p.unlogged.Add(1)
	if now := time.Now().Unix(); p.second.Swap(now) == now {
		return 0
	}
	return p.unlogged.Swap(0)
}
