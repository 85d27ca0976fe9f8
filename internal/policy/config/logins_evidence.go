package config

import (
	"slices"
	"strconv"
	"strings"
)

// Evidence describes an answer. Each part that is set must hold; with none, no answer fits.
type Evidence struct {
	Status      Statuses
	SetsCookie  string // a name, or its beginning and a "*"
	SetsHeader  string
	RedirectsTo []string // paths
	JSON        []JSONField
	Contains    string // text in the body
}

// JSONField asks that a field of a JSON body has one of some values.
type JSONField struct {
	// Path holds the names of members, or the indexes of items, from the top.
	Path []string
	// Values are nil, which an absent field has too, a bool, a float64 or a string.
	// The string "*" stands for any value but null, false, zero and the empty ones.
	Values []any
}

// ReadsBody reports whether some part is about the answer's body.
func (e *Evidence) ReadsBody() bool { return e.JSON != nil || e.Contains != "" }

// IsZero reports whether no part is set.
func (e *Evidence) IsZero() bool {
	return e.Status == nil && e.SetsCookie == "" && e.SetsHeader == "" && e.RedirectsTo == nil && !e.ReadsBody()
}

// read changes the parts that a mapping names. "false" removes them all.
func (e *Evidence) read(n node) {
	if !n.isMap() {
		wantFalse(n, "{status: 302, sets_cookie: session}")
		*e = Evidence{}
		return
	}
	n.fields(fields{
		"status":       statuses(&e.Status),
		"sets_cookie":  parsed(&e.SetsCookie, parseCookieName),
		"sets_header":  parsed(&e.SetsHeader, parseHeaderName),
		"redirects_to": someOf(&e.RedirectsTo, parsePath),
		"contains":     text(&e.Contains),
		"json": func(n node) {
			if e.JSON = readJSONFields(n, nil); e.JSON == nil {
				n.fail("json takes fields", "write json: {ok: true}")
			}
		},
	})
}

// readJSONFields reads {user: {id: 1}} and {user.id: 1} alike.
func readJSONFields(n node, parent []string) (all []JSONField) {
	if !n.isMap() {
		return nil
	}
	n.entries(func(name string, _, value node) {
		field := JSONField{Path: slices.Concat(parent, strings.Split(name, "."))}
		inner := readJSONFields(value, field.Path)
		switch {
		case inner != nil:
			all = append(all, inner...)
			return
		case value.value == nil:
			field.Values = []any{nil}
		case value.empty() || value.isMap():
			value.fail(name+" has no value", `write one such as true, "*" for any, or null for none`)
		default:
			value.each(func(item node) { field.Values = append(field.Values, readJSONValue(item)) })
		}
		all = append(all, field)
	})
	return all
}

// readJSONValue keeps YAML's types, so that true is not "true".
func readJSONValue(n node) any {
	if n.value == nil {
		return nil
	}
	text, _ := n.scalar() // it has noted any mistake
	switch n.value.ShortTag() {
	case "!!bool":
		return strings.EqualFold(text, "true")
	case "!!int", "!!float":
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return number
		}
	}
	return text
}
