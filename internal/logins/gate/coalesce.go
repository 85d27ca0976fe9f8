package gate

import (
	"fmt"
	"mime"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/login"
)

// coalescer holds the attempts that this instance has in flight, by a keyed hash of their request.
type coalescer struct{ attempts sync.Map }

// coalescedAttempt lets identical requests, such as those of a double click, share one
// reservation. They wait for the first one's outcome. After a right password all of them go
// on to the app. After a wrong one a single request does, so that the person sees the
// app's own answer, and the others must ask the guard for themselves.
type coalescedAttempt struct {
	key  string
	done chan struct{}
	// These are set before done is closed.
	right, askSecondFactor bool
	device                 string
	spare                  atomic.Bool // a wrong guess has been charged, and not yet repeated
}

// coalesce waits for an identical attempt, if one is in flight. If it reports false, the
// request has been answered. The caller defers endCoalescing.
func (q *loginRequest) coalesce(sent credentials) (proceed bool) {
	key, known := q.fingerprint(sent)
	if !known {
		return true
	}
	own := &coalescedAttempt{key: key, done: make(chan struct{})}
	found, waits := q.inFlight.attempts.LoadOrStore(key, own)
	if !waits {
		q.leads = own
		return true
	}
	first := found.(*coalescedAttempt)
	select {
	case <-first.done:
	case <-q.r.Context().Done():
	}
	if q.r.Context().Err() != nil { // the client has left, or the server has no room for it
		httpreply.Error(q.w, q.r, http.StatusServiceUnavailable, unavailable)
		return false
	}
	if first.right || first.spare.Swap(false) {
		q.shares = first
	}
	return true
}

// fingerprint covers all that an app may check along with the password, such as a tenant's name.
func (q *loginRequest) fingerprint(sent credentials) (key string, known bool) {
	body, err := q.readBody()
	if err != nil {
		return "", false
	}
	kind, params, _ := mime.ParseMediaType(q.r.Header.Get("Content-Type"))
	parts := []string{body.Text()}
	if boundary := body.Boundary(); boundary != "" { // it is new in each request
		parts = strings.Split(parts[0], "--"+boundary)
	}
	r := q.r
	headers := http.Header{"Cookie": r.Header["Cookie"], "Authorization": r.Header["Authorization"]}
	if sent.guess() == "" { // the gate has not read what is being tried, which may be in any header
		for name, values := range r.Header {
			if !isOrdinaryHeader(name) {
				headers[name] = values
			}
		}
	}
	return q.key.Tag("request", fmt.Sprintf("%q %q %q", headers, parts,
		[]string{q.request.Addr.String(), r.Method, r.Host, q.request.Path, r.URL.RawQuery, kind, params["charset"], sent.account, sent.guess()},
	)), true
}

// completeCoalesced tells the requests that wait for this one what became of it.
func (q *loginRequest) completeCoalesced(result outcomes, device string) {
	if q.leads == nil {
		return
	}
	charged := func(o login.Outcome) bool { return o == login.Failure || o == login.Unclear }
	wrong := charged(result.password) || charged(result.code)
	q.leads.spare.Store(wrong)
	q.leads.right = !wrong && result.password != login.Neutral && result.code != login.Neutral
	q.leads.device = device
	q.leads.askSecondFactor = q.passwordAttempt != nil && q.passwordAttempt.AskSecondFactor
	q.endCoalescing()
}

// endCoalescing lets go of the requests that wait for this one.
func (q *loginRequest) endCoalescing() {
	if q.leads != nil {
		q.inFlight.attempts.Delete(q.leads.key)
		close(q.leads.done)
		q.leads = nil
	}
}
