package gate

import (
	"strings"

	"github.com/weir/weir/login"
)

func (v *visit) serveBasic() {
	basic := v.Settings.Basic
	sent, err := readBasic(v.r)
	if err != nil {
		v.reject(err)
		return
	}
	isToken := basic.Tokens != nil && basic.Tokens.MatchString(sent.password)
	if isToken { // the name is not checked, so a success must earn nothing at the account of that name
		sent.account += " (token)"
	}
	if codes := v.r.Header[basic.CodeHeader]; codes != nil { // each new code is a new guess
		sent.password += "\x00" + strings.Join(codes, ",")
	}
	attempt := v.begin(v.Begin, sent, true)
	if attempt == nil {
		return
	}
	if attempt.Verified() {
		v.forward(attempt, func(a answer) login.Outcome { return judgeBasic(basic, a, func() finding { return proven }) })
		return
	}
	p := v.newProbe() // before the proxy rewrites the request's headers
	v.forward(attempt, func(a answer) login.Outcome {
		return judgeBasic(basic, a, func() finding {
			found := p.test()
			if found == doubted && isToken { // its scope may leave the test page out, and nobody guesses one
				return unknown
			}
			return found
		})
	})
}
