package gate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/rules/fields"
	"github.com/weir/weir/login"
)

func (q *loginRequest) serveBasic() {
	basic := q.Settings.Basic
	sent, err := readBasic(q.r)
	if err != nil {
		q.reject(err)
		return
	}
	isToken := basic.Tokens != nil && basic.Tokens.MatchString(sent.password)
	if isToken { // the name is not checked, so a success must earn nothing at the account of that name
		sent.account += " (token)"
	}
	sent.code = strings.Join(q.r.Header[basic.CodeHeader], ",")
	if !q.beginPassword(sent) {
		return
	}
	if q.passwordAttempt.Verified() {
		q.forward(func(a *evidence.Answer) outcomes { return outcomes{password: probe{q, a.Request}.judgeVerified(a)} })
		return
	}
	q.forward(func(a *evidence.Answer) outcomes {
		return outcomes{password: probe{q, a.Request}.judge(a, isToken)}
	}, &basic.Success, &basic.Neutral)
}

// judgeVerified reads the answer to credentials that have just been proved, so that only a failure matters.
func (p probe) judgeVerified(a *evidence.Answer) login.Outcome {
	switch {
	case p.rejectsPassword(a):
		return login.Failure
	case a.InTrouble():
		return login.Neutral
	}
	return login.Success
}

// judge reads the answer to Basic credentials, and has the password tested where the answer
// leaves a doubt. An unclear answer locks no valid client out: the guard charges a password once.
func (p probe) judge(a *evidence.Answer, isToken bool) login.Outcome {
	basic := p.Settings.Basic
	if p.rejectsPassword(a) {
		return login.Failure
	}
	success, neutral := a.Shows(&basic.Success), a.Shows(&basic.Neutral)
	// An app may check the password and then fall back on another credential, so that the
	// status is the same either way while the page tells who is signed in.
	free := neutral && !p.hasOtherCredentials()
	found := unknown
	if success || !free && (neutral || basic.TestPage != "" && !a.InTrouble()) {
		found = p.test()
	}
	switch {
	case found == proven && (success || basic.TestPage != ""):
		return login.Success
	case found == proven:
		return login.Neutral
	// A doubted password is never neutral: the missing device cookie tells the client that its guess
	// was wrong. But a token's scope may leave the test page out, and nobody guesses one.
	case free && (found == unknown || isToken):
		return login.Neutral
	}
	return login.Unclear
}

// rejectsPassword reports a 401 that is about the password. One that asks for another scheme,
// or names another realm than the test page does, may be the answer to a right password too.
func (p probe) rejectsPassword(a *evidence.Answer) bool {
	asked := a.Header["Www-Authenticate"]
	switch page := p.Settings.Basic.TestPage; {
	case a.Status != http.StatusUnauthorized || p.retest != nil && p.retest.Wide(p.request):
		return false
	case asked == nil:
		return true
	case page != "":
		if usual := p.demand(page); usual != nil {
			return slices.Equal(asked, usual.Header["Www-Authenticate"])
		}
	}
	return slices.ContainsFunc(asked, mayBeBasic)
}

// hasOtherCredentials is false only if the password was the request's one way in.
func (p probe) hasOtherCredentials() bool {
	r, basic := p.original, p.Settings.Basic
	if hasAppCookie(r.Header) {
		return true
	}
	if basic.OtherCredentials != nil {
		return slices.ContainsFunc(basic.OtherCredentials, func(name string) bool { return fields.AppendHeader(nil, r.Header, name) != nil })
	}
	for name := range r.Header {
		if name != basic.CodeHeader && name != p.gate.settings.ClientHeader && !isOrdinaryHeader(name) {
			return true
		}
	}
	return r.URL.RawQuery != "" || r.ContentLength != 0
}

// ordinaryHeaders hold no credential but the Basic one, where the cookies are the gate's own.
var ordinaryHeaders = []string{
	"Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language", "Authorization", "Cache-Control", "Connection", "Content-Length",
	"Content-Type", "Cookie", "Depth", "Dnt", "Forwarded", "Origin", "Pragma", "Priority", "Range", "Referer", "Te",
	"Upgrade-Insecure-Requests", "User-Agent", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto",
	"X-Real-Ip", adviceHeader, answerHeader,
	// Balancers and CDNs put a new id in each request.
	"Cf-Ray", "Traceparent", "Tracestate", "X-Amz-Cf-Id", "X-Amzn-Trace-Id", "X-Cloud-Trace-Context", "X-Request-Id",
}

func isOrdinaryHeader(name string) bool {
	return slices.Contains(ordinaryHeaders, name) || strings.HasPrefix(name, "If-") || strings.HasPrefix(name, "Sec-Fetch-") || strings.HasPrefix(name, "Sec-Ch-")
}
