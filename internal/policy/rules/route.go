package rules

import (
	"context"
	"strings"

	"github.com/weir/weir/internal/policy/config"
)

// Routing is where a request goes.
type Routing struct {
	Route *config.Route
	Index int // of Route in the settings
	// Auth is what the request must show. It can ask more than Route does, when another
	// reading of the path leads to a route that requires authentication. The body can ask
	// more still: see Ticket.RequiredAuth.
	Auth config.AuthMethods
	// Path is the path as sent, less any stripped prefix.
	Path string
}

// Route chooses the most specific route. It reads no body. Its errors are ErrNoRoute and BadRequest.
func (t *Ticket) Route() (Routing, error) {
	routes, r := &t.engine.routes, &t.Request
	if r.Query != "" && len(r.overrides()) > maxOverrides {
		return Routing{}, errManyMethods
	}
	path := &readings{main: "/"}
	if routes.readsPaths {
		path = r.readings()
	}
	t.routeHits = routes.findReading(t.routeHits[:0], r, path.main)
	best := t.bestRoute(t.routeHits)
	for _, other := range path.others {
		from := len(t.routeHits)
		if t.routeHits = routes.findReading(t.routeHits, r, other); path.dotted && t.bestRoute(t.routeHits[from:]).pattern != best.pattern {
			return Routing{}, errAmbiguousPath
		}
	}
	if path.tooMixed {
		return Routing{}, errAmbiguousPath
	}
	if path.unsplit != nil {
		best = t.addUnsplit(path, best)
	}
	if best.pattern == nil {
		return Routing{}, ErrNoRoute
	}
	routing := Routing{Route: &t.engine.settings.Routes[best.id], Index: best.id, Path: r.Path}
	auth, err := t.authOfRoutes(false)
	if err != nil {
		return Routing{}, err
	}
	if routing.Auth = auth; !routing.confine(len(best.segments)) {
		return Routing{}, errAmbiguousPath
	}
	t.RouteName = t.engine.routeNames[best.id]
	return routing, nil
}

// addUnsplit notes the routes whose wildcard stands for an odd segment, as /repos/*/tags does
// in /repos/a%2Fb/tags. One is chosen if it beats best, and the path has no other doubt in it.
func (t *Ticket) addUnsplit(path *readings, best hit) hit {
	from := len(t.routeHits)
	t.routeHits = t.engine.routes.findUnsplit(t.routeHits, &t.Request, path)
	found := t.bestRoute(t.routeHits[from:])
	switch {
	case found.pattern == nil, path.dotted, strings.Contains(t.Path, "//"), t.engine.settings.Routes[found.id].StripPrefix:
		return best
	case best.pattern == nil:
		return found
	}
	return t.bestRoute([]hit{best, found})
}

// bestRoute lets a .suffix choose a route only when nothing else does, so that
// /app.js stays with the route for / when there is one for /app.
func (t *Ticket) bestRoute(hits []hit) (best hit) {
	for _, h := range hits {
		switch {
		case h.bySuffix && t.engine.settings.Routes[h.id].StripPrefix:
		case h.byBody, t.overriding != nil && !takes(h.Methods, t.Method, strings.EqualFold): // an override can ask for auth, but chooses no route
		case best.pattern == nil, best.bySuffix && !h.bySuffix:
			best = h
		case best.bySuffix == h.bySuffix && (h.rank > best.rank || h.rank == best.rank && h.id < best.id):
			best = h
		}
	}
	return best
}

// RequiredAuth returns what a routed request must show. It reads the body if a _method there
// could lead to a route with other credentials, unless the limits already refuse the caller:
// then the Ticket is Decided.
func (t *Ticket) RequiredAuth(ctx context.Context, routing Routing) (config.AuthMethods, error) {
	if routing.Route == nil || !t.bodyMayChangeAuth(routing.Auth) {
		return routing.Auth, nil
	}
	if err := t.screenAnonymous(ctx); err != nil || t.Decided {
		return 0, err
	}
	hidden := t.hiddenMethods()
	return t.authOfRoutes(hidden.unknown || hidden.names != nil)
}

// authOfRoutes returns the methods that satisfy every route that some server might
// choose: the best one that the request spells literally, and all that outrank it.
func (t *Ticket) authOfRoutes(byBody bool) (methods config.AuthMethods, err error) {
	if !t.engine.hasAuth {
		return 0, nil
	}
	floor := t.literalRank(func(methods []string) bool { return !byBody || t.bodyKeepsTo(methods) })
	for _, h := range t.routeHits {
		switch wanted := t.engine.settings.Routes[h.id].Auth; {
		case h.rank < floor || wanted == 0 || h.byBody && (!byBody || !t.bodyMayName(h.Methods)):
		case methods == 0:
			methods = wanted
		case methods&wanted == 0 && byBody:
			return 0, errAmbiguousMethod
		case methods&wanted == 0:
			return 0, errAmbiguousPath
		default:
			methods &= wanted
		}
	}
	return methods, nil
}

// literalRank is that of the best route that the request spells literally, and whose methods are sure to hold.
func (t *Ticket) literalRank(sure func(methods []string) bool) int {
	rank := -1
	for _, h := range t.routeHits {
		if h.rank > rank && h.isLiteral(&t.Request) && sure(h.Methods) {
			rank = h.rank
		}
	}
	return rank
}

// confine strips the route's prefix of depth segments, if it is to be stripped, and
// reports whether what is left stays inside the part of the upstream that the route exposes.
func (g *Routing) confine(depth int) bool {
	strips := g.Route.StripPrefix && depth > 0
	if strips {
		for depth > 0 && g.Path != "" {
			_, rest := nextSegment(g.Path)
			if read := readPath(g.Path[:len(g.Path)-len(rest)]).main; read != "/" {
				depth -= strings.Count(read, "/")
			}
			g.Path = rest
		}
		if depth != 0 { // the prefix ends at an encoded slash
			return false
		}
		if g.Path == "" {
			g.Path = "/"
		}
	}
	if strips || g.Route.BasePath != "" {
		if isPlain(g.Path) {
			return true
		}
		rest := readPath(g.Path)
		return !rest.climbs && !rest.tooMixed
	}
	return true
}
