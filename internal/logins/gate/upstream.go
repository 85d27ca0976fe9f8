package gate

import (
	"net/http"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/rules"
)

// Upstream is the app, as the gateway reaches it for one admitted request.
//
// Forward and Probe relay the app's answer to w and return nil, or write no final answer and
// return why there is none. They may panic with http.ErrAbortHandler once an answer has
// begun. They stop early only when r's context ends: the gate gives a login a context
// that outlives its client, so as to learn the outcome.
type Upstream interface {
	// Forward sends the admitted request. The gate calls it at most once.
	Forward(w http.ResponseWriter, r *http.Request) *Failure
	// Probe sends a GET that the gate has made up, for the page at r.URL. It fails unless
	// that page is on the admitted request's route. The gate may call it during Forward.
	Probe(w http.ResponseWriter, r *http.Request) *Failure
	// BodyProblem returns the answer for a request whose body could not be read, if that is so.
	BodyProblem() (httpreply.Problem, bool)
}

// Failure is why a request got no answer from the app.
type Failure struct {
	// Problem is what the client is to be told.
	Problem httpreply.Problem
	// Reached is false only if the app cannot have seen the request.
	Reached bool
}

// exchange is one request's way to the upstream, which all the logins that guard it share.
type exchange struct {
	request  *rules.Request
	upstream Upstream
	// reached says that the app may have seen the request, and answered that whatever is
	// being written is the app's own answer.
	reached, answered bool
}

func (x *exchange) send(w http.ResponseWriter, r *http.Request) *Failure {
	x.reached, x.answered = true, true
	failure := x.upstream.Forward(w, r)
	if failure != nil {
		x.reached, x.answered = failure.Reached, false
	}
	return failure
}

// write states the failure to the client whose request is r.
func (f *Failure) write(w http.ResponseWriter, r *http.Request) {
	if r.Context().Err() != nil && http.StatusText(f.Problem.Status) == "" { // only the access log wants the status
		w.WriteHeader(f.Problem.Status)
		return
	}
	f.Problem.Write(w, r)
}
