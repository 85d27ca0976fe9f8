package config

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/login"
)

// Login is one entry of logins: one set of budgets, and the ways in that spend them.
// An entry with neither Form nor Basic serves the API alone.
type Login struct {
	Name   string
	At     Position
	Preset string

	Shadow    bool
	Policy    login.Policy
	Challenge challenge.Settings
	Names     string // whose rules say that two names are one account: default or wordpress

	Form  *LoginForm
	Code  *LoginCode // only with a Form
	Basic *LoginBasic
	Block *Match // ways in that cannot be guarded
	// OtherChecks are the requests that check a password and name no account. They need a Form.
	OtherChecks []LoginCheck
}

// AtGateway reports whether the gateway has any request to guard for the login.
func (l *Login) AtGateway() bool { return len(l.matches()) > 0 }

// LoginForm is a request that carries a name and a password.
type LoginForm struct {
	Match
	Account  KeyPart
	Password KeyPart // with an empty Name, the password is not read
	// Pages show a login form, so a redirect to one is no success. Browsers are sent to the first.
	Pages []string

	OnlyURLEncoded bool // other kinds of body are refused
	OtherForms     bool // a request with neither field passes

	Success, Neutral Evidence
}

// LoginCode is the request that brings a one-time code, after a right password or with it.
type LoginCode struct {
	Match
	// Fields are where a request to the password's path may hold a code.
	Fields []KeyPart
	// Named says that the policy gave the Fields, and SharesPath that codes go to the password's path.
	Named, SharesPath bool

	SessionCookie string   // empty only if every code comes with the password
	Pending       Evidence // in the answer to the password
	Success       Evidence // in the answer to the code
}

// LoginCheck is a request that asks for the password again, as a change of password does.
type LoginCheck struct {
	Match
	// Key is the field whose value the guesses are counted under, such as a mailed token.
	// With an empty Name, they count against the account that is signed in.
	Key     KeyPart
	Success Evidence
}

// LoginBasic is the requests whose Basic credentials are guarded.
type LoginBasic struct {
	Match
	Tokens           *regexp.Regexp // passwords that the app takes with any name
	CodeHeader       string         // holds a one-time code that goes with the password
	TestPage         string         // an escaped path and query that demands the credentials, and does nothing else
	Retest           []string       // exact paths at which a right password can get the same 401 as a wrong one
	OtherCredentials []string       // all the headers but Cookie that can stand in for a wrong password; nil if unknown
	Success, Neutral Evidence
}

// readLogins runs after every other field has been read.
func (s *Settings) readLogins(list node) {
	taken := names{}
	list.each(func(n node) {
		n.name = "a login"
		l := Login{At: n.position(), Policy: login.DefaultPolicy()}
		if n.passes(l.read) {
			l.check(n)
		}
		taken.claim(n, "the login", l.Name)
		s.Logins = append(s.Logins, l)
	})
	if !list.empty() && s.Store.URL != "" && s.Secret == "" {
		list.fail("logins on Redis need a secret that all instances share", "add secret: ${WEIR_SECRET}, and set it to the output of openssl rand -hex 32")
	}
}

func (l *Login) read(n node) {
	if n.isMap() {
		l.readPreset(n)
	}
	var presetPaths []string
	if l.Form != nil {
		presetPaths = l.Form.Paths
	}
	found := n.fields(l.fields(), "name: app")
	if presetPaths != nil && !found["form_page"].present() && !slices.Equal(presetPaths, l.Form.Paths) {
		l.Form.Pages = nil // they went with the preset's path
	}
	if found["base_path"].present() && !found["preset"].present() {
		found["base_path"].fail("base_path moves a preset's paths, and there is no preset", "write the whole path in match")
	}
}

func (l *Login) fields() fields {
	form := func(read func(*LoginForm) func(node)) func(node) {
		return func(n node) { read(made(&l.Form))(n) }
	}
	known := fields{
		"name":      parsed(&l.Name, parseName),
		"preset":    func(node) {},
		"base_path": func(node) {},
		"shadow":    boolean(&l.Shadow),
		"policy":    func(n node) { readLoginPolicy(n, &l.Policy) },
		"challenge": func(n node) { readChallenge(n, &l.Challenge) },
		"names":     oneOf(&l.Names, "default", "wordpress"),

		"match":           form(func(f *LoginForm) func(node) { return f.read }),
		"account":         form(func(f *LoginForm) func(node) { return parsed(&f.Account, parseCredential) }),
		"password":        form(func(f *LoginForm) func(node) { return parsed(&f.Password, parseCredential) }),
		"form_page":       form(func(f *LoginForm) func(node) { return someOf(&f.Pages, parsePage) }),
		"only_urlencoded": form(func(f *LoginForm) func(node) { return boolean(&f.OnlyURLEncoded) }),
		"other_forms":     form(func(f *LoginForm) func(node) { return boolean(&f.OtherForms) }),
		"success":         form(func(f *LoginForm) func(node) { return f.Success.read }),
		"neutral":         form(func(f *LoginForm) func(node) { return f.Neutral.read }),

		"second_factor": part(&l.Code, (*LoginCode).read, "{match: {path: /code}}"),
		"basic":         part(&l.Basic, (*LoginBasic).read, "{match: {path: /api}}"),
		"block":         part(&l.Block, (*Match).read, "{path: /xmlrpc.php}"),
		"other_checks":  l.readOtherChecks,
	}
	if l.Form == nil && l.Basic != nil { // with no form, these describe the Basic requests
		known["match"], known["success"], known["neutral"] = l.Basic.Match.read, l.Basic.Success.read, l.Basic.Neutral.read
		known["test_page"] = parsed(&l.Basic.TestPage, parseTestPage)
	}
	return known
}

