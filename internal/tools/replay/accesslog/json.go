package accesslog

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// table is a jsonFormat made ready for the headers that are wanted.
type table struct {
	*jsonFormat
	root node
}

// node says what a member holds: one field, text with several, or more members.
type node struct {
	name     string
	field    field
	template *template
	// children are grouped by the length of their names, which is quicker to search than a map.
	children [16][]*node
}

func (n *node) child(name string) *node {
	for _, c := range n.children[len(name)%len(n.children)] {
		if c.name == name {
			return c
		}
	}
	return nil
}

func (n *node) add(name string) *node {
	c := n.child(name)
	if c == nil {
		c = &node{name: name}
		group := &n.children[len(name)%len(n.children)]
		*group = append(*group, c)
	}
	return c
}

// bareVariable finds a value such as ${status} outside quotes, whose brace would end its object.
var bareVariable = regexp.MustCompile(`(":\s*)\$\{(\w+)\}(\s*[,}])`)

func compileTable(format *jsonFormat, names scope) (*table, error) {
	var described members
	if !described.scanJSON(bareVariable.ReplaceAllString(format.members, `$1$$$2$3`)) {
		return nil, errors.New("it begins with { but is not a JSON object")
	}
	t := &table{jsonFormat: format}
	nodes := []*node{&t.root}
	for _, m := range described {
		n := nodes[m.parent+1].add(m.name)
		nodes = append(nodes, n)
		value, err := compileTemplate(new(scratch).unescape(m.value, backslashes), names, noEscapes)
		switch {
		case err != nil:
			return nil, err
		case value.prefix == "" && len(value.steps) == 1 && value.steps[0].literal == "":
			n.field = value.steps[0].field
		case slices.ContainsFunc(value.steps, func(s step) bool { return s.field != unused }):
			n.template = value
		}
	}
	if format.headerPath != nil {
		for _, header := range append([]string{ForwardedFor}, names.headers...) {
			n := &t.root
			for _, name := range format.headerPath(header) {
				n = n.add(name)
			}
			if n.field == unused {
				n.field = names.lookUp(headerVariable(header)).field
			}
		}
	}
	return t, nil
}

// maxJoined bounds the memory that joining the repeated headers of one line takes.
const maxJoined = 64 << 10

// fill sets the values that the parser's members hold. Of two members for one field, the first counts.
func (t *table) fill(p *lineParser) {
	clear(p.values)
	scratchLimit := len(p.scratch) + maxJoined
	p.nodes = append(p.nodes[:0], &t.root)
	for i := range p.members {
		m, n := &p.members[i], p.nodes[p.members[i].parent+1]
		if n != nil {
			n = n.child(m.name)
		}
		if p.nodes = append(p.nodes, n); n == nil || m.value == "" {
			continue
		}
		value := p.scratch.unescape(m.value, backslashes)
		switch known := &p.values[n.field]; {
		case n.template != nil:
			n.template.match(value, p.values) // the entry's checks report what is then missing
		case orEmpty(*known) == "":
			*known = value
		case m.repeated && len(p.scratch) < scratchLimit:
			*known = p.scratch.join(*known, "\n", value)
		}
	}
}

// fields lists what the members below n can hold.
func (n *node) fields() (all []field) {
	if all = []field{n.field}; n.template != nil {
		all = n.template.fields()
	}
	for _, c := range slices.Concat(n.children[:]...) {
		all = append(all, c.fields()...)
	}
	return all
}

func (t *template) fields() (all []field) {
	for _, s := range t.steps {
		all = append(all, s.field)
	}
	return all
}

// isJSON tells an object from text that only begins with a brace.
func isJSON(text string) bool {
	rest, braced := strings.CutPrefix(text, "{")
	return braced && at(rest, skipSpace(rest, 0)) == '"'
}
