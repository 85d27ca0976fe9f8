package gate

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/login"
)

// serveForm takes a request to the password's path, which may take codes too.
func (q *loginRequest) serveForm() {
	if q.showsForm() {
		q.serveFormPage()
		return
	}
	sent, err := q.readForm()
	empty := errors.Is(err, errNoCredentials)
	switch {
	case err != nil && !empty:
		q.reject(err)
	case q.holdsOnlyCode(sent):
		q.servePendingCode(sent)
	// An app may know a spelling of the fields that the gate does not, so a request to
	// the login itself does not pass merely because nothing was found in it.
	case empty && (q.Settings.Form.OtherForms || !q.form.at.Wide(q.request) || q.signsOut()):
		q.pass(q.w, q.r)
	case empty:
		q.reject(err)
	default:
		q.servePassword(sent)
	}
}

// holdsOnlyCode reports a request that the app may take for a code, and check against the
// account that its session is waiting for, whatever name and password come with it.
func (q *loginRequest) holdsOnlyCode(sent credentials) bool {
	code := q.Settings.Code
	switch {
	case code == nil:
		return false
	case sent.code == "": // it may be in a field that the gate does not know
		return code.SharesPath && !code.Named && sent.password == "" && q.form.at.Wide(q.request) && !q.signsOut()
	case sent.password == "":
		return true
	}
	session, err := q.session()
	return session != "" || err != nil
}

func (q *loginRequest) servePassword(sent credentials) {
	defer q.endCoalescing()
	if !q.coalesce(sent) || !q.beginPassword(sent) {
		return
	}
	if sent.code != "" && !q.beginCode(sent.account) {
		q.finish(outcomes{password: login.Neutral})
		return
	}
	if err := q.forgetPending(); err != nil && !q.Settings.Shadow {
		q.finish(both(login.Neutral))
		q.reject(err)
		return
	}
	l, literal := q.Settings, q.form.at.Literal(q.request)
	wanted := []*config.Evidence{&l.Form.Success, &l.Form.Neutral}
	if l.Code != nil {
		wanted = append(wanted, &l.Code.Pending)
	}
	q.forward(func(a *evidence.Answer) outcomes {
		outcome := provenIf(literal, a.JudgePassword(l))
		switch outcome {
		case login.SecondFactor:
			q.notePending(a, sent.account)
		case login.Success:
			q.noteAccount(a, sent.account)
		}
		if sent.code != "" {
			return withCode(outcome)
		}
		return outcomes{password: outcome}
	}, wanted...)
}

// withCode splits the outcome of a password that came with a code. The budget for codes is
// spent only once the password is known to be right, or anyone could drain it.
func withCode(outcome login.Outcome) outcomes {
	switch outcome {
	case login.Success:
		return outcomes{password: login.SecondFactor, code: login.Success}
	case login.SecondFactor:
		return outcomes{password: login.SecondFactor, code: login.Failure}
	}
	return outcomes{password: outcome, code: login.Neutral}
}

// serveOtherMethod takes a request to the login's path that is not by the login's method.
// Many apps never look at the method, so one with a name and a password is a guess.
func (q *loginRequest) serveOtherMethod() {
	form := q.Settings.Form
	if q.mayHold(form.Account) && q.mayHold(cmp.Or(form.Password, form.Account)) || q.mayHoldCode() {
		q.serveForm()
	} else {
		q.serveFormPage()
	}
}

func (q *loginRequest) serveFormPage() {
	if code := q.Settings.Code; code != nil && code.SharesPath {
		q.serveCodePage()
	} else {
		q.pass(q.w, q.r)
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
	q.refuseTo(q.loginPage(), httpreply.Problem{Status: http.StatusForbidden, Detail: "This way of logging in is closed."})
}
