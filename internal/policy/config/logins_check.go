package config

import (
	"net/http"
	"slices"
)

// check notes what an entry lacks once its preset and its own fields are read, and
// fills in the parts that follow from others.
func (l *Login) check(n node) {
	if l.Form != nil {
		l.Form.check(n)
		for _, match := range l.matches() {
			if match.Hosts == nil {
				match.Hosts = l.Form.Hosts
			}
		}
	}
	if l.Code != nil {
		l.Code.check(n, l.Form)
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
	if c.Pending.IsZero() && c.Paths != nil {
		c.Pending.RedirectsTo = slices.Clone(c.Paths)
	}
	if c.Success.IsZero() {
		c.Success = form.Success
	}
	if c.SessionCookie == "" {
		c.SessionCookie = form.Success.SetsCookie
	}
	switch {
	case c.Paths == nil:
		n.fail("second_factor has no path", "add match: {method: POST, path: /code} to it")
	case slices.ContainsFunc(c.Paths, func(path string) bool { return slices.Contains(form.Paths, path) }):
		n.fail("second_factor has the password's path", "name the path that takes the code; a code that comes with the password needs no second_factor")
	case c.SessionCookie == "" || c.SessionCookie[len(c.SessionCookie)-1] == '*':
		n.fail("second_factor needs the cookie that ties a code to its password", "add session_cookie: session to it")
	}
}
