package gate

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/login"
)

// adviceHeader tells the app that a stranger is trying an account that has had many failures.
const adviceHeader = "X-Weir-Ask-Second-Factor"

// outcomeTimeout is how long the app's answer is still awaited once the client has left.
const outcomeTimeout = 30 * time.Second

// outcomes are what became of a request's password and of its code. Either may be empty.
type outcomes struct{ password, code login.Outcome }

func both(outcome login.Outcome) outcomes { return outcomes{outcome, outcome} }

// beginPassword reserves a guess at a password. If it reports false, the request has been answered.
func (q *loginRequest) beginPassword(sent credentials) (allowed bool) {
	q.passwordAttempt, allowed = q.begin(q.Begin, sent)
	return allowed
}

// beginCode is beginPassword for a one-time code.
func (q *loginRequest) beginCode(account string) (allowed bool) {
	q.codeAttempt, allowed = q.begin(q.BeginCode, credentials{account: account})
	return allowed
}

func (q *loginRequest) begin(ask func(context.Context, login.Request) (*login.Attempt, error), sent credentials) (*login.Attempt, bool) {
	if q.shares != nil {
		q.advise(q.shares.askSecondFactor)
		return nil, true
	}
	if !q.Folds(sent.account) {
		q.reject(errUnclearName)
		return nil, false
	}
	request := login.Request{
		Account: sent.account, Password: sent.guess(), Basic: q.isBasic,
		Address: q.request.Addr, Relayed: q.relayed(), Device: q.cookie(q.deviceCookie),
	}
	var proofErr error
	if q.passwordAttempt == nil { // a hosted provider checks an answer only once
		request.Challenge, proofErr = q.proof(sent.account)
	}
	// If the client's leaving could cut this short, a reservation might be made and never reported.
	attempt, err := ask(context.WithoutCancel(q.r.Context()), request)
	switch {
	case err != nil:
		q.reject(err)
	case attempt.Verdict == login.Challenge && proofErr != nil:
		q.refuse(httpreply.Problem{Status: http.StatusServiceUnavailable, Detail: "The answer to the challenge cannot be checked at the moment."})
	case attempt.Verdict == login.Wait && attempt.Reason == login.TablesFull:
		q.refuse(httpreply.Problem{Status: http.StatusServiceUnavailable, Detail: unavailable, RetryAfter: attempt.RetryAfter})
	case attempt.Verdict != login.Allow:
		q.refuseAttempt(attempt.Decision, sent.account)
	default:
		q.advise(attempt.AskSecondFactor || q.passwordAttempt != nil && q.passwordAttempt.AskSecondFactor)
		return attempt, true
	}
	return nil, false
}

func (q *loginRequest) advise(askSecondFactor bool) {
	if q.r.Header.Del(adviceHeader); askSecondFactor {
		q.r.Header.Set(adviceHeader, "true")
	}
}

// forward has the app answer, and reports the outcome before the client sees any of it.
// The judge is given as much of the answer's body as the wanted evidence needs.
func (q *loginRequest) forward(judge func(*evidence.Answer) outcomes, wanted ...*config.Evidence) {
	out, reported := q.r, make(chan struct{})
	if q.passwordAttempt == nil || !q.passwordAttempt.Verified() {
		ctx, cancel := outlive(q.r.Context(), reported)
		defer cancel()
		out = q.r.WithContext(ctx)
	}
	finished := false
	defer func() {
		if !finished { // the app's answer broke off
			q.finish(both(login.Unclear))
		}
	}()
	q.watch(out, func(a *evidence.Answer) {
		defer close(reported)
		result := both(login.Neutral)
		if q.answered {
			result = judge(a)
		} else if q.reached {
			result = both(login.Unclear)
		}
		finished = true
		q.finish(result)
	}, slices.DeleteFunc(wanted, func(e *config.Evidence) bool { return !e.ReadsBody() })...)
}

// outlive returns a context that ends with the client's, but not before the outcome has been
// reported. A browser drops its first request at a double click, and that is no failure.
func outlive(client context.Context, reported <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(client))
	stop := context.AfterFunc(client, func() {
		defer cancel()
		select {
		case <-reported:
		case <-ctx.Done():
		case <-time.After(outcomeTimeout):
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

func (q *loginRequest) finish(result outcomes) {
	device := q.report(q.passwordAttempt, result.password)
	device = cmp.Or(q.report(q.codeAttempt, result.code), device)
	if q.shares != nil { // the answer that had the token may never have been read
		device = q.shares.device
	}
	q.completeCoalesced(result, device)
	// A form on another site is sent without the device's cookie, which must not be lost to it.
	if device != "" && (q.r.Header.Get("Sec-Fetch-Site") != "cross-site" || q.cookie(q.deviceCookie) != "") {
		q.setCookie(q.deviceCookie, device, q.Settings.Policy.DeviceLife)
	}
}

// report returns the device token that the attempt has earned, or "".
func (q *loginRequest) report(attempt *login.Attempt, outcome login.Outcome) (device string) {
	if attempt == nil {
		return ""
	}
	result, err := q.Finish(q.r.Context(), attempt, outcome)
	if err != nil {
		q.warn("cannot report a login's outcome, so it counts as a failure", err)
	}
	return result.Device
}
