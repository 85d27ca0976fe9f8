package gate

import (
	"context"
	"net/http"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/rules"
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
	table  *store.Limit
	sealer *sealer
}

func newPendingLogins(st store.Store, sealer *sealer, name string, memoryCap int64) (*pendingLogins, error) {
	table, err := st.Bind(store.Spec{Name: "login/" + name + "/pending", Rule: algo.RecordRule, MaxBytes: memoryCap, NeverLift: true})
	return &pendingLogins{table, sealer}, err
}

func (p *pendingLogins) account(ctx context.Context, session string) (account string, found bool, err error) {
	ops := []store.Op{{Limit: p.table, Key: p.sealer.tag("session", session), Verb: store.Get}}
	if _, err := store.Apply(ctx, ops); err != nil {
		return "", false, err
	}
	account, found = p.sealer.open(ops[0].Key, []byte(ops[0].Found))
	return account, found, nil
}

func (p *pendingLogins) remember(ctx context.Context, session, account string) error {
	key := p.sealer.tag("session", session)
	_, err := store.Apply(ctx, []store.Op{{Limit: p.table, Key: key, Verb: store.Put, Value: string(p.sealer.seal(key, account)), TTL: pendingTTL}})
	return err
}

func (p *pendingLogins) forget(ctx context.Context, session string) error {
	_, err := store.Apply(ctx, []store.Op{{Limit: p.table, Key: p.sealer.tag("session", session), Verb: store.Put}})
	return err
}

// session returns the app's session cookie, or "".
func (q *loginRequest) session() (string, error) {
	switch values := sentCookies(q.r, q.Settings.Code.SessionCookie); len(values) {
	case 0:
		return "", nil
	case 1:
		return values[0], nil
	}
	return "", errTwoSessions
}

// forgetPending comes before each password, which may hand the session to another account.
func (q *loginRequest) forgetPending() error {
	if q.pending == nil {
		return nil
	}
	session, err := q.session()
	if session == "" {
		return err
	}
	return q.pending.forget(q.r.Context(), session)
}

// notePending ties the session that an answer leaves the client with to an account.
func (q *loginRequest) notePending(a answer, account string) {
	session := plainValue(a.newCookie(q.Settings.Code.SessionCookie))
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

func (q *loginRequest) serveCode() {
	account, found, err := q.pendingAccount()
	if err != nil {
		q.reject(err)
		return
	}
	if !found {
		q.refuseUnlinkedCode()
		return
	}
	attempt := q.begin(q.BeginCode, credentials{account: account}, false)
	if attempt == nil {
		return
	}
	literal := q.code.at.Literal(q.request)
	q.forward(attempt, func(a answer) login.Outcome {
		outcome := provenIf(literal, judgeCode(q.Settings, a))
		if outcome != login.Success {
			q.followSession(a, account)
		} else if err := q.forgetPending(); err != nil {
			q.warn("cannot forget a login that waited for a code", err)
		}
		return outcome
	})
}

func (q *loginRequest) refuseUnlinkedCode() {
	problem := httpreply.Problem{Status: http.StatusBadRequest, Detail: "No sign-in is waiting for a code. Enter the password again first."}
	if q.Settings.Shadow || !httpreply.WantsPage(q.r) {
		q.refuse(problem)
		return
	}
	noteUnreached(q.w)
	showMessage(q.w, problem.Status, "Please sign in again", problem.Detail, q.loginPage())
}

// serveCodePage passes on a request for the page that asks for the code.
func (q *loginRequest) serveCodePage() {
	account, found, _ := q.pendingAccount() // the code's own request reports any error
	q.watch(func(a answer, _ bool) {
		if found {
			q.followSession(a, account)
		}
	})
}

// followSession keeps up with an app that changes its session cookie with every answer.
func (q *loginRequest) followSession(a answer, account string) {
	if a.newCookie(q.Settings.Code.SessionCookie) != "" {
		q.notePending(a, account)
	}
}
