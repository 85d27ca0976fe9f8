// Package gate puts the login guard in front of an unmodified app. It finds the
// name and the password in a request, asks the guard, and reads the outcome from the
// app's answer. A false success would refund a guess and earn trust for the victim's
// name, so it demands proof of a success and charges everything else.
package gate

import (
	"net/http"
	"strings"

	"github.com/weir/weir/internal/httpreply/page"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
)

// Paths that the gate answers itself, wherever the policy has a login.
const (
	ownPaths      = "/.weir/"
	challengePath = ownPaths + "challenge"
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
	basic, block *rules.Matcher
	formPages    *rules.Matcher // form's own paths, with any method
	codePages    *rules.Matcher // code's paths, with any method

	deviceCookie, proofCookie string
	challengePage             *page.Layout
	sealer                    *sealer
	pending                   *pendingLogins
	failedProbes              *failedProbes
}

// pathMatcher is a match, and the same match without what lies below its paths.
type pathMatcher struct{ within, at *rules.Matcher }

func newPathMatcher(match config.Match) *pathMatcher {
	within := rules.NewMatcher(match)
	match.Exact = true
	return &pathMatcher{within, rules.NewMatcher(match)}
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
	if e.sealer, err = newSealer(g.set.Secret, l.Name); err != nil {
		return nil, err
	}
	suffix := e.sealer.tag("cookies", "")[:8]
	e.deviceCookie, e.proofCookie = "weir_device_"+suffix, "weir_proof_"+suffix
	if l.Form != nil {
		e.form = newPathMatcher(l.Form.Match)
		e.formPages = rules.NewMatcher(config.Match{Hosts: l.Form.Hosts, Paths: l.Form.Paths, Exact: true, Headers: l.Form.Headers})
	}
	if l.Basic != nil {
		e.basic = rules.NewMatcher(l.Basic.Match)
		if e.failedProbes, err = newFailedProbes(); err != nil {
			return nil, err
		}
	}
	if l.Block != nil {
		e.block = rules.NewMatcher(*l.Block)
	}
	if l.Code != nil {
		e.code = newPathMatcher(l.Code.Match)
		e.codePages = rules.NewMatcher(config.Match{Hosts: l.Code.Hosts, Paths: l.Code.Paths})
		e.pending, err = newPendingLogins(g.set.Store, e.sealer, l.Name, g.settings.Store.MemoryCap)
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

// Serve answers r, which request describes, or has app answer it. The forwarding
// headers must still be the client's. For a request that cannot have reached the
// upstream, app calls the writer's UpstreamUnreached method, if it has one. App may also
// be given a GET for another page, which it knows by its RequestURI.
func (g *Gate) Serve(w http.ResponseWriter, r *http.Request, request *rules.Request, app http.Handler) {
	if len(g.endpoints) > 0 && strings.HasPrefix(request.Path, ownPaths) {
		g.serveOwn(w, r, request)
		return
	}
	next := app
	for _, e := range g.endpoints {
		if serve := e.choose(request); serve != nil {
			next = e.wrap(serve, request, next, app)
		}
	}
	for _, e := range g.endpoints { // outermost, as it is in the app
		if e.takesBasic(request) {
			next = e.wrap((*loginRequest).serveBasic, request, next, app)
		}
	}
	next.ServeHTTP(w, r)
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
	case e.code != nil && e.code.at.Literal(request) && !isSafe(request.Method):
		return (*loginRequest).serveCode
	case e.form != nil && e.form.at.Wide(request):
		return (*loginRequest).serveForm
	case e.code != nil && e.code.within.Wide(request) && (!isSafe(request.Method) || e.Settings.Code.Methods != nil):
		return (*loginRequest).serveCode
	case e.code != nil && e.codePages.Wide(request):
		return (*loginRequest).serveCodePage
	case e.form != nil && e.form.within.Wide(request):
		return (*loginRequest).serveForm
	case e.form != nil && e.formPages.Wide(request):
		return (*loginRequest).serveOtherMethod
	}
	return nil
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

func (e *loginEndpoint) wrap(serve func(*loginRequest), request *rules.Request, next, app http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serve(&loginRequest{loginEndpoint: e, w: w, r: r, request: request, next: next, app: app})
	})
}
