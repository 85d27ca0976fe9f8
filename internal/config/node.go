package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// node is a value in a file. Its methods note what is wrong and carry on, so that one
// pass finds every mistake. The zero node is a field that the file does not have.
type node struct {
	doc   *document
	value ast.Node     // nil for null
	at    *token.Token // where mistakes point
	name  string       // of the field that holds it
	bad   bool         // a mistake has been noted, and the value is unknown
}

// fields says how to read each field that a mapping may have.
type fields map[string]func(node)

// node unwraps anchors, aliases and tags. An empty value is placed at owner.
func (d *document) node(value ast.Node, owner *token.Token, name string) node {
	n := node{doc: d, at: owner, name: name}
	if d.values++; d.values > maxValues {
		if d.values == maxValues+1 {
			n.fail(fmt.Sprintf("more than %d values", maxValues), "use fewer aliases")
		}
		n.bad = true
		return n
	}
	for {
		switch v := value.(type) {
		case *ast.AnchorNode:
			value = v.Value
		case *ast.TagNode:
			value = v.Value
		case *ast.AliasNode:
			if value = d.targets[v]; value == nil {
				d.failAt(v.GetToken(), "this alias has no anchor above it", `quote a value that starts with *, as in "*.example.com"`)
				n.bad = true
			}
		case nil, *ast.NullNode:
			return n
		case *ast.MappingNode:
			n.value, n.at = v, v.GetToken()
			if !v.IsFlowStyle && len(v.Values) > 0 {
				n.at = v.Values[0].Key.GetToken()
			}
			return n
		default:
			n.value, n.at = v, v.GetToken()
			return n
		}
	}
}

func (n node) present() bool { return n.doc != nil }

// empty reports whether a list is absent or has no items.
func (n node) empty() bool {
	list, ok := n.value.(*ast.SequenceNode)
	return n.value == nil || ok && len(list.Values) == 0
}

func (n node) isMap() bool {
	_, ok := n.value.(*ast.MappingNode)
	return ok
}

func (n node) position() Position { return n.doc.position(n.at) }

// fail notes a mistake here. The hint says what to write instead.
func (n node) fail(problem, hint string) {
	if !n.bad {
		n.doc.failAt(n.at, problem, hint)
	}
}

// check notes an error that already shows a good value, and reports whether there was none.
func (n node) check(err error) bool {
	if err != nil {
		n.fail(err.Error(), "")
	}
	return err == nil
}

// scalar returns a single value as it was typed, with variables expanded.
func (n node) scalar() (text string, ok bool) {
	switch v := n.value.(type) {
	case nil:
		n.fail(n.name+" has no value", "give it one, or remove the field")
		return "", false
	case *ast.LiteralNode:
		text = strings.TrimSpace(v.Value.Value)
	case ast.ScalarNode:
		text = v.GetToken().Value
	default:
		n.fail(n.name+" takes a single value", "write "+n.name+": VALUE")
		return "", false
	}
	text, unset := expandVariables(text)
	for _, name := range unset {
		n.fail("the environment variable "+name+" is not set", "set it, or give a default as in ${"+name+":-value}")
	}
	return text, unset == nil
}

// each reads the items of a list. A single value is a list of one.
func (n node) each(read func(node)) {
	switch v := n.value.(type) {
	case nil:
	case *ast.SequenceNode:
		for _, item := range v.Values {
			read(n.doc.node(item, n.at, n.name))
		}
	default:
		read(n)
	}
}

// entries reads a mapping whose names are the user's own. Merged entries (<<) come last,
// and only where the mapping lacks their names.
func (n node) entries(read func(name string, key, value node)) {
	n.mergeEntries(map[string]bool{}, read)
}

func (n node) mergeEntries(seen map[string]bool, read func(name string, key, value node)) {
	mapping, ok := n.value.(*ast.MappingNode)
	if !ok {
		if n.value != nil {
			n.fail(n.name+" takes names with values", "write {name: value}, with a space after the colon")
		}
		return
	}
	var merged []node
	for _, entry := range mapping.Values {
		at := entry.Key.GetToken()
		if entry.Key.IsMergeKey() {
			merged = append(merged, n.doc.node(entry.Value, at, n.name))
			continue
		}
		key := n.doc.node(entry.Key, at, "a name")
		if name, ok := key.scalar(); ok && !seen[name] {
			seen[name] = true
			read(name, key, n.doc.node(entry.Value, at, name))
		}
	}
	for _, sources := range merged {
		sources.each(func(source node) { source.mergeEntries(seen, read) })
	}
}

// fields reads a mapping with known fields, and returns those that it has.
// Each of required is a field with an example, such as "rate: 100/min".
func (n node) fields(known fields, required ...string) map[string]node {
	found := map[string]node{}
	choices := func() []string { return slices.Sorted(maps.Keys(known)) }
	if n.value != nil && !n.isMap() {
		n.fail(n.name+" takes fields, each as name: value", "its fields are "+strings.Join(choices(), ", "))
		return found
	}
	n.entries(func(name string, key, value node) {
		if read, ok := known[name]; ok {
			found[name] = value
			read(value)
			return
		}
		key.fail(fmt.Sprintf("unknown field %q in %s", withoutValue(name), n.name), suggest(name, choices()))
	})
	for _, example := range required {
		if name, _, _ := strings.Cut(example, ":"); !found[name].present() {
			n.fail(name+" is missing in "+n.name, "add "+example)
		}
	}
	return found
}

// some reads the known fields of a mapping, and passes over any others.
func (n node) some(known fields) {
	n.entries(func(name string, _, value node) {
		if read, ok := known[name]; ok {
			read(value)
		}
	})
}

// withoutValue hides what follows the colon of {token:s3cret}, which YAML reads as one name.
func withoutValue(name string) string {
	if before, _, found := strings.Cut(name, ":"); found {
		return before + ":..."
	}
	return name
}

// keep holds a field back, to be read once others are known.
func keep(target *node) func(node) { return func(n node) { *target = n } }

// names remembers the line on which each name was first used.
type names map[string]int

// claim notes a mistake if another entry has taken the name, whatever its case.
func (taken names) claim(n node, what, name string) {
	if line, ok := taken[strings.ToLower(name)]; ok {
		n.fail(fmt.Sprintf("%s %q is already on line %d", what, name, line), "change or remove one of them")
	} else if name != "" {
		taken[strings.ToLower(name)] = n.position().Line
	}
}
