package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// node is a value in a file. Its methods note what is wrong and carry on, so that one
// pass finds every mistake. The zero node is a field that the file does not have.
type node struct {
	doc   *document
	value *yaml.Node // nil for null
	at    Position   // where mistakes point
	name  string     // of the field that holds it
	bad   bool       // a mistake has been noted, and the value is unknown
}

// fields says how to read each field that a mapping may have.
type fields map[string]func(node)

// child follows an alias to its anchor. An empty value is placed at owner.
func (n node) child(value *yaml.Node, owner Position, name string) node {
	child := node{doc: n.doc, at: owner, name: name}
	if n.doc.values++; n.doc.values > maxValues {
		if n.doc.values == maxValues+1 {
			child.fail(fmt.Sprintf("more than %d values", maxValues), "use fewer aliases")
		}
		child.bad = true
		return child
	}
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	// YAML takes the first word of such a value for a tag or an anchor, and the value would lose it.
	if !strings.HasPrefix(value.ShortTag(), "!!") || value.Anchor != "" && value.Kind == yaml.ScalarNode && value.Value == "" {
		child.at = n.doc.position(value.Line, value.Column)
		child.fail("a value that starts with ! or & needs quotes", "put it in quotes")
		child.bad = true
		return child
	}
	if value.ShortTag() != "!!null" {
		child.value, child.at = value, n.doc.position(value.Line, value.Column)
	}
	return child
}

func (n node) present() bool { return n.doc != nil }

func (n node) is(kind yaml.Kind) bool { return n.value != nil && n.value.Kind == kind }

func (n node) isMap() bool { return n.is(yaml.MappingNode) }

// empty reports whether a list is absent or has no items.
func (n node) empty() bool {
	return n.value == nil || n.is(yaml.SequenceNode) && len(n.value.Content) == 0
}

func (n node) position() Position { return n.at }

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

// passes reads the node, and reports whether that found no mistake.
func (n node) passes(read func(node)) bool {
	before := len(n.doc.mistakes)
	read(n)
	return len(n.doc.mistakes) == before
}

// scalar returns a single value as it was typed, with variables expanded.
func (n node) scalar() (text string, ok bool) {
	switch {
	case n.value == nil:
		n.fail(n.name+" has no value", "give it one, or remove the field")
		return "", false
	case !n.is(yaml.ScalarNode):
		n.fail(n.name+" takes a single value", `write it without brackets, and in quotes if it holds ": "`)
		return "", false
	}
	text, unset := expandVariables(strings.TrimRight(n.value.Value, "\n"))
	for _, name := range unset {
		n.fail("the environment variable "+name+" is not set", "set it, or give a default as in ${"+name+":-value}")
	}
	return text, unset == nil
}

// each reads the items of a list. A single value is a list of one.
func (n node) each(read func(node)) {
	if n.is(yaml.SequenceNode) {
		for _, item := range n.value.Content {
			read(n.child(item, n.doc.position(item.Line, item.Column), n.name))
		}
	} else if n.value != nil {
		read(n)
	}
}

// entries reads a mapping whose names are the user's own. Merged entries (<<) come last,
// and only where the mapping lacks their names.
func (n node) entries(read func(name string, key, value node)) {
	n.mergeEntries(map[string]bool{}, 0, read)
}

func (n node) mergeEntries(seen map[string]bool, depth int, read func(name string, key, value node)) {
	switch {
	case n.value == nil:
		return
	case !n.isMap():
		n.fail(n.name+" takes names with values", "write {name: value}, with a space after the colon")
		return
	case depth > maxMergeDepth:
		n.fail(fmt.Sprintf("merges go more than %d deep", maxMergeDepth), "use fewer aliases, and merge no mapping into itself")
		return
	}
	var merged []node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.value.Content, 2) {
		key := n.child(pair[0], n.at, "a name")
		name, ok := key.scalar()
		switch {
		case !ok:
		case lines[name] > 0:
			key.fail(fmt.Sprintf("this name is already on line %d", lines[name]), "write it once") // an override's name may be a key
		case name == "<<":
			merged = append(merged, n.child(pair[1], key.at, n.name))
		case !seen[name]:
			seen[name] = true
			read(name, key, n.child(pair[1], key.at, name))
		}
		lines[name] = key.at.Line
	}
	for _, sources := range merged {
		sources.each(func(source node) { source.mergeEntries(seen, depth+1, read) })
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
		if hint := otherProducts[strings.ToLower(name)]; hint != "" {
			key.fail(fmt.Sprintf("%s is not supported in %s", name, n.name), hint)
			return
		}
		typed, _, glued := strings.Cut(name, ":")
		hint := suggest(name, choices())
		if glued {
			hint = "put a space after the colon"
		}
		key.fail(fmt.Sprintf("unknown field %q in %s", withoutValue(name), n.name), hint)
		// A misspelled field is one mistake, and not also a missing one.
		if meant := closest(typed, choices()); meant != "" && !found[meant].present() {
			found[meant] = node{doc: n.doc, bad: true}
		}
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

// withoutValue hides what may be a secret in a name: YAML reads {token:s3cret} and
// {token s3cret} as one name, and no field's name is as long as a key that was put in its place.
func withoutValue(name string) string {
	const longestField = 28
	if end := strings.IndexAny(name, ":= \t"); end >= 0 && end <= longestField {
		return name[:end+1] + "..."
	}
	if len(name) > longestField {
		return name[:5] + "..."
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
