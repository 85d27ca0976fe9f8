package config

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// check notes what an entry lacks once its preset and its own fields are read, and
// fills in the parts that follow from others.
func (l *Login) check(n node) {
	if l.Form != nil {
		l.Form.check(n)
		if l.Code != nil && l.Code.Paths == nil && l.Code.Fields != nil {
			l.Code.Match = l.Form.Match
		}
		for _, match := range l.matches() {
			if match.Hosts == nil {
				match.Hosts = l.Form.Hosts
			}
		}
	}
	if l.Code != nil {
		l.Code.check(n, l.Form)
	}
	for i := range l.OtherChecks {
		l.OtherChecks[i].check(n, l.Form)
	}
	if l.Basic != nil && (l.Basic.Success.Status.Has(http.StatusUnauthorized) || l.Basic.Neutral.Status.Has(http.StatusUnauthorized)) {
		n.fail("401 is how Basic says that a password is wrong", "leave it out of success and neutral")
	}
	if l.Block != nil && l.Block.Paths == nil {
		n.fail("block names no path, and would close the whole site", "write block: {path: /xmlrpc.php}, or block: false")
	}
}

func (f *LoginForm) check(n node) {
	if f.Paths == nil {
		n.fail("the login has no path", "add match: {method: POST, path: /session}, or a preset")
	}
	if f.Account.Name == "" {
		n.fail("account is missing in a login", `add account: "field:username"`)
	} else if f.Account == f.Password {
		n.fail("account and password are the same field", `write password: "field:password"`)
	}
	if f.Success.IsZero() {
		n.fail("success is missing in a login, so every attempt would count as a failure", "add success: {status: [302, 303], sets_cookie: session}")
	}
	if f.Success.Status.Has(http.StatusUnauthorized) {
		n.fail("401 cannot prove that a password was right", "name the statuses of a success, such as status: [302, 303]")
	}
}

func (c *LoginCode) check(n node, form *LoginForm) {
	if form == nil {
		n.fail("second_factor follows a login form, and there is none", "add match, account, password and success")
		return
	}
	c.Named = c.Fields != nil
	c.SharesPath = slices.ContainsFunc(c.Paths, func(path string) bool { return slices.Contains(form.Paths, path) })
	if c.SharesPath && !c.Named {
		for _, name := range usualCodeFields {
			c.Fields = append(c.Fields, KeyPart{Kind: KeyField, Name: name})
		}
	}
	if c.Pending.IsZero() && !c.SharesPath {
		c.Pending.RedirectsTo = slices.Clone(c.Paths)
	}
	if c.Success.IsZero() {
		c.Success = form.Success
	}
	c.SessionCookie = cmp.Or(c.SessionCookie, form.Success.SetsCookie)
	switch {
	case c.Paths == nil:
		n.fail("second_factor has no path", `add match: {method: POST, path: /code} to it, or code: "field:otp" if the code goes to the password's path`)
	case slices.Contains(c.Fields, form.Account) || slices.Contains(c.Fields, form.Password):
		n.fail("second_factor's code is in the field of the name or the password", `name its own field, as in code: "field:otp"`)
	case c.Fields != nil && form.Password.Name == "":
		n.fail("a code cannot be told from a password whose field is not named", `add password: "field:password"`)
	case c.SharesPath && (c.SessionCookie == "" || c.Pending.IsZero()):
		c.SessionCookie = "" // each code comes with the password
	case c.SessionCookie == "" || strings.HasSuffix(c.SessionCookie, "*"):
		n.fail("second_factor needs the cookie that ties a code to its password", "add session_cookie: session to it")
	}
}

// usualCodeFields are where a code is looked for if the policy does not say.
var usualCodeFields = []string{"code", "otp", "totp", "passcode", "otp_code", "otp_token", "otp_attempt", "totp_code", "mfa_code", "two_factor_code", "verification_code"}

func (c *LoginCheck) check(n node, form *LoginForm) {
	if form == nil {
		n.fail("other_checks go with a login form, and there is none", "add match, account, password and success")
		return
	}
	if c.Paths == nil {
		n.fail("an item of other_checks has no path", "add match: {method: POST, path: /account/password} to it")
	}
}
