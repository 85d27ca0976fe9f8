package gateway

import (
	"net/http"
	"net/netip"
	"time"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/cors"
	"github.com/weir/weir/internal/policy/rewrite"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/server/proxy"
)

// exchange is one request on its way through, and the writer of its answer. Whoever
// answers calls WriteHeader, which settles the limits and adds their headers.
type exchange struct {
	http.ResponseWriter
	gateway *Gateway
	request *http.Request
	body    *timedBody // nil if there is none
	peer    netip.Addr
	start   time.Duration

	ticket   *rules.Ticket
	routing  rules.Routing // zero if no route matches
	isLogin  bool          // its answer must not say how many tries are left
	quota    httpreply.Quota
	rewriter rewrite.Answers

	// problem is the gateway's own answer, kept only for a gRPC client, which needs it in another form.
	problem *httpreply.Problem

	status     int
	written    int64
	clientLeft bool
	relayed    bool // the upstream's whole answer has been passed on
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) WriteHeader(status int) {
	if status < http.StatusOK && status != http.StatusSwitchingProtocols {
		x.ResponseWriter.WriteHeader(status)
		return
	}
	if x.status == 0 {
		x.status = status
		// A client that hangs up gets no refund, since the upstream may have done the work.
		if x.clientLeft = status == proxy.StatusClientLeft && x.request.Context().Err() != nil; x.clientLeft {
			return
		}
		if x.ticket.Decided {
			x.settle()
		}
		if x.problem != nil { // this comes back here with status 200, while the log keeps the true one
			x.problem.WriteGRPC(x, x.request)
			return
		}
	}
	x.corsPolicy().Apply(x.Header(), x.request.Header)
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) corsPolicy() *cors.Policy {
	if x.asksForUsage() {
		return x.gateway.cors.OfAnyRoute(x.request.Header)
	}
	return x.gateway.cors.For(&x.ticket.Request, x.routing)
}

// endPreflight sends the answer to a preflight, whose headers are set.
func (x *exchange) endPreflight() {
	x.status = http.StatusNoContent
	x.ResponseWriter.WriteHeader(x.status)
}

// refuse gives an answer of the gateway's own.
func (x *exchange) refuse(problem httpreply.Problem) {
	x.noteProblem(problem)
	problem.Write(x, x.request)
}

// noteProblem says that problem is about to be written.
func (x *exchange) noteProblem(problem httpreply.Problem) {
	if httpreply.IsGRPC(x.request) {
		x.problem = new(problem)
	}
}

func (x *exchange) settle() {
	header := x.Header()
	if err := x.ticket.Settle(x.request.Context(), x.status, header); err != nil {
		x.gateway.observer.Warn("a request's final cost was not recorded", "error", err)
	}
	if !x.isLogin {
		x.quota = admission.Quota(x.ticket)
		x.quota.AddTo(header, x.request)
	}
}

func (x *exchange) Write(p []byte) (int, error) {
	if x.status == 0 {
		x.WriteHeader(http.StatusOK)
	}
	if x.problem != nil || x.clientLeft {
		return len(p), nil
	}
	x.ticket.Relay(p) // first, so that the client's next request finds this one settled
	n, err := x.ResponseWriter.Write(p)
	x.written += int64(n)
	return n, err
}

func (x *exchange) finish() {
	if x.relayed {
		x.ticket.Finish(true, x.Header())
	}
	x.gateway.observer.Served(x.ticket, x.status, x.written, x.start)
	x.ticket.Close()
}
