package logingate

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/login"
)

// controlTimeout bounds how long an answer is held for the requests that test it.
const controlTimeout = 5 * time.Second

func (v *visit) serveBasic() {
	basic := v.Settings.Basic
	sent, err := readBasic(v.r)
	if err != nil {
		v.reject(err)
		return
	}
	if basic.Tokens != nil && basic.Tokens.MatchString(sent.password) {
		// The name is not checked, so a success must earn nothing at the account of that name.
		sent.account += " (token)"
	}
	if codes := v.r.Header[basic.CodeHeader]; codes != nil { // each new code is a new guess
		sent.password += "\x00" + strings.Join(codes, ",")
	}
	attempt := v.begin(v.Begin, sent, true)
	if attempt == nil {
		return
	}
	original := v.r // copied before the proxy rewrites its headers
	if !attempt.Verified() {
		original = v.r.Clone(v.r.Context())
	}
	v.forward(attempt, func(a answer) login.Outcome {
		return judgeBasic(basic, a, func() bool {
			return attempt.Verified() || v.basic.Literal(v.request) && v.demandsCredentials(original)
		})
	})
}

// demandsCredentials tests a success. A public page answers 200 to any password, and
// so does one that took a session cookie or a token instead. Hence the page must answer
// 401 without credentials; and if the request had any other way in, must then accept them alone.
func (v *visit) demandsCredentials(r *http.Request) bool {
	if v.control(r, false) != http.StatusUnauthorized {
		return false
	}
	if r.Method == http.MethodGet && r.URL.RawQuery == "" && r.Header["Cookie"] == nil {
		return true
	}
	status := v.control(r, true)
	return v.Settings.Basic.Success.Status.Has(status) || status == http.StatusMethodNotAllowed
}

// control repeats a request as a GET without cookies, and returns the answer's status.
func (v *visit) control(r *http.Request, withCredentials bool) int {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), controlTimeout)
	defer cancel()
	control := r.Clone(ctx)
	control.Method, control.Body, control.ContentLength = http.MethodGet, http.NoBody, 0
	control.TransferEncoding, control.Trailer = nil, nil
	for _, name := range []string{"Cookie", "Content-Length", "Content-Type", "Content-Encoding", "Expect", "Connection", "Upgrade"} {
		control.Header.Del(name)
	}
	if !withCredentials {
		control.Header.Del("Authorization")
	}
	head := &headOnly{header: http.Header{}}
	head.record(v.app, control)
	return head.status
}

// headOnly keeps an answer's status, and breaks off its body.
type headOnly struct {
	header http.Header
	status int
}

func (h *headOnly) record(app http.Handler, r *http.Request) {
	defer func() {
		if cause := recover(); cause != nil && cause != any(http.ErrAbortHandler) {
			panic(cause)
		}
	}()
	app.ServeHTTP(h, r)
}

func (h *headOnly) Header() http.Header { return h.header }

func (h *headOnly) WriteHeader(status int) { h.status = status }

func (h *headOnly) Write([]byte) (int, error) {
	if h.status == 0 {
		h.status = http.StatusOK
	}
	return 0, errEnough
}

func (h *headOnly) FlushError() error { return errEnough }

var errEnough = errors.New("only the status is wanted")
