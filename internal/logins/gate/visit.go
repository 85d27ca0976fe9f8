package gate

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/clientip/forwarded"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/login"
)

// adviceHeader tells the app that a stranger is trying an account that has had many failures.
const adviceHeader = "X-Weir-Ask-Second-Factor"

const unavailable = "Logins cannot be checked at the moment."

// visit is one request at one door.
type visit struct {
	*door
	w       http.ResponseWriter
	r       *http.Request
	request *rules.Request
	// next is the app behind any further doors, and app is the app itself.
	next, app http.Handler
}

func (v *visit) serveForm() {
	form, maxBody := v.Settings.Form, v.gate.settings.Server.MaxInspectedBody
	if showsForm(form, v.r) {
		v.next.ServeHTTP(v.w, v.r)
		return
	}
	sent, err := readForm(form, v.r, maxBody)
	// An app may know a spelling of the fields that the gate does not, so a request to
	// the login itself does not pass merely because nothing was found in it.
	if errors.Is(err, errNoCredentials) && (form.OtherForms || !v.form.at.Wide(v.request) || signsOut(v.r, maxBody)) {
		v.next.ServeHTTP(v.w, v.r)
		return
	}
	if err != nil {
		v.reject(err)
		return
	}
	attempt := v.begin(v.Begin, sent, false)
	if attempt == nil {
		return
	}
	if err := v.forgetPending(); err != nil && !v.Settings.Shadow {
		v.finish(attempt, login.Neutral)
		v.reject(err)
		return
	}
	literal := v.form.at.Literal(v.request)
	v.forward(attempt, func(a answer) login.Outcome {
		outcome := judgeForm(v.Settings, a)
		if outcome == login.SecondFactor && literal {
			v.notePending(a, sent.account)
		}
		return provenIf(literal, outcome)
	})
}

// serveOtherMethod takes a request to the login's path that is not by the login's method.
// Many apps never look at the method, so one with a name and a password is a guess.
func (v *visit) serveOtherMethod() {
	if mayHoldLogin(v.Settings.Form, v.r, v.gate.settings.Server.MaxInspectedBody) {
		v.serveForm()
	} else {
		v.next.ServeHTTP(v.w, v.r)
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

func (v *visit) serveBlocked() {
	v.refuse(httpreply.Problem{Status: http.StatusForbidden, Detail: "This way of logging in is closed."})
}

// begin asks the guard. Unless it returns an attempt, the request has been answered.
func (v *visit) begin(ask func(context.Context, login.Request) (*login.Attempt, error), sent credentials, basic bool) *login.Attempt {
	if !v.Folds(sent.account) {
		v.reject(errUnclearName)
		return nil
	}
	request := login.Request{
		Account: sent.account, Password: sent.password, Basic: basic,
		Address: v.request.Addr, Relayed: v.relayed(),
		Device: v.cookie(v.deviceCookie), Challenge: v.proof(sent.account),
	}
	attempt, err := ask(v.r.Context(), request)
	switch {
	case err != nil:
		v.reject(err)
		return nil
	case attempt.Verdict != login.Allow && attempt.Reason == login.TablesFull:
		v.refuse(httpreply.Problem{Status: http.StatusServiceUnavailable, Detail: unavailable, RetryAfter: attempt.RetryAfter})
		return nil
	case attempt.Verdict != login.Allow:
		v.turnAway(attempt.Decision, sent.account)
		return nil
	}
	if v.r.Header.Del(adviceHeader); attempt.AskSecondFactor {
		v.r.Header.Set(adviceHeader, "true")
	}
	return attempt
}

// forward has the app answer, and reports the outcome before the client sees any of it.
func (v *visit) forward(attempt *login.Attempt, judge func(answer) login.Outcome) {
	reported := false
	defer func() {
		if !reported { // the connection was taken over, or the app's handler gave up
			v.finish(attempt, login.Unclear)
		}
	}()
	v.watch(func(a answer, reached bool) {
		reported = true
		if reached {
			v.finish(attempt, judge(a))
		} else {
			v.finish(attempt, login.Neutral)
		}
	})
}

func (v *visit) finish(attempt *login.Attempt, outcome login.Outcome) {
	result, err := v.Finish(v.r.Context(), attempt, outcome)
	if err != nil {
		v.warn("cannot report a login's outcome, so it counts as a failure", err)
	}
	// A form on another site is sent without the device's cookie, which must not be lost to it.
	if result.Device != "" && (v.r.Header.Get("Sec-Fetch-Site") != "cross-site" || v.cookie(v.deviceCookie) != "") {
		v.setCookie(v.deviceCookie, result.Device, v.Settings.Policy.DeviceLife)
	}
}

// reject answers a request that cannot be judged.
func (v *visit) reject(err error) {
	problem := rules.Problem(err)
	switch {
	case errors.Is(err, fields.ErrTooLarge):
		problem.Status = http.StatusBadRequest
	case errors.Is(err, login.ErrRequest):
		problem = httpreply.Problem{Status: http.StatusBadRequest, Detail: "The name is too long."}
	case problem.Status >= http.StatusInternalServerError:
		problem = httpreply.Problem{Status: problem.Status, Detail: unavailable}
	}
	v.warn("cannot judge a login request", err)
	v.refuse(problem)
}

// refuse answers in the app's place, except in shadow mode.
func (v *visit) refuse(problem httpreply.Problem) {
	if v.Settings.Shadow {
		v.next.ServeHTTP(v.w, v.r)
		return
	}
	noteUnreached(v.w)
	problem.Write(v.w, v.r)
}

func (v *visit) warn(message string, err error) {
	v.gate.set.Observer.Warn(message, "login", v.Settings.Name, "client", v.request.Addr, "error", err)
}

func (v *visit) fromTrustedProxy() bool {
	return clientip.Ranges(v.gate.settings.TrustedProxies).Contains(forwarded.Peer(v.r))
}

// relayed reports an address that may be a proxy's, and so everyone's: an undeclared
// one that sends forwarding headers, or a declared one that named no client.
func (v *visit) relayed() bool {
	if v.fromTrustedProxy() {
		return v.request.Addr == forwarded.Peer(v.r)
	}
	for name := range v.r.Header {
		switch name {
		case v.gate.settings.ClientHeader, "Forwarded", "Via", "X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "Cf-Connecting-Ip":
			return true
		}
		if strings.HasPrefix(name, "X-Forwarded-") {
			return true
		}
	}
	return false
}
