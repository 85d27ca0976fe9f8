package gate

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/login"
)

const unavailable = "Logins cannot be checked at the moment."

// refusal is the problem (RFC 9457) that a program gets. It does not say which budget
// is spent, since that would tell how the account has been used.
type refusal struct {
	Type         string               `json:"type"`
	Title        string               `json:"title"`
	Status       int                  `json:"status"`
	Detail       string               `json:"detail"`
	Verdict      login.Verdict        `json:"verdict"`
	RetryAfter   int64                `json:"retry_after"`
	ChallengeFor int64                `json:"challenge_for,omitempty"`
	Challenge    *challenge.Challenge `json:"challenge,omitempty"`
}

// refuseAttempt answers an attempt that the guard has refused.
func (q *loginRequest) refuseAttempt(decision login.Decision, account string) {
	problem := httpreply.Problem{Status: http.StatusTooManyRequests, RetryAfter: decision.RetryAfter}
	body := refusal{
		Type:  "https://iana.org/assignments/http-problem-types#abnormal-usage-detected",
		Title: http.StatusText(problem.Status), Status: problem.Status,
		Verdict: decision.Verdict, RetryAfter: problem.Seconds(), ChallengeFor: store.Seconds(decision.ChallengeFor),
		Detail: "Too many failed logins. Try again in " + httpreply.WaitInWords(problem.Seconds()) + ".",
	}
	if account == unknownSession {
		body.Detail += " " + signInAgain
	}
	subject := q.subject(account)
	if decision.Verdict == login.Challenge {
		issued, err := q.Challenger.Issue(subject)
		if err != nil {
			q.reject(err)
			return
		}
		body.Challenge = &issued
		body.Detail += " Or solve the challenge, and send the answer in " + answerHeader + "."
	}

	problem.SetHeaders(q.w.Header(), q.r)
	switch {
	case !httpreply.WantsPage(q.r):
		q.w.Header().Set("Content-Type", httpreply.ProblemJSON)
		q.w.WriteHeader(problem.Status)
		_ = json.NewEncoder(q.w).Encode(body) // a client that has gone cannot be told
	case body.Challenge != nil:
		q.showChallenge(problem.Status, *body.Challenge, subject, q.lastPage(), body.RetryAfter)
	default:
		q.showWait(body, decision.Reason == login.StalePassword, account)
	}
}

// reject answers a request that cannot be judged.
func (q *loginRequest) reject(err error) {
	problem := admission.Problem(err)
	bodyProblem, unread := q.upstream.BodyProblem()
	switch {
	case errors.Is(err, fields.ErrTooLarge):
		problem.Status = http.StatusBadRequest
	case unread:
		problem = bodyProblem
	case errors.Is(err, login.ErrRequest):
		problem = httpreply.Problem{Status: http.StatusBadRequest, Detail: "The name is too long."}
	case problem.Status >= http.StatusInternalServerError:
		problem = httpreply.Problem{Status: problem.Status, Detail: unavailable}
	}
	q.warn("cannot judge a login request", err)
	q.refuse(problem)
}

func (q *loginRequest) refuse(problem httpreply.Problem) { q.refuseTo(q.lastPage(), problem) }

// refuseTo answers in the app's place, except in shadow mode.
func (q *loginRequest) refuseTo(back string, problem httpreply.Problem) {
	if q.Settings.Shadow {
		q.pass(q.w, q.r)
	} else {
		q.writeProblem(q.w, problem, back)
	}
}

// writeProblem gives a browser that sent a form the way back to it.
func (q *loginRequest) writeProblem(w http.ResponseWriter, problem httpreply.Problem, back string) {
	if q.isBasic || !httpreply.WantsPage(q.r) {
		problem.Write(w, q.r)
		return
	}
	problem.SetHeaders(w.Header(), q.r)
	heading := "You could not be signed in"
	if problem.Status >= http.StatusInternalServerError {
		heading = "Sign-in is not available just now"
	}
	showProblem(w, problem.Status, heading, problem.Detail, back)
}

// lastPage is where a browser can try again: the page that sent the form.
func (q *loginRequest) lastPage() string {
	if isSafe(q.r.Method) && hasBasic(q.r.Header) {
		return localPath(q.r.URL.RequestURI())
	}
	form := q.Settings.Form
	from, err := url.Parse(q.r.Referer())
	if err == nil && from.Host == q.r.Host && from.Path != "/" && !strings.HasPrefix(from.Path, ownPaths) && !q.onlyTakesForm(from.Path) {
		return localPath(from.RequestURI())
	}
	if form != nil && form.Pages == nil && q.r.Referer() == "" { // most forms are sent to their own page
		return localPath(q.r.URL.EscapedPath())
	}
	return q.loginPage()
}

// onlyTakesForm reports a path that takes the password, and is not the form's page. An app
// shows the form there after a wrong password, but a link to it may lead nowhere.
func (e *loginEndpoint) onlyTakesForm(path string) bool {
	form := e.Settings.Form
	is := func(other string) bool { return evidence.NormalPath(other) == evidence.NormalPath(path) }
	return form != nil && form.Pages != nil && slices.ContainsFunc(form.Paths, is) && !slices.ContainsFunc(form.Pages, is)
}

// loginPage is the form's page, where that is known, or else the site's first.
func (e *loginEndpoint) loginPage() string {
	if form := e.Settings.Form; form != nil && form.Pages != nil {
		return form.Pages[0]
	}
	return "/"
}

// localPath returns target if it can lead to no other site, or else "/".
func localPath(target string) string {
	if _, err := url.ParseRequestURI(target); err != nil || !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") || strings.Contains(target, `\`) {
		return "/"
	}
	return target
}
