package gate

import (
	"net/http"
	"strings"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/login"
)

// step is one login's handling of a request.
type step struct {
	*loginEndpoint
	serve   func(*loginRequest)
	isBasic bool
}

// loginRequest is one request at one step.
type loginRequest struct {
	*loginEndpoint
	*exchange
	w       http.ResponseWriter
	r       *http.Request
	isBasic bool
	// later are the steps between this one and the upstream.
	later []step

	body    *fields.Body // see readBody
	bodyErr error

	// passwordAttempt and codeAttempt are the reservations that the request holds.
	passwordAttempt, codeAttempt *login.Attempt
	// leads is the attempt that identical requests wait for, and shares the one that this
	// request has waited for and goes on with.
	leads, shares *coalescedAttempt
}

func (x *exchange) run(w http.ResponseWriter, r *http.Request, steps []step) {
	first := steps[0]
	first.serve(&loginRequest{loginEndpoint: first.loginEndpoint, exchange: x, w: w, r: r, isBasic: first.isBasic, later: steps[1:]})
}

// pass hands a request on to the next step, or to the app.
func (q *loginRequest) pass(w http.ResponseWriter, r *http.Request) {
	if len(q.later) > 0 {
		q.run(w, r, q.later)
		return
	}
	switch failure := q.send(w, r); {
	case failure == nil:
	case q.r.Context().Err() != nil:
		failure.write(w, q.r)
	default:
		q.writeProblem(w, failure.Problem, q.lastPage())
	}
}

func (q *loginRequest) warn(message string, err error) {
	q.gate.set.Observer.Warn(message, "login", q.Settings.Name, "client", q.request.Addr, "error", err)
}

func (q *loginRequest) fromTrustedProxy() bool {
	return clientip.Ranges(q.gate.settings.TrustedProxies).Contains(forwarded.Peer(q.r))
}

// relayed reports an address that may be a proxy's, and so everyone's: an undeclared
// one that sends forwarding headers, or a declared one that named no client.
func (q *loginRequest) relayed() bool {
	if q.fromTrustedProxy() {
		return q.request.Addr == forwarded.Peer(q.r)
	}
	for name := range q.r.Header {
		switch name {
		case q.gate.settings.ClientHeader, "Forwarded", "Via", "X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "Cf-Connecting-Ip":
			return true
		}
		if strings.HasPrefix(name, "X-Forwarded-") {
			return true
		}
	}
	return false
}
