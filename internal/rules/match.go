package rules

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/web"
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
	return len(m.index.find(make([]hit, 0, 4), r)) > 0 || m.index.readsPaths && r.readings().tooMixed
}

// Literal reports whether every server would: the path is spelled as the match spells it,
// and what follows has no dot segments.
func (m *Matcher) Literal(r *Request) bool {
	hits := m.index.find(make([]hit, 0, 4), r)
	return slices.ContainsFunc(hits, func(h hit) bool { return h.isLiteral(r) }) &&
		(!m.index.readsPaths || !r.readings().dotted && !r.readings().tooMixed)
}

// accepts tests the method and the headers. A match for GET takes HEAD too.
func (p *pattern) accepts(r *Request, equal func(a, b string) bool) bool {
	if p.Methods != nil && !slices.ContainsFunc(p.Methods, func(method string) bool {
		return equal(method, r.Method) || method == http.MethodGet && equal(http.MethodHead, r.Method)
	}) {
		return false
	}
	for _, want := range p.Headers {
		if !slices.ContainsFunc(r.header(want.Name), func(line string) bool {
			return want.Values == nil || slices.ContainsFunc(want.Values, func(value string) bool { return equal(value, line) })
		}) {
			return false
		}
	}
	return true
}

func same(a, b string) bool { return a == b }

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
	return p.Methods == nil && p.Headers == nil || p.accepts(r, same)
}

// exemptions frees the requests that meet any one of them.
type exemptions []exemption

type exemption struct {
	match     *Matcher
	addresses web.Ranges
	users     map[string]bool
}

func newExemptions(list []config.Exemption) (all exemptions) {
	for _, from := range list {
		e := exemption{match: NewMatcher(from.Match), addresses: from.Addresses, users: map[string]bool{}}
		for _, user := range from.Users {
			e.users[user] = true
		}
		all = append(all, e)
	}
	return all
}

func (all exemptions) cover(r *Request) bool {
	for i := range all {
		e := &all[i]
		if (e.addresses == nil || e.addresses.Contains(r.Addr)) && (len(e.users) == 0 || e.users[r.User]) && e.match.Literal(r) {
			return true
		}
	}
	return false
}
