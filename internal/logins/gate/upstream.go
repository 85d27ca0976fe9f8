package gate

import (
	"net/http"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/rules"
)

// Upstream is the app, as the gateway reaches it for one admitted request.
//
// Both methods relay the app's answer to w and return nil, or write no final answer and
// return why there is none. They may panic with http.ErrAbortHandler once an answer has
// begun. They stop early only when r's context ends: the gate gives a login a context
// that outlives its client, so as to learn the outcome.
type Upstream interface {
	// Forward sends the admitted request. The gate calls it at most once.
	Forward(w http.ResponseWriter, r *http.Request) *Failure
	// Probe sends a GET that the gate has made up, for the page at r.URL. It fails unless
	// that page is on the admitted request's route. The gate may call it during Forward.
	Probe(w http.ResponseWriter, r *http.Request) *Failure
}

// Failure is why a request got no answer from the app.
type Failure struct {
	// Problem is what the client is to be told.
	Problem httpreply.Problem
	// Reached is false only if the app cannot have seen the request.
	Reached bool
}

func (f *Failure) write(w http.ResponseWriter, r *http.Request) {
	if r.Context().Err() != nil { // only the access log wants the status
		w.WriteHeader(f.Problem.Status)
		return
	}
	f.Problem.Write(w, r)
}

// Handle answers r, which request describes, or has upstream answer it. The forwarding
// headers must still be the client's.
func (g *Gate) Handle(w http.ResponseWriter, r *http.Request, request *rules.Request, upstream Upstream) {
	g.Serve(w, r, request, http.HandlerFunc(func(w http.ResponseWriter, out *http.Request) {
		send := upstream.Forward
		if _, isProbe := w.(*headOnly); isProbe {
			send = upstream.Probe
		}
		if failure := send(w, out); failure != nil {
			if !failure.Reached {
				noteUnreached(w)
			}
			failure.write(w, out)
		}
	}))
}
