package httplimit

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/store"
)

type handler struct {
	*settings
	next http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var quota httpreply.Quota
	client := h.clientOf(r)
	if h.exempts(r, client.addr) || h.admit(w, r, &client, &quota) {
		quota.Serve(h.next, w, r)
	}
}

func (s *settings) exempts(r *http.Request, client netip.Addr) bool {
	for _, exempt := range s.exempt {
		if exempt(r) {
			return true
		}
	}
	return s.exemptRanges.Contains(client)
}

var batches = sync.Pool{New: func() any { return new([]store.Op) }}

// admit either answers r, or reports that it may go on and fills in its quota.
func (s *settings) admit(w http.ResponseWriter, r *http.Request, client *client, quota *httpreply.Quota) bool {
	batch := batches.Get().(*[]store.Op)
	defer batches.Put(batch)
	outcome, err := s.decide(r, client, batch)
	switch ops := *batch; {
	case s.shadow && err != nil:
		s.logError(r, err)
	case s.shadow && !outcome.Admitted:
		s.reportShadow(r, s.refusal(ops, outcome))
	case s.shadow:
	case err != nil:
		s.fail(w, r, err)
		return false
	case outcome.Admitted:
		*quota = httpreply.NewQuota(ops, outcome.Now, s.families)
	default:
		s.refuse(w, r, ops, outcome)
		return false
	}
	return true
}

// decide applies one step for each of s.limits, in their order.
func (s *settings) decide(r *http.Request, client *client, ops *[]store.Op) (store.Outcome, error) {
	cost := 1
	if s.cost != nil {
		cost = s.cost(r)
	}
	*ops = slices.Grow((*ops)[:0], len(s.limits))[:len(s.limits)]
	for i := range s.limits {
		limit := &s.limits[i]
		key, err := limit.key.of(r, client, s.ipv6Prefix)
		if err != nil {
			return store.Outcome{}, err
		}
		op := &(*ops)[i] // not cleared, which is slow: these are all that a Take reads
		op.Limit, op.Key, op.Cost, op.Final = limit.bound, key, int64(cost), true
	}
	return store.Apply(r.Context(), *ops)
}

// Refusal is a decision against a request.
type Refusal struct {
	weir.Decision
	// Limiter is the one with the longest wait, of those that refused.
	Limiter *weir.Limiter
}

func (s *settings) refusal(ops []store.Op, outcome store.Outcome) (refusal Refusal) {
	decider := store.Decider(ops)
	for i := range ops {
		if &ops[i] == decider {
			refusal.DecidedBy, refusal.Limiter = int32(i), s.limits[i].limiter
		}
	}
	refusal.Degraded, refusal.Remaining = outcome.Degraded, int(decider.Remaining)
	refusal.RetryAfter, refusal.ResetAfter = decider.Wait, decider.ResetAfter
	return refusal
}

func (s *settings) refuse(w http.ResponseWriter, r *http.Request, ops []store.Op, outcome store.Outcome) {
	quota, problem := httpreply.NewQuota(ops, outcome.Now, s.families), httpreply.Refusal(ops)
	problem.Quota, problem.SiteHasCORS = &quota, true
	if s.onRefusal == nil {
		problem.Write(w, r)
		return
	}
	problem.Delegate(w, r, func(w http.ResponseWriter) { s.onRefusal(w, r, s.refusal(ops, outcome)) })
}

func (s *settings) fail(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case s.onError != nil:
		s.onError(w, r, err)
	case errors.Is(err, ErrAmbiguousKey):
		httpreply.Error(w, r, http.StatusBadRequest, "The request has two different values for a header that it is counted by.")
	default:
		s.logError(r, err)
		problem := httpreply.Failure(err)
		problem.SiteHasCORS = true
		problem.Write(w, r)
	}
}

// logError leaves out what is the client's own doing.
func (s *settings) logError(r *http.Request, err error) {
	if r.Context().Err() != nil || errors.Is(err, ErrAmbiguousKey) {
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

// pace thins a log to one line a second.
type pace struct{ second, unlogged atomic.Int64 }

// note counts an event. It returns how many events a line should now report, or 0.
func (p *pace) note() int64 {
	p.unlogged.Add(1)
	if now := time.Now().Unix(); p.second.Swap(now) == now {
		return 0
	}
	return p.unlogged.Swap(0)
}