func made[T any](target **T) *T {
	if *target == nil {
		*target = new(T)
	}
	return *target
}

// part reads a mapping over what a preset said. "false" removes the part.
func part[T any](target **T, read func(*T, node), example string) func(node) {
	return func(n node) {
		if n.isMap() {
			read(made(target), n)
		} else {
			wantFalse(n, example)
			*target = nil
		}
	}
}

// wantFalse reads a single value that stands where a mapping belongs.
func wantFalse(n node, instead string) {
	if text, ok := n.scalar(); ok && !strings.EqualFold(text, "false") {
		n.fail(n.name+" takes fields", "write "+instead+", or false to go without")
	}
}

func (c *LoginCode) read(n node) {
	n.fields(fields{
		"match":          c.Match.read,
		"code":           someOf(&c.Fields, parseCredential),
		"session_cookie": parsed(&c.SessionCookie, parseCookieName),
		"pending":        c.Pending.read,
		"success":        c.Success.read,
	})
}

// readOtherChecks replaces a preset's list. "false" removes it.
func (l *Login) readOtherChecks(list node) {
	l.OtherChecks = nil
	list.each(func(n node) {
		if !n.isMap() {
			wantFalse(n, "[{match: {method: POST, path: /account/password}}]")
			return
		}
		var c LoginCheck
		n.fields(fields{
			"match":   c.read,
			"key":     parsed(&c.Key, parseCredential),
			"success": c.Success.read,
		})
		l.OtherChecks = append(l.OtherChecks, c)
	})
}

func (b *LoginBasic) read(n node) {
	if b.Success.IsZero() {
		b.Success.Status = Statuses{{200, 399}}
	}
	n.fields(fields{
		"match":       b.Match.read,
		"success":     b.Success.read,
		"neutral":     b.Neutral.read,
		"tokens":      parsed(&b.Tokens, regexp.Compile),
		"code_header": parsed(&b.CodeHeader, parseHeaderName),
		"test_page":   parsed(&b.TestPage, parseTestPage),

		"retest":            someOf(&b.Retest, parsePath),
		"other_credentials": someOf(&b.OtherCredentials, parseHeaderName),
	})
}

func readChallenge(n node, c *challenge.Settings) {
	provider := oneOf(&c.Provider, "altcha", "turnstile", "hcaptcha", "recaptcha")
	whole := func(n node) {
		n.fields(fields{
			"provider":   provider,
			"work":       number(&c.Work, 1, 1<<40),
			"site_key":   text(&c.SiteKey),
			"secret":     secret(&c.Secret, 1),
			"verify_url": text(&c.VerifyURL),
			"hostnames":  someOf(&c.Hostnames, parseText),
			"action":     text(&c.Action),
		})
	}
	if n.isMap() && n.passes(whole) || !n.isMap() && n.passes(provider) {
		n.check(c.Validate())
	}
}

func parseCredential(text string) (KeyPart, error) {
	part, err := ParseKeyPart(text)
	if err != nil || part.Kind != KeyField && part.Kind != KeyQuery && part.Kind != KeyHeader {
		return part, fmt.Errorf(`%q is not a place in a request: use field:NAME, query:NAME or header:NAME, as in "field:username"; for Basic, use preset: basic`, text)
	}
	return part, nil
}

// parsePage keeps a path as it is spelled, since browsers are sent to it.
func parsePage(text string) (string, error) {
	_, err := parsePath(text)
	return "/" + strings.TrimLeft(text, "/"), err
}

// parseTestPage returns the target of a request, which may have a query.
func parseTestPage(text string) (string, error) {
	page, query, _ := strings.Cut(text, "?")
	page, err := parsePage(page)
	if strings.ContainsAny(query, " #") {
		err = fmt.Errorf("the query of %q has a space or a #: write them as %%20 and %%23", text)
	}
	return (&url.URL{Path: page, RawQuery: query}).RequestURI(), err
}

func parseCookieName(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) || text == "*" {
		return "", fmt.Errorf("%q is not a cookie's name: write one such as session", text)
	}
	return text, nil
}

func (l *Login) matches() (all []*Match) {
	if l.Form != nil {
		all = append(all, &l.Form.Match)
	}
	if l.Code != nil {
		all = append(all, &l.Code.Match)
	}
	if l.Basic != nil {
		all = append(all, &l.Basic.Match)
	}
	if l.Block != nil {
		all = append(all, l.Block)
	}
	for i := range l.OtherChecks {
		all = append(all, &l.OtherChecks[i].Match)
	}
	return all
}
