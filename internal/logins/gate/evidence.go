package gate

import (
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server/proxy"
	"github.com/weir/weir/login"
)

// answer is the head of the app's response to a request.
type answer struct {
	request *http.Request
	status  int
	header  http.Header
}

// judgeForm reads the answer to a password that was sent to the literal login path.
func judgeForm(l *config.Login, a answer) login.Outcome {
	switch {
	case a.returnsToForm(l.Form):
	case l.Code != nil && a.shows(&l.Code.Pending):
		return login.SecondFactor
	case l.Code != nil && a.redirectsTo(l.Code.Paths):
	case a.shows(&l.Form.Success):
		return login.Success
	}
	if a.shows(&l.Form.Neutral) {
		return login.Neutral
	}
	return a.failure()
}

// failure is the outcome of an answer that proves nothing. It is always charged; but
// after an error of the app's, the password may well be right and must not count as stale.
func (a answer) failure() login.Outcome {
	if inTrouble(a.status) {
		return login.Unclear
	}
	return login.Failure
}

func inTrouble(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == proxy.StatusClientLeft
}

// judgeCode reads the answer to a code that was sent to the literal path for codes.
func judgeCode(l *config.Login, a answer) login.Outcome {
	if a.shows(&l.Code.Success) && !a.returnsToForm(l.Form) && !a.redirectsTo(l.Code.Paths) && !a.redirectsTo(l.Code.Pending.RedirectsTo) {
		return login.Success
	}
	return a.failure()
}

// judgeBasic reads the answer to Basic credentials, and has a seeming success tested.
// An unclear answer locks no valid client out: the guard charges a password once.
func judgeBasic(basic *config.LoginBasic, a answer, test func() finding) login.Outcome {
	found := unknown
	if a.shows(&basic.Success) {
		found = test()
	}
	switch {
	case found == proven:
		return login.Success
	case found == doubted: // never neutral: the missing device cookie tells the client that its guess was wrong
		return login.Unclear
	case a.shows(&basic.Neutral):
		return login.Neutral
	case a.status == http.StatusUnauthorized:
		return login.Failure
	}
	return login.Unclear
}

func (a answer) shows(e *config.Evidence) bool {
	return !e.IsZero() &&
		(e.Status.Has(a.status) || e.Status == nil && a.status < http.StatusBadRequest) &&
		(e.SetsCookie == "" || a.newCookie(e.SetsCookie) != "") &&
		(e.SetsHeader == "" || a.header.Get(e.SetsHeader) != "") &&
		(e.RedirectsTo == nil || a.redirectsTo(e.RedirectsTo))
}

// destination returns the path that a redirect leads to, in a normal form.
func (a answer) destination() (string, bool) {
	location := a.header.Get("Location")
	if location == "" {
		return "", false
	}
	target, err := a.request.URL.Parse(location)
	if err != nil { // as good as staying here
		target = a.request.URL
	}
	return normalPath(target.Path), true
}

func normalPath(text string) string {
	text, _, _ = strings.Cut(text, ";")
	return strings.ToLower(path.Clean("/" + text))
}

func (a answer) redirectsTo(paths []string) bool {
	destination, redirects := a.destination()
	return redirects && slices.ContainsFunc(paths, func(pattern string) bool {
		matches, _ := path.Match(normalPath(pattern), destination) // a pattern that is malformed matches nothing
		return matches
	})
}

// usualForms are the last segments of the paths at which apps show a login form.
var usualForms = []string{"login", "log-in", "log_in", "logon", "signin", "sign-in", "sign_in"}

// usualComplaint is the query with which apps send a failure back to a form at any other path.
var usualComplaint = regexp.MustCompile(`(?i)[?&](login_)?(error|fail|failed)([=&#]|$)`)

// returnsToForm reports a redirect to the login form, which many apps send, with a new
// session cookie, for a wrong password. Where the form's page is not set, it guesses.
func (a answer) returnsToForm(form *config.LoginForm) bool {
	destination, redirects := a.destination()
	switch {
	case !redirects:
		return false
	case a.redirectsTo(form.Paths):
		return true
	case form.Page != "":
		return destination == normalPath(form.Page)
	}
	parent, last := path.Split(destination)
	last, _, _ = strings.Cut(last, ".")
	return slices.Contains(usualForms, last) || usualComplaint.MatchString(a.header.Get("Location")) ||
		last == "new" && strings.HasPrefix(parent, normalPath(a.request.URL.Path))
}
