package gate

import (
	"strings"

	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/login"
)

// unknownSession is the name under which all the sessions that the gate did not see begin
// share one budget. A budget for each would be renewed by starting another session.
const unknownSession = "(unknown session)"

// signInAgain is the way out of that budget, which other people's failures may have spent.
const signInAgain = "If you sign out and in again, you may not have to wait."

// serveOtherCheck takes a request that asks for the password again, and names no account.
func (q *loginRequest) serveOtherCheck() {
	i := q.checkFor(q.request)
	check := &q.Settings.OtherChecks[i]
	account, err := q.accountFor(check)
	switch {
	case err != nil:
		q.reject(err)
		return
	case account == "":
		q.pass(q.w, q.r)
		return
	case !q.beginPassword(credentials{account: account}):
		return
	}
	literal := q.checks[i].at.Literal(q.request)
	q.forward(func(a *evidence.Answer) outcomes {
		if literal && a.Shows(&check.Success) { // the app never saw the name, so the name earns no trust
			return outcomes{password: login.Neutral}
		}
		return outcomes{password: login.Unclear}
	}, &check.Success)
}

// accountFor returns the name to charge, or "" for a request that lacks the check's key.
func (q *loginRequest) accountFor(check *config.LoginCheck) (string, error) {
	if check.Key.Name == "" {
		return q.signedInAccount(), nil
	}
	body, err := q.readBody()
	if err != nil {
		return "", err
	}
	field, _, err := readOne(check.Key, q.r, body)
	if field.Value == "" {
		return "", err
	}
	return "(key " + q.key.Tag("key", strings.ToLower(strings.TrimSpace(field.Value))) + ")", nil // names reach the log
}

// sessionCookie names the cookie that a complete login sets.
func (q *loginRequest) sessionCookie() string { return q.Settings.Form.Success.SetsCookie }

// noteAccount tells the browser whose session a complete login has begun. The cookie
// opens only beside that session's, so it cannot move guesses to another account.
func (q *loginRequest) noteAccount(a *evidence.Answer, account string) {
	if len(q.checks) == 0 {
		return
	}
	if session := evidence.PlainValue(a.NewCookie(q.sessionCookie())); session != "" {
		q.setCookie(q.accountCookie, q.key.SealText(q.key.Tag("signed in", session), []byte(account)), q.Settings.Policy.DeviceLife)
	}
}

func (q *loginRequest) signedInAccount() string {
	if sessions := evidence.SentCookies(q.r, q.sessionCookie()); len(sessions) == 1 {
		if account, _, _ := q.key.OpenText(q.key.Tag("signed in", sessions[0]), q.cookie(q.accountCookie)); len(account) > 0 {
			return string(account)
		}
	}
	return unknownSession
}
