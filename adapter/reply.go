package adapter

import (
	"net/http"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/httpreply"
)

// Headers writes the rate-limit headers for the results of one decision; see [weir.Check.Report].
// The zero value sends both families. Shadow checks are not shown, nor caps on requests in flight.
type Headers struct {
	NoRateLimit  bool // leave out RateLimit and RateLimit-Policy
	NoXRateLimit bool // leave out X-RateLimit-Limit, -Remaining and -Reset
}

// Add adds the headers to header, the answer to r. What another limiter has put there is
// not loosened: the lists grow, and the X-RateLimit headers with the least remaining stay.
func (h Headers) Add(header http.Header, r *http.Request, results []weir.Result) {
	var quota httpreply.Quota
	h.describe(&quota, results, appendUsages(make([]httpreply.Usage, 0, 2), results))
	quota.AddTo(header, r)
}

// Serve calls next, and adds the headers as its final status goes out, so that they
// survive 1xx answers. Flushing and hijacking work as usual.
func (h Headers) Serve(next http.Handler, w http.ResponseWriter, r *http.Request, results []weir.Result) {
	var quota httpreply.Quota
	h.describe(&quota, results, appendUsages(make([]httpreply.Usage, 0, 2), results))
	quota.Serve(next, w, r)
}

// Refuse answers a refused request with 429, Retry-After and the headers. If body is nil, it
// writes that of [Problem.Write]. Otherwise body writes it, and may choose another status.
func (h Headers) Refuse(w http.ResponseWriter, r *http.Request, results []weir.Result, body func(http.ResponseWriter)) {
	var quota httpreply.Quota
	usages := appendUsages(make([]httpreply.Usage, 0, 2), results)
	h.describe(&quota, results, usages)
	problem := httpreply.RefusalOf(usages, make([]string, 0, 2))
	problem.Quota, problem.SiteHasCORS = &quota, true
	if body == nil {
		problem.Write(w, r)
	} else {
		problem.Delegate(w, r, body)
	}
}

func (h Headers) describe(quota *httpreply.Quota, results []weir.Result, usages []httpreply.Usage) {
	if len(results) > 0 {
		quota.Describe(usages, results[0].At.UnixMicro(), httpreply.Families(h))
	}
}

func appendUsages(usages []httpreply.Usage, results []weir.Result) []httpreply.Usage {
	for i := range results {
		if r := &results[i]; !r.Shadow {
			usages = append(usages, httpreply.Usage{})
			u := &usages[len(usages)-1]
			u.Name, u.Limit, u.Capacity, u.Window = r.Limiter.Name(), int64(r.Policy.Limit()), int64(r.Policy.Burst()), r.Policy.Window()
			u.Allowed, u.Remaining, u.Wait = r.Allowed, int64(r.Remaining), r.MoreAfter
		}
	}
	return usages
}

// Problem says why a request was not served.
type Problem struct {
	// Status is an HTTP status.
	Status int
	// Detail is a sentence for the client. It may be empty.
	Detail string
	// Limits names the limits that refused, the deciding one first.
	Limits []string
	// RetryAfter is how long the client should wait, or 0.
	RetryAfter time.Duration
}

// Refusal returns the 429 for the results of a decision that was not allowed.
func Refusal(results []weir.Result) Problem {
	return public(httpreply.RefusalOf(appendUsages(nil, results), nil))
}

// Failure returns the answer for an error from a limiter: 400 for [weir.ErrCost], and
// otherwise 503. It tells the client nothing about the store.
func Failure(err error) Problem { return public(httpreply.Failure(err)) }

func public(p httpreply.Problem) Problem { return Problem{p.Status, p.Detail, p.Limits, p.Wait()} }

func (p Problem) internal() httpreply.Problem {
	return httpreply.Problem{Status: p.Status, Detail: p.Detail, Limits: p.Limits, RetryAfter: p.RetryAfter, SiteHasCORS: true}
}

// Write answers r with a short page if it comes from a browser, and otherwise with problem JSON (RFC 9457).
func (p Problem) Write(w http.ResponseWriter, r *http.Request) { p.internal().Write(w, r) }

// Message says in a sentence or two what happened and when to try again.
func (p Problem) Message() string { return p.internal().Message() }

// GRPCCode returns the gRPC status code that stands for the problem's status.
func (p Problem) GRPCCode() uint32 { return p.internal().GRPCCode() }
