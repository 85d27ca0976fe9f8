package evidence

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/policy/rules/fields"
)

// NewCookie returns the value that a browser would be left with, if the answer set it,
// it is not empty or expired, and the request did not carry it. A name may end in "*".
func (a *Answer) NewCookie(name string) (value string) {
	prefix, anyEnding := strings.CutSuffix(name, "*")
	for _, line := range a.Header["Set-Cookie"] {
		cookie, err := http.ParseSetCookie(line)
		if err != nil || cookie.Name != name && (!anyEnding || !strings.HasPrefix(cookie.Name, prefix)) {
			continue
		}
		if value = cookie.Value; isDeletion(cookie) || slices.Contains(SentCookies(a.Request, cookie.Name), PlainValue(cookie.Value)) {
			value = ""
		}
	}
	return value
}

func isDeletion(cookie *http.Cookie) bool {
	if value, _ := url.QueryUnescape(cookie.Value); cookie.MaxAge < 0 || value != "" && strings.TrimSpace(value) == "" {
		return true
	}
	// A date that cannot be read leaves the zero time, and so proves nothing either.
	return cookie.MaxAge == 0 && cookie.RawExpires != "" && !expiry(cookie).After(time.Now())
}

// expiry also reads the two older forms of date, which net/http's cookies do not.
func expiry(cookie *http.Cookie) time.Time {
	if older, err := http.ParseTime(cookie.RawExpires); err == nil {
		return older
	}
	return cookie.Expires
}

// SentCookies returns every value that some app could find for a cookie in a request,
// including those that net/http would drop as malformed.
func SentCookies(r *http.Request, name string) (values []string) {
	lines := slices.Clone(r.Header["Cookie"])
	for pair := range strings.SplitSeq(strings.Join(lines, ";"), ";") {
		// Older parsers also start a new cookie after a comma or a space.
		if words := strings.Fields(strings.ReplaceAll(pair, ",", " ")); len(words) > 1 {
			lines = append(lines, words[1:]...)
		}
	}
	for _, cookie := range fields.AppendCookies(nil, http.Header{"Cookie": lines}, name) {
		values = append(values, cookie.Value)
	}
	return values
}

// PlainValue returns what SentCookies will find once a client sends a value back.
func PlainValue(value string) string { return fields.Unescape(strings.TrimSpace(value)) }
