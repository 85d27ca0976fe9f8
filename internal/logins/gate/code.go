package gate

import (
	"context"
	"net/http"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/seal"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/login"
)

// pendingTTL is how long after a right password its code is taken.
const pendingTTL = 30 * time.Minute

const errTwoSessions = rules.BadRequest("The request holds more than one session cookie.")

// pendingLogins knows which account each of the app's sessions is waiting on a code for,
// since a code's request names none. It is in the store, not in a cookie of its own,
// so that a client cannot bring back what was true of a session earlier.
type pendingLogins struct {
	table *store.Limit
	key   *seal.Key
}

func newPendingLogins(st store.Store, key *seal.Key, name string, memoryCap int64) (*pendingLogins, error) {
	table, err := st.Bind(store.Spec{Name: "login/" + name + "/pending", Rule: algo.RecordRule, MaxBytes: memoryCap, NeverLift: true})
	return &pendingLogins{table, key}, err
}

func (p *pendingLogins) account(ctx context.Context, session string) (account string, found bool, err error) {
	ops := []store.Op{{Limit: p.table, Key: p.key.Tag("session", session), Verb: store.Get}}
	if _, err := store.Apply(ctx, ops); err != nil {
		return "", false, err
	}
	name, found := p.key.Open(ops[0].Key, []byte(ops[0].Found))
	return string(name), found, nil
}

func (p *pendingLogins) remember(ctx context.Context, session, account string) error {
	key := p.key.Tag("session", session)
	_, err := store.Apply(ctx, []store.Op{{Limit: p.table, Key: key, Verb: store.Put, Value: string(p.key.Seal(key, []byte(account))), TTL: pendingTTL}})
	return err
}

func (p *pendingLogins) forget(ctx context.Context, session string) error {
	_, err := store.Apply(ctx, []store.Op{{Limit: p.table, Key: p.key.Tag("session", session), Verb: store.Put}})
	return err
}

// session returns the app's session cookie, or "".
func (q *loginRequest) session() (string, error) {
	if q.pending == nil {
		return "", nil
	}
	switch values := evidence.SentCookies(q.r, q.Settings.Code.SessionCookie); len(values) {
	case 0:
		return "", nil
	case 1:
		return values[0], nil
	}
	return "", errTwoSessions
}

// forgetPending comes before each password, which may hand the session to another account.
func (q *loginRequest) forgetPending() error {
	session, err := q.session()
	if session == "" {
		return err
	}
	return q.pending.forget(context.WithoutCancel(q.r.Context()), session)
}

// notePending ties the session that an answer leaves the client with to an account.
func (q *loginRequest) notePending(a *evidence.Answer, account string) {
	if q.pending == nil {
		return
	}
	session := evidence.PlainValue(a.NewCookie(q.Settings.Code.SessionCookie))
	if session == "" {
		session, _ = q.session() // two sessions are as good as none
	}
	if session == "" {
		return
	}
	if err := q.pending.remember(context.WithoutCancel(q.r.Context()), session, account); err != nil {
		q.warn("cannot note a login that waits for a code, so its code will be refused", err)
	}
}

func (q *loginRequest) pendingAccount() (account string, found bool, err error) {
	session, err := q.session()
	if session == "" {
		return "", false, err
	}
	return q.pending.account(q.r.Context(), session)
}

func (q *loginRequest) serveCode() { q.servePendingCode(credentials{}) }

// servePendingCode charges a code to the account that its session is waiting for.
func (q *loginRequest) servePendingCode(sent credentials) {
	account, found, err := q.pendingAccount()
	if err != nil {
		q.reject(err)
		return
	}
	if !found || sent.hasAccount && sent.account != account {
		q.refuseTo(q.loginPage(), httpreply.Problem{Status: http.StatusBadRequest, Detail: "No sign-in is waiting for a code. Enter the password again first."})
		return
	}
	defer q.endCoalescing()
	if !q.coalesce(sent) || !q.beginCode(account) {
		return
	}
	literal := q.code.at.Literal(q.request)
	q.forward(func(a *evidence.Answer) outcomes {
		outcome := provenIf(literal, a.JudgeCode(q.Settings))
		if outcome != login.Success {
			q.followSession(a, account)
			return outcomes{code: outcome}
		}
		q.noteAccount(a, account)
		if err := q.forgetPending(); err != nil {
			q.warn("cannot forget a login that waited for a code", err)
		}
		return outcomes{code: outcome}
	}, &q.Settings.Code.Success, &q.Settings.Code.Pending)
}

// serveCodePage passes on a request for the page that asks for the code. Many apps never
// look at the method, so one that brings a body to the code's own path is a guess.
func (q *loginRequest) serveCodePage() {
	if q.code.anyMethod.Wide(q.request) && !q.Settings.Code.SharesPath && (q.r.ContentLength != 0 || q.mayHoldCode()) {
		q.serveCode()
		return
	}
	account, found, _ := q.pendingAccount() // the code's own request reports any error
	if !found {
		q.pass(q.w, q.r)
		return
	}
	q.watch(q.r, func(a *evidence.Answer) { q.followSession(a, account) })
}

// followSession keeps up with an app that changes its session cookie with every answer.
func (q *loginRequest) followSession(a *evidence.Answer, account string) {
	if a.NewCookie(q.Settings.Code.SessionCookie) != "" {
		q.notePending(a, account)
	}
}
