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
	set      *registry.Set
	settings *config.Settings
	doors    []*door
}

// door is one login, as the gateway meets it.
type door struct {
	*registry.Entry
	gate *Gate

	form, code   *place // nil where the login has no such request
	basic, block *rules.Matcher
	formPages    *rules.Matcher // form's own paths, with any method
	codePages    *rules.Matcher // code's paths, with any method

	deviceCookie, proofCookie string
	challengePage             *page.Layout
	sealer                    *sealer
	pending                   *pendingLogins
	setbacks                  *setbacks
}

// place is a match, and the same match without what lies below its paths.
type place struct{ within, at *rules.Matcher }

func newPlace(match config.Match) *place {
	within := rules.NewMatcher(match)
	match.Exact = true
	return &place{within, rules.NewMatcher(match)}
}

// New returns the gate for a set of guards, which were made from the same settings.
func New(set *registry.Set, settings *config.Settings) (*Gate, error) {
	g := &Gate{set: set, settings: settings}
	for _, entry := range set.All() {
		if entry.Settings.AtGateway() {
			d, err := g.newDoor(entry)
			if err != nil {
				return nil, err
			}
			g.doors = append(g.doors, d)
		}
	}
	return g, nil
}

func (g *Gate) newDoor(entry *registry.Entry) (d *door, err error) {
	l := entry.Settings
	d = &door{Entry: entry, gate: g, challengePage: challengeLayout(entry.Challenger.Widget())}
	if d.sealer, err = newSealer(g.set.Secret, l.Name); err != nil {
		return nil, err
	}
	suffix := d.sealer.tag("cookies", "")[:8]
	d.deviceCookie, d.proofCookie = "weir_device_"+suffix, "weir_proof_"+suffix
	if l.Form != nil {
		d.form = newPlace(l.Form.Match)
		d.formPages = rules.NewMatcher(config.Match{Hosts: l.Form.Hosts, Paths: l.Form.Paths, Exact: true, Headers: l.Form.Headers})
	}
	if l.Basic != nil {
		d.basic = rules.NewMatcher(l.Basic.Match)
		if d.setbacks, err = newSetbacks(); err != nil {
			return nil, err
		}
	}
	if l.Block != nil {
		d.block = rules.NewMatcher(*l.Block)
	}
	if l.Code != nil {
		d.code = newPlace(l.Code.Match)
		d.codePages = rules.NewMatcher(config.Match{Hosts: l.Code.Hosts, Paths: l.Code.Paths})
		d.pending, err = newPendingLogins(g.set.Store, d.sealer, l.Name, g.settings.Store.MemoryCap)
	}
	return d, err
}

// Covers reports whether a request is a login. Its answer must not say what is left of any limit.
func (g *Gate) Covers(request *rules.Request) bool {
	for _, d := range g.doors {
		if d.takesBasic(request) || d.form != nil && d.form.within.Wide(request) || d.code != nil && d.code.within.Wide(request) {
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
	if len(g.doors) > 0 && strings.HasPrefix(request.Path, ownPaths) {
		g.serveOwn(w, r, request)
		return
	}
	next := app
	for _, d := range g.doors {
		if serve := d.choose(request); serve != nil {
			next = d.wrap(serve, request, next, app)
		}
	}
	for _, d := range g.doors { // outermost, as it is in the app
		if d.takesBasic(request) {
			next = d.wrap((*visit).serveBasic, request, next, app)
		}
	}
	next.ServeHTTP(w, r)
}

func (d *door) takesBasic(request *rules.Request) bool {
	return d.basic != nil && hasBasic(request.Header) && d.basic.Wide(request)
}

// choose returns the handler for a request, or nil. Where the path for codes lies below
// the password's, only its literal spelling escapes the check of the password.
func (d *door) choose(request *rules.Request) func(*visit) {
	switch {
	case d.block != nil && d.block.Wide(request):
		return (*visit).serveBlocked
	case d.code != nil && d.code.at.Literal(request) && !isSafe(request.Method):
		return (*visit).serveCode
	case d.form != nil && d.form.at.Wide(request):
		return (*visit).serveForm
	case d.code != nil && d.code.within.Wide(request) && (!isSafe(request.Method) || d.Settings.Code.Methods != nil):
		return (*visit).serveCode
	case d.code != nil && d.codePages.Wide(request):
		return (*visit).serveCodePage
	case d.form != nil && d.form.within.Wide(request):
		return (*visit).serveForm
	case d.form != nil && d.formPages.Wide(request):
		return (*visit).serveOtherMethod
	}
	return nil
}

func isSafe(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

func (d *door) wrap(serve func(*visit), request *rules.Request, next, app http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serve(&visit{door: d, w: w, r: r, request: request, next: next, app: app})
	})
}
