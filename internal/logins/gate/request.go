package gate

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/login"
)

// adviceHeader tells the app that a stranger is trying an account that has had many failures.
const adviceHeader = "X-Weir-Ask-Second-Factor"

const unavailable = "Logins cannot be checked at the moment."

// loginRequest is one request at one endpoint.
type loginRequest struct {
	*loginEndpoint
	w       http.ResponseWriter
	r       *http.Request
	request *rules.Request
	// next is the app behind any further endpoints, and app is the app itself.
	next, app http.Handler
}

func (q *loginRequest) serveForm() {
	form, maxBody := q.Settings.Form, q.gate.settings.Server.MaxInspectedBody
	if showsForm(form, q.r) {
		q.next.ServeHTTP(q.w, q.r)
		return
	}
	sent, err := readForm(form, q.r, maxBody)
	// An app may know a spelling of the fields that the gate does not, so a request to
	// the login itself does not pass merely because nothing was found in it.
	if errors.Is(err, errNoCredentials) && (form.OtherForms || !q.form.at.Wide(q.request) || signsOut(q.r, maxBody)) {
		q.next.ServeHTTP(q.w, q.r)
		return
	}
	if err != nil {
		q.reject(err)
		return
	}
	attempt := q.begin(q.Begin, sent, false)
	if attempt == nil {
		return
	}
	if err := q.forgetPending(); err != nil && !q.Settings.Shadow {
		q.finish(attempt, login.Neutral)
		q.reject(err)
		return
	}
	literal := q.form.at.Literal(q.request)
	q.forward(attempt, func(a answer) login.Outcome {
		outcome := judgeForm(q.Settings, a)
		if outcome == login.SecondFactor && literal {
			q.notePending(a, sent.account)
		}
		return provenIf(literal, outcome)
	})
}

// serveOtherMethod takes a request to the login's path that is not by the login's method.
// Many apps never look at the method, so one with a name and a password is a guess.
func (q *loginRequest) serveOtherMethod() {
	if mayHoldLogin(q.Settings.Form, q.r, q.gate.settings.Server.MaxInspectedBody) {
		q.serveForm()
	} else {
		q.next.ServeHTTP(q.w, q.r)
	}
}

// provenIf charges an attempt whose path was spelled in some other way than the policy's.
// The app may have taken it for another page, whose answer proves nothing.
func provenIf(literal bool, outcome login.Outcome) login.Outcome {
	if literal || outcome == login.Failure {
		return outcome
	}
	return login.Unclear
}

func (q *loginRequest) serveBlocked() {
	q.refuse(httpreply.Problem{Status: http.StatusForbidden, Detail: "This way of logging in is closed."})
}

// begin asks the guard. Unless it returns an attempt, the request has been answered.
func (q *loginRequest) begin(ask func(context.Context, login.Request) (*login.Attempt, error), sent credentials, basic bool) *login.Attempt {
	if !q.Folds(sent.account) {
		q.reject(errUnclearName)
		return nil
	}
	request := login.Request{
		Account: sent.account, Password: sent.password, Basic: basic,
		Address: q.request.Addr, Relayed: q.relayed(),
		Device: q.cookie(q.deviceCookie), Challenge: q.proof(sent.account),
	}
	attempt, err := ask(q.r.Context(), request)
	switch {
	case err != nil:
		q.reject(err)
		return nil
	case attempt.Verdict != login.Allow && attempt.Reason == login.TablesFull:
		q.refuse(httpreply.Problem{Status: http.StatusServiceUnavailable, Detail: unavailable, RetryAfter: attempt.RetryAfter})
		return nil
	case attempt.Verdict != login.Allow:
		q.refuseAttempt(attempt.Decision, sent.account)
		return nil
	}
	if q.r.Header.Del(adviceHeader); attempt.AskSecondFactor {
		q.r.Header.Set(adviceHeader, "true")
	}
	return attempt
}

// forward has the app answer, and reports the outcome before the client sees any of it.
func (q *loginRequest) forward(attempt *login.Attempt, judge func(answer) login.Outcome) {
	reported := false
	defer func() {
		if !reported { // the connection was taken over, or the app's handler gave up
			q.finish(attempt, login.Unclear)
		}
	}()
	q.watch(func(a answer, reached bool) {
		reported = true
		if reached {
			q.finish(attempt, judge(a))
		} else {
			q.finish(attempt, login.Neutral)
		}
	})
}

func (q *loginRequest) finish(attempt *login.Attempt, outcome login.Outcome) {
	result, err := q.Finish(q.r.Context(), attempt, outcome)
	if err != nil {
		q.warn("cannot report a login's outcome, so it counts as a failure", err)
	}
	// A form on another site is sent without the device's cookie, which must not be lost to it.
	if result.Device != "" && (q.r.Header.Get("Sec-Fetch-Site") != "cross-site" || q.cookie(q.deviceCookie) != "") {
		q.setCookie(q.deviceCookie, result.Device, q.Settings.Policy.DeviceLife)
	}
}

// reject answers a request that cannot be judged.
func (q *loginRequest) reject(err error) {
	problem := admission.Problem(err)
	switch {
	case errors.Is(err, fields.ErrTooLarge):
		problem.Status = http.StatusBadRequest
	case errors.Is(err, login.ErrRequest):
		problem = httpreply.Problem{Status: http.StatusBadRequest, Detail: "The name is too long."}
	case problem.Status >= http.StatusInternalServerError:
		problem = httpreply.Problem{Status: problem.Status, Detail: unavailable}
	}
	q.warn("cannot judge a login request", err)
	q.refuse(problem)
}

// refuse answers in the app's place, except in shadow mode.
func (q *loginRequest) refuse(problem httpreply.Problem) {
	if q.Settings.Shadow {
		q.next.ServeHTTP(q.w, q.r)
		return
	}
	noteUnreached(q.w)
	problem.Write(q.w, q.r)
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
