package gate

import (
	"strings"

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
	if codes := q.r.Header[basic.CodeHeader]; codes != nil { // each new code is a new guess
		sent.password += "\x00" + strings.Join(codes, ",")
	}
	attempt := q.begin(q.Begin, sent, true)
	if attempt == nil {
		return
	}
	if attempt.Verified() {
		q.forward(attempt, func(a answer) login.Outcome { return judgeBasic(basic, a, func() finding { return proven }) })
		return
	}
	p := q.newProbe() // before the proxy rewrites the request's headers
	q.forward(attempt, func(a answer) login.Outcome {
		return judgeBasic(basic, a, func() finding {
			found := p.test()
			if found == doubted && isToken { // its scope may leave the test page out, and nobody guesses one
				return unknown
			}
			return found
		})
	})
}
