package evidence

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/policy/config"
)

// Destination returns the path that a redirect leads to, in a normal form.
func (a *Answer) Destination() (string, bool) {
	location := a.Header.Get("Location")
	if location == "" {
		return "", false
	}
	target, err := a.Request.URL.Parse(location)
	if err != nil { // as good as staying here
		target = a.Request.URL
	}
	return NormalPath(target.Path), true
}

// NormalPath spells a path so that two which a server may take for one compare equal.
func NormalPath(text string) string {
	text, _, _ = strings.Cut(text, ";")
	return strings.ToLower(path.Clean("/" + text))
}

func (a *Answer) redirectsTo(paths []string) bool {
	destination, redirects := a.Destination()
	return redirects && slices.ContainsFunc(paths, func(pattern string) bool {
		matches, _ := path.Match(NormalPath(pattern), destination) // a pattern that is malformed matches nothing
		return matches
	})
}

// usualForms are the last segments of the paths at which apps show a login form.
var usualForms = []string{"login", "log-in", "log_in", "logon", "signin", "sign-in", "sign_in"}

// usualComplaint is the query with which apps send a failure back to a form at any other path.
var usualComplaint = regexp.MustCompile(`(?i)[?&](login_)?(error|fail|failed)([=&#]|$)`)

// returnsToForm reports a redirect to the login form, which many apps send, with a new
// session cookie, for a wrong password. Where the form's page is not set, it guesses.
func (a *Answer) returnsToForm(form *config.LoginForm) bool {
	destination, redirects := a.Destination()
	switch {
	case !redirects:
		return false
	case a.redirectsTo(form.Paths):
		return true
	case form.Pages != nil:
		return slices.ContainsFunc(form.Pages, func(page string) bool { return destination == NormalPath(page) })
	}
	parent, last := path.Split(destination)
	last, _, _ = strings.Cut(last, ".")
	return slices.Contains(usualForms, last) || usualComplaint.MatchString(a.Header.Get("Location")) ||
		last == "new" && strings.HasPrefix(parent, NormalPath(a.Request.URL.Path))
}
