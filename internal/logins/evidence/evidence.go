// Package evidence reads a login's outcome from the app's answer. A false success would
// refund a guess and earn trust for the victim's name, so it demands proof of a success
// and charges everything else.
package evidence

import (
	"net/http"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/login"
)

// statusClientLeft is, by nginx's custom, the status of a request whose client did not wait.
const statusClientLeft = 499

// Answer is the app's response to a request.
type Answer struct {
	// Request is as the client sent it, and RequestBody is its body if that was read.
	Request     *http.Request
	RequestBody string

	Status int
	Header http.Header
	// Body is still in its Content-Encoding. Only its first MaxBody bytes count.
	Body []byte
}

// verdict is whether an answer fits a description.
type verdict uint8

const (
	no        verdict = iota
	undecided         // the head fits, and the body cannot be read or trusted
	yes
)

// Shows reports whether the answer certainly fits a description.
func (a *Answer) Shows(e *config.Evidence) bool { return a.test(e) == yes }

func (a *Answer) test(e *config.Evidence) verdict {
	switch {
	case !a.headShows(e):
		return no
	case e.ReadsBody():
		return a.testBody(e)
	}
	return yes
}

func (a *Answer) headShows(e *config.Evidence) bool {
	return !e.IsZero() &&
		(e.Status.Has(a.Status) || e.Status == nil && a.Status < http.StatusBadRequest) &&
		(e.SetsCookie == "" || a.NewCookie(e.SetsCookie) != "") &&
		(e.SetsHeader == "" || a.Header.Get(e.SetsHeader) != "") &&
		(e.RedirectsTo == nil || a.redirectsTo(e.RedirectsTo))
}

// NeedsBody reports whether the head leaves it to the body to say if the answer fits a description.
func (a *Answer) NeedsBody(e *config.Evidence) bool { return e.ReadsBody() && a.headShows(e) }

// InTrouble reports an answer that is about the app's own state, and not about the password.
func (a *Answer) InTrouble() bool {
	return a.Status >= http.StatusInternalServerError || a.Status == http.StatusTooManyRequests || a.Status == statusClientLeft
}

// JudgePassword reads the answer to a password that was sent to the literal login path.
func (a *Answer) JudgePassword(l *config.Login) login.Outcome {
	pending, success := no, no
	returns := a.returnsToForm(l.Form)
	if l.Code != nil && (!returns || asksOnSamePage(l.Code)) {
		pending = a.test(&l.Code.Pending)
	}
	if !returns && pending == no && (l.Code == nil || !a.redirectsTo(l.Code.Paths)) {
		success = a.test(&l.Form.Success)
	}
	switch {
	case pending == yes:
		return login.SecondFactor
	case success == yes:
		return login.Success
	case pending == undecided || success == undecided:
		return login.Unclear
	case !a.Shows(&l.Form.Neutral):
		return a.failure()
	case a.hadSession(l.Form): // the app may have checked the password, and then fallen back on that
		return login.Unclear
	}
	return login.Neutral
}

// asksOnSamePage reports a policy that expects a right password to be sent back to the form
// for its code, and that has more than the redirect to know such an answer by.
func asksOnSamePage(code *config.LoginCode) bool {
	return code.SharesPath && code.Pending.RedirectsTo != nil && (code.Pending.SetsCookie != "" || code.Pending.SetsHeader != "")
}

// hadSession reports whether the request came with a credential besides the password.
func (a *Answer) hadSession(form *config.LoginForm) bool {
	name, anyEnding := strings.CutSuffix(form.Success.SetsCookie, "*")
	return a.Request.Header["Authorization"] != nil || name != "" && SentCookies(a.Request, name) != nil ||
		anyEnding && strings.Contains(strings.Join(a.Request.Header["Cookie"], ";"), name)
}

// JudgeCode reads the answer to a code that was sent to the literal path for codes.
func (a *Answer) JudgeCode(l *config.Login) login.Outcome {
	asksAgain := a.redirectsTo(l.Code.Paths) || a.redirectsTo(l.Code.Pending.RedirectsTo) || l.Code.SharesPath && a.test(&l.Code.Pending) != no
	if !asksAgain && !a.returnsToForm(l.Form) && a.Shows(&l.Code.Success) {
		return login.Success
	}
	return a.failure()
}

// failure is the outcome of an answer that proves nothing. It is always charged; but
// after an error of the app's, the password may well be right and must not count as stale.
func (a *Answer) failure() login.Outcome {
	if a.InTrouble() {
		return login.Unclear
	}
	return login.Failure
}
