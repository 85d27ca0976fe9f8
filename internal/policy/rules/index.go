package rules

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules/fields"
)

// index finds the matches that a request meets, in time that does not grow with their number.
// Hosts lead to trees of path segments, whose branches sort their patterns by one header's value.
type index struct {
	anyHost branch
	hosts   map[string]*branch // "example.com", or ".example.com" for its subdomains
	// readsPaths is false while every pattern covers every path.
	readsPaths bool
}

type branch struct {
	children map[string]*branch
	longest  int // of the children's names
	wildcard *branch
	patterns []*pattern
	byHeader []headerTable
}

type headerTable struct {
	name     string
	patterns map[string][]*pattern // by the value in lower case
}

// pattern is a match for one of its hosts and one of its paths.
type pattern struct {
	*config.Match
	id       int
	segments []string // as the policy spells them
	escaped  []string // as a client would send them
	rank     int      // higher is more specific
}

// hit is a pattern that a reading meets.
type hit struct {
	*pattern
	bySuffix bool // only by leaving out a .suffix
	byBody   bool // only if the body, not yet read, names one of its methods
}

func (x *index) add(id int, m *config.Match) {
	hosts, paths := m.Hosts, m.Paths
	if hosts == nil {
		hosts = []string{""}
	}
	if paths == nil {
		paths = []string{"/"}
	}
	for _, host := range hosts {
		for _, path := range paths {
			p := newPattern(id, m, host, path)
			b := x.tree(host)
			for _, segment := range p.segments {
				b = b.child(foldCase(segment))
			}
			b.hold(p)
			x.readsPaths = x.readsPaths || m.Exact || len(p.segments) > 0
		}
	}
}

// newPattern ranks by host, then by the path's length, its named segments and its
// exactness, then by method.
func newPattern(id int, m *config.Match, host, path string) *pattern {
	p := &pattern{Match: m, id: id, segments: strings.FieldsFunc(path, func(r rune) bool { return r == '/' })}
	named := 0
	for _, segment := range p.segments {
		p.escaped = append(p.escaped, (&url.URL{Path: segment}).EscapedPath())
		if segment != "*" {
			named++
		}
	}
	hostRank := min(len(host), 254)
	if host != "" && host[0] != '*' {
		hostRank = 255
	}
	p.rank = hostRank<<20 | min(len(p.segments), 255)<<12 | min(named, 255)<<4
	if m.Exact {
		p.rank |= 4
	}
	if m.Methods != nil {
		p.rank |= 2
	}
	if slices.Contains(m.Methods, http.MethodHead) {
		p.rank |= 1 // ahead of a route for GET, which also takes HEAD
	}
	return p
}

func (x *index) tree(host string) *branch {
	if host == "" {
		return &x.anyHost
	}
	return branchIn(&x.hosts, strings.TrimPrefix(host, "*"))
}

func branchIn(branches *map[string]*branch, name string) *branch {
	if *branches == nil {
		*branches = map[string]*branch{}
	}
	if (*branches)[name] == nil {
		(*branches)[name] = &branch{}
	}
	return (*branches)[name]
}

func (b *branch) child(segment string) *branch {
	if segment != "*" {
		b.longest = max(b.longest, len(segment))
		return branchIn(&b.children, segment)
	}
	if b.wildcard == nil {
		b.wildcard = &branch{}
	}
	return b.wildcard
}

func (b *branch) hold(p *pattern) {
	valued := slices.IndexFunc(p.Headers, func(h config.HeaderMatch) bool { return h.Values != nil })
	if valued < 0 {
		b.patterns = append(b.patterns, p)
		return
	}
	header := p.Headers[valued]
	at := slices.IndexFunc(b.byHeader, func(t headerTable) bool { return t.name == header.Name })
	if at < 0 {
		at, b.byHeader = len(b.byHeader), append(b.byHeader, headerTable{header.Name, map[string][]*pattern{}})
	}
	for _, value := range header.Values {
		table, value := b.byHeader[at].patterns, foldCase(value)
		table[value] = append(table[value], p)
	}
}

// find appends the matches of every way to interpret the request. One can appear more than once.
func (x *index) find(hits []hit, r *Request) []hit {
	if !x.readsPaths {
		return x.findReading(hits, r, "/")
	}
	path := r.readings()
	hits = x.findReading(hits, r, path.main)
	for _, other := range path.others {
		hits = x.findReading(hits, r, other)
	}
	return x.findUnsplit(hits, r, path)
}

// findUnsplit appends the wildcard patterns that an unsplit reading meets. Any other
// pattern that it meets, a normal reading meets too.
func (x *index) findUnsplit(hits []hit, r *Request, path *readings) []hit {
	from := len(hits)
	for _, reading := range path.unsplit {
		hits = x.findReading(hits, r, reading)
	}
	kept := slices.DeleteFunc(hits[from:], func(h hit) bool { return !slices.Contains(h.segments, "*") })
	return hits[:from+len(kept)]
}

const maxHostLength = 254

func (x *index) findReading(hits []hit, r *Request, path string) []hit {
	if path == "/" {
		path = ""
	}
	hits = x.anyHost.walk(hits, r, path)
	if x.hosts == nil {
		return hits
	}
	host := r.hostname()
	for i := max(0, len(host)-maxHostLength); i < len(host); i++ {
		if i == 0 || host[i] == '.' {
			if tree := x.hosts[host[i:]]; tree != nil {
				hits = tree.walk(hits, r, path)
			}
		}
	}
	return hits
}

// walk gathers the patterns from b down, given the rest of the path.
func (b *branch) walk(hits []hit, r *Request, rest string) []hit {
	hits = b.gather(hits, r, rest == "", false)
	if rest == "" || b.children == nil && b.wildcard == nil {
		return hits
	}
	segment, rest := nextSegment(rest)
	if child := b.children[segment]; child != nil {
		hits = child.walk(hits, r, rest)
	}
	for i := 1; i < len(segment) && i <= b.longest; i++ {
		if segment[i] != '.' {
			continue
		}
		if child := b.children[segment[:i]]; child != nil {
			hits = child.gather(hits, r, rest == "", true)
		}
	}
	if b.wildcard != nil {
		hits = b.wildcard.walk(hits, r, rest)
	}
	return hits
}

func (b *branch) gather(hits []hit, r *Request, atEnd, bySuffix bool) []hit {
	hits = appendMet(hits, b.patterns, r, atEnd, bySuffix)
	for _, table := range b.byHeader {
		// Repeated lines would repeat their hits, so each table's patterns are taken once a value.
		var taken [][]*pattern
		for _, line := range r.appendHeader(make([]fields.Field, 0, 2), table.name) {
			patterns := table.patterns[foldCase(line.Value)]
			if patterns != nil && !slices.ContainsFunc(taken, func(t []*pattern) bool { return &t[0] == &patterns[0] }) {
				hits, taken = appendMet(hits, patterns, r, atEnd, bySuffix), append(taken, patterns)
			}
		}
	}
	return hits
}

func appendMet(hits []hit, patterns []*pattern, r *Request, atEnd, bySuffix bool) []hit {
	for _, p := range patterns {
		if !atEnd && p.Exact {
			continue
		}
		byBody := p.Methods != nil && !p.acceptsMethod(r)
		if (!byBody || r.mayHideMethod()) && (p.Headers == nil || p.findsHeaders(r, false)) {
			hits = append(hits, hit{p, bySuffix, byBody})
		}
	}
	return hits
}
