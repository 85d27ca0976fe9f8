package gate

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/login"
)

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

	noteUnreached(q.w)
	problem.SetHeaders(q.w.Header(), q.r)
	switch {
	case !httpreply.WantsPage(q.r):
		q.w.Header().Set("Content-Type", httpreply.ProblemJSON)
		q.w.WriteHeader(problem.Status)
		_ = json.NewEncoder(q.w).Encode(body) // a client that has gone cannot be told
	case body.Challenge != nil:
		q.showChallenge(*body.Challenge, subject, body.RetryAfter)
	default:
		showWait(q.w, body.RetryAfter, decision.Reason == login.StalePassword, q.lastPage())
	}
}

// lastPage is where a browser can try again: the page that sent the form.
func (q *loginRequest) lastPage() string {
	if isSafe(q.r.Method) && hasBasic(q.r.Header) {
		return localPath(q.r.URL.RequestURI())
	}
	if from, err := url.Parse(q.r.Referer()); err == nil && from.Host == q.r.Host && from.Path != "/" && !strings.HasPrefix(from.Path, ownPaths) {
		return localPath(from.RequestURI())
	}
	if q.Settings.Form != nil && q.Settings.Form.Page == "" && q.r.Referer() == "" { // most forms are sent to their own page
		return localPath(q.r.URL.EscapedPath())
	}
	return q.loginPage()
}

// loginPage is the form's page, where that is known, or else the site's first.
func (e *loginEndpoint) loginPage() string {
	if form := e.Settings.Form; form != nil && form.Page != "" {
		return form.Page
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
