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

// turnAway answers an attempt that the guard has refused.
func (v *visit) turnAway(decision login.Decision, account string) {
	problem := httpreply.Problem{Status: http.StatusTooManyRequests, RetryAfter: decision.RetryAfter}
	body := refusal{
		Type:  "https://iana.org/assignments/http-problem-types#abnormal-usage-detected",
		Title: http.StatusText(problem.Status), Status: problem.Status,
		Verdict: decision.Verdict, RetryAfter: problem.Seconds(), ChallengeFor: store.Seconds(decision.ChallengeFor),
		Detail: "Too many failed logins. Try again in " + httpreply.WaitInWords(problem.Seconds()) + ".",
	}
	subject := v.subject(account)
	if decision.Verdict == login.Challenge {
		issued, err := v.Challenger.Issue(subject)
		if err != nil {
			v.reject(err)
			return
		}
		body.Challenge = &issued
		body.Detail += " Or solve the challenge, and send the answer in " + answerHeader + "."
	}

	noteUnreached(v.w)
	problem.SetHeaders(v.w.Header(), v.r)
	switch {
	case !httpreply.WantsPage(v.r):
		v.w.Header().Set("Content-Type", httpreply.ProblemJSON)
		v.w.WriteHeader(problem.Status)
		_ = json.NewEncoder(v.w).Encode(body) // a client that has gone cannot be told
	case body.Challenge != nil:
		v.showChallenge(*body.Challenge, subject, body.RetryAfter)
	default:
		showWait(v.w, body.RetryAfter, decision.Reason == login.StalePassword, v.lastPage())
	}
}

// lastPage is where a browser can try again: the page that sent the form.
func (v *visit) lastPage() string {
	if isSafe(v.r.Method) && hasBasic(v.r.Header) {
		return localPath(v.r.URL.RequestURI())
	}
	if from, err := url.Parse(v.r.Referer()); err == nil && from.Host == v.r.Host && from.Path != "/" && !strings.HasPrefix(from.Path, ownPaths) {
		return localPath(from.RequestURI())
	}
	if v.Settings.Form != nil && v.Settings.Form.Page == "" && v.r.Referer() == "" { // most forms are sent to their own page
		return localPath(v.r.URL.EscapedPath())
	}
	return v.loginPage()
}

// loginPage is the form's page, where that is known, or else the site's first.
func (d *door) loginPage() string {
	if form := d.Settings.Form; form != nil && form.Page != "" {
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
