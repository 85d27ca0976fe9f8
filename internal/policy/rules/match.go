package rules

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules/fields"
)

// Matcher tests requests against one match.
type Matcher struct{ index index }

// NewMatcher compiles a match.
func NewMatcher(match config.Match) *Matcher {
	m := &Matcher{}
	m.index.add(0, &match)
	return m
}

// Wide reports whether any server might take the request for one that matches: its path is
// read decoded, in any case, and without empty or dot segments, ;parameters or a .suffix.
func (m *Matcher) Wide(r *Request) bool {
	hits := m.index.find(make([]hit, 0, 4), r)
	return slices.ContainsFunc(hits, func(h hit) bool { return !h.byBody }) || m.index.readsPaths && r.readings().tooMixed
}

// Literal reports whether every server would: the path is spelled as the match spells it,
// and what follows has no dot segments.
func (m *Matcher) Literal(r *Request) bool {
	hits := m.index.find(make([]hit, 0, 4), r)
	return slices.ContainsFunc(hits, func(h hit) bool { return h.isLiteral(r) }) &&
		(!m.index.readsPaths || !r.readings().dotted && !r.readings().tooMixed)
}

// takes reports whether a match's methods cover a method. One for GET takes HEAD too.
func takes(methods []string, method string, equal func(a, b string) bool) bool {
	return methods == nil || slices.ContainsFunc(methods, func(own string) bool {
		return equal(own, method) || own == http.MethodGet && equal(http.MethodHead, method)
	})
}

// acceptsMethod reports whether some server would find the pattern's method in a request's line or headers.
func (p *pattern) acceptsMethod(r *Request) bool {
	return takes(p.Methods, r.Method, strings.EqualFold) ||
		slices.ContainsFunc(r.overrides(), func(method fields.Field) bool { return takes(p.Methods, method.Value, strings.EqualFold) })
}

// acceptsLiterally reports whether every server would, and its headers too.
func (p *pattern) acceptsLiterally(r *Request) bool {
	overridden := p.Methods != nil &&
		slices.ContainsFunc(r.overrides(), func(method fields.Field) bool { return !takes(p.Methods, method.Value, strings.EqualFold) })
	return !overridden && takes(p.Methods, r.Method, same) && p.findsHeaders(r, true)
}

func same(a, b string) bool { return a == b }

func (p *pattern) findsHeaders(r *Request, literally bool) bool {
	for _, want := range p.Headers {
		if !slices.ContainsFunc(r.appendHeader(make([]fields.Field, 0, 2), want.Name), func(line fields.Field) bool {
			if literally {
				return line.Exact && (want.Values == nil || slices.Contains(want.Values, line.Value))
			}
			return want.Values == nil || slices.ContainsFunc(want.Values, func(value string) bool { return strings.EqualFold(value, line.Value) })
		}) {
			return false
		}
	}
	return true
}

// isLiteral reports whether a request that meets the pattern also spells it the same way.
func (p *pattern) isLiteral(r *Request) bool {
	rest := r.Path
	for i, want := range p.segments {
		if !strings.HasPrefix(rest, "/") {
			return false
		}
		var segment string
		segment, rest = nextSegment(rest)
		if want == "*" && !isOneSegment(segment) || want != "*" && segment != want && segment != p.escaped[i] {
			return false
		}
	}
	if p.Exact && rest != "" && rest != "/" {
		return false
	}
	return p.Methods == nil && p.Headers == nil || p.acceptsLiterally(r)
}

// exemptions frees the requests that meet any one of them.
type exemptions []exemption

type exemption struct {
	match      *Matcher
	anyRequest bool // the match asks for nothing
	methods    []string
	addresses  clientip.Ranges
	users      map[string]bool
}

func newExemptions(list []config.Exemption) (all exemptions) {
	for _, from := range list {
		e := exemption{match: NewMatcher(from.Match), methods: from.Methods, addresses: from.Addresses, users: map[string]bool{}}
		e.anyRequest = len(from.Hosts)+len(from.Methods)+len(from.Paths)+len(from.Headers) == 0
		for _, user := range from.Users {
			e.users[user] = true
		}
		all = append(all, e)
	}
	return all
}

func (all exemptions) cover(r *Request) bool {
	for i := range all {
		if all[i].covers(r) {
			return true
		}
	}
	return false
}

// coverCaller reports whether every request of a caller is exempt.
func (all exemptions) coverCaller(c Caller) bool {
	return slices.ContainsFunc(all, func(e exemption) bool { return e.anyRequest && e.coversCaller(c.Addr, c.User) })
}

func (all exemptions) nameUsers() bool {
	return slices.ContainsFunc(all, func(e exemption) bool { return len(e.users) > 0 })
}

func (e *exemption) coversCaller(addr netip.Addr, user string) bool {
	return (e.addresses == nil || e.addresses.Contains(addr)) && (len(e.users) == 0 || e.users[user])
}

func (e *exemption) covers(r *Request) bool {
	return e.coversCaller(r.Addr, r.User) && e.match.Literal(r)
}
