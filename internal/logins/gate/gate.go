// Package gate puts the login guard in front of an unmodified app. It finds the name and
// the password in a request, asks the guard, and reports the outcome that package
// evidence reads from the app's answer.
package gate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/httpreply/page"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/seal"
)

// Paths that the gate answers itself, wherever the policy has a login.
const (
	ownPaths      = "/.weir/"
	challengePath = ownPaths + "challenge"
	scriptPath    = ownPaths + "login.js"
)

// Gate guards the logins of one policy. It is safe for concurrent use.
type Gate struct {
	set       *registry.Set
	settings  *config.Settings
	endpoints []*loginEndpoint
}

// loginEndpoint is one login, as the gateway meets it.
type loginEndpoint struct {
	*registry.Entry
	gate *Gate

	form, code   *pathMatcher // nil where the login has no such request
	checks       []*pathMatcher
	basic, block *rules.Matcher
	retest       *rules.Matcher // nil if a 401 can be taken at its word everywhere
	codePages    *rules.Matcher // code's paths and what lies below them, with any method

	deviceCookie, proofCookie, accountCookie string

	challengePage *page.Layout
	key           *seal.Key
	pending       *pendingLogins // nil unless a code can come without its password
	failedProbes  *failedProbes
	inFlight      coalescer
}

// pathMatcher is a match in three widths.
type pathMatcher struct {
	within    *rules.Matcher // as the policy has it
	at        *rules.Matcher // without what lies below its paths
	anyMethod *rules.Matcher // like at, with any method
}

func newPathMatcher(match config.Match) *pathMatcher {
	m := &pathMatcher{within: rules.NewMatcher(match)}
	match.Exact = true
	m.at = rules.NewMatcher(match)
	match.Methods = nil
	m.anyMethod = rules.NewMatcher(match)
	return m
}

// New returns the gate for a set of guards, which were made from the same settings.
func New(set *registry.Set, settings *config.Settings) (*Gate, error) {
	g := &Gate{set: set, settings: settings}
	for _, entry := range set.All() {
		if entry.Settings.AtGateway() {
			e, err := g.newEndpoint(entry)
			if err != nil {
				return nil, err
			}
			g.endpoints = append(g.endpoints, e)
		}
	}
	return g, nil
}

func (g *Gate) newEndpoint(entry *registry.Entry) (e *loginEndpoint, err error) {
	l := entry.Settings
	e = &loginEndpoint{Entry: entry, gate: g, challengePage: challengeLayout(entry.Challenger.Widget())}
	if e.key, err = seal.ForGate(g.set.Secret, l.Name); err != nil {
		return nil, err
	}
	suffix := e.key.Tag("cookies", "")[:8]
	e.deviceCookie, e.proofCookie, e.accountCookie = cookiePrefix+"device_"+suffix, cookiePrefix+"proof_"+suffix, cookiePrefix+"account_"+suffix
	if l.Form != nil {
		e.form = newPathMatcher(l.Form.Match)
	}
	for _, check := range l.OtherChecks {
		e.checks = append(e.checks, newPathMatcher(check.Match))
	}
	if l.Basic != nil {
		e.basic = rules.NewMatcher(l.Basic.Match)
		if e.failedProbes, err = newFailedProbes(); err != nil {
			return nil, err
		}
	}
	if l.Basic != nil && l.Basic.Retest != nil {
		e.retest = rules.NewMatcher(config.Match{Paths: l.Basic.Retest, Exact: true})
	}
	if l.Block != nil {
		e.block = rules.NewMatcher(*l.Block)
	}
	if l.Code != nil {
		e.code = newPathMatcher(l.Code.Match)
		e.codePages = rules.NewMatcher(config.Match{Hosts: l.Code.Hosts, Paths: l.Code.Paths})
	}
	if l.Code != nil && l.Code.SessionCookie != "" {
		e.pending, err = newPendingLogins(g.set.Store, e.key, l.Name, g.settings.Store.MemoryCap)
	}
	return e, err
}

// Covers reports whether a request is a login. Its answer must not say what is left of any limit.
func (g *Gate) Covers(request *rules.Request) bool {
	for _, e := range g.endpoints {
		if e.takesBasic(request) || e.form != nil && e.form.within.Wide(request) || e.code != nil && e.code.within.Wide(request) {
			return true
		}
	}
	return false
}

// Handle answers r, which request describes, or has upstream answer it. The forwarding
// headers must still be the client's.
func (g *Gate) Handle(w http.ResponseWriter, r *http.Request, request *rules.Request, upstream Upstream) {
	if len(g.endpoints) > 0 && strings.HasPrefix(request.Path, ownPaths) {
		g.serveOwn(w, r, request)
		return
	}
	var steps []step
	for _, e := range g.endpoints { // first, as it is in the app
		if e.takesBasic(request) {
			steps = append(steps, step{e, (*loginRequest).serveBasic, true})
		}
	}
	for _, e := range g.endpoints {
		if serve := e.choose(request); serve != nil {
			steps = append(steps, step{e, serve, false})
		}
	}
	if steps != nil {
		(&exchange{request: request, upstream: upstream}).run(w, r, steps)
	} else if failure := upstream.Forward(w, r); failure != nil {
		failure.write(w, r)
	}
}

func (e *loginEndpoint) takesBasic(request *rules.Request) bool {
	return e.basic != nil && hasBasic(request.Header) && e.basic.Wide(request)
}

// choose returns the handler for a request, or nil. Where the path for codes lies below
// the password's, only its literal spelling escapes the check of the password.
func (e *loginEndpoint) choose(request *rules.Request) func(*loginRequest) {
	switch {
	case e.block != nil && e.block.Wide(request):
		return (*loginRequest).serveBlocked
	case e.form == nil:
		return nil
	case e.code != nil && e.code.at.Literal(request) && !isSafe(request.Method) && !e.form.at.Literal(request):
		return (*loginRequest).serveCode
	case e.form.at.Wide(request):
		return (*loginRequest).serveForm
	case e.checkFor(request) >= 0:
		return (*loginRequest).serveOtherCheck
	case e.code != nil && !e.sharesPathWithCodes(request):
		if e.code.within.Wide(request) && (!isSafe(request.Method) || e.Settings.Code.Methods != nil) {
			return (*loginRequest).serveCode
		}
		if e.codePages.Wide(request) {
			return (*loginRequest).serveCodePage
		}
	}
	switch {
	case e.form.within.Wide(request):
		return (*loginRequest).serveForm
	case e.form.anyMethod.Wide(request):
		return (*loginRequest).serveOtherMethod
	}
	return nil
}

// sharesPathWithCodes reports a request to a path that takes both passwords and codes.
func (e *loginEndpoint) sharesPathWithCodes(request *rules.Request) bool {
	return e.Settings.Code.SharesPath && (e.form.within.Wide(request) || e.form.anyMethod.Wide(request))
}

// checkFor returns the index of the other check that a request is for, or -1.
func (e *loginEndpoint) checkFor(request *rules.Request) int {
	return slices.IndexFunc(e.checks, func(m *pathMatcher) bool { return m.within.Wide(request) })
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}
