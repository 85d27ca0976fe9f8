package httplimit

import (
	"errors"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/web"
)

type handler struct {
	*settings
	next http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var quota web.Quota
	client := h.proxies.Client(r)
	if h.exempts(r, client) || h.admit(w, r, client, &quota) {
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
func (s *settings) admit(w http.ResponseWriter, r *http.Request, client netip.Addr, quota *web.Quota) bool {
	batch := batches.Get().(*[]store.Op)
	defer batches.Put(batch)
	outcome, err := s.decide(r, client, batch)
	switch ops := *batch; {
	case s.shadow && err != nil:
		s.logError(r, err)
	case s.shadow && !outcome.Admitted:
		s.reportShadow(r, s.decision(ops, outcome))
	case s.shadow:
	case err != nil:
		s.fail(w, r, err)
		return false
	case outcome.Admitted:
		*quota = web.NewQuota(ops, outcome.Now, s.families)
	default:
		s.refuse(w, r, ops, outcome)
		return false
	}
	return true
}

// decide applies one step for each of s.limits, in their order.
func (s *settings) decide(r *http.Request, client netip.Addr, ops *[]store.Op) (store.Outcome, error) {
	cost := 1
	if s.cost != nil {
		cost = s.cost(r)
	}
	*ops = (*ops)[:0]
	for i := range s.limits {
		limit := &s.limits[i]
		key, err := limit.key.of(r, client, s.ipv6Prefix)
		if err != nil {
			return store.Outcome{}, err
		}
		*ops = append(*ops, store.Op{Limit: limit.bound, Key: key, Cost: int64(cost), Final: true})
	}
	return store.Apply(r.Context(), *ops)
}

// decision describes a refusal.
func (s *settings) decision(ops []store.Op, outcome store.Outcome) weir.Decision {
	op := store.Decider(ops)
	d := weir.Decision{Degraded: outcome.Degraded, Remaining: int(op.Remaining), RetryAfter: op.Wait, MoreAfter: op.Wait, ResetAfter: op.ResetAfter}
	for _, limit := range s.limits {
		if limit.bound == op.Limit {
			d.Limiter = limit.limiter
		}
	}
	return d
}

func (s *settings) refuse(w http.ResponseWriter, r *http.Request, ops []store.Op, outcome store.Outcome) {
	quota, problem := web.NewQuota(ops, outcome.Now, s.families), web.Refusal(ops)
	quota.AddTo(w.Header(), r)
	if s.onRefusal == nil {
		problem.Write(w, r)
		return
	}
	problem.Delegate(w, r, func(w http.ResponseWriter) { s.onRefusal(w, r, s.decision(ops, outcome)) })
}

func (s *settings) fail(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case s.onError != nil:
		s.onError(w, r, err)
	case errors.Is(err, ErrAmbiguousKey):
		web.Error(w, r, http.StatusBadRequest, "The request has two different values for a header that it is counted by.")
	default:
		s.logError(r, err)
		web.Failure(err).Write(w, r)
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

func (s *settings) reportShadow(r *http.Request, d weir.Decision) {
	if s.onShadow != nil {
		s.onShadow(r, d)
	} else if requests := s.shadowLog.note(); requests > 0 {
		s.log().InfoContext(r.Context(), "a shadow limit would have refused", "limit", d.Limiter.Name(), "requests", requests)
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
