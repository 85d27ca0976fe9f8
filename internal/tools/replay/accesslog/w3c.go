package accesslog

import (
	"errors"
	"slices"
	"strings"
)

var errW3CFields = errors.New("#Fields must list date, time, c-ip, cs-method, and cs-uri-stem or cs-uri")

// readW3CDirective takes a line that begins with #. A #Fields line describes the lines that follow it.
func (p *lineParser) readW3CDirective(line string) error {
	list, isFields := strings.CutPrefix(line, "#Fields:")
	if !isFields {
		return errNoEntry
	}
	names := strings.Fields(strings.ToLower(list))
	escaping := plusSigns
	if slices.Contains(names, "x-edge-location") || slices.Contains(names, "x-host-header") {
		escaping = percentCodes
	}
	p.w3c = nil
	var templates [2]*template
	for n, separator := range []string{"\t", " "} {
		t := &template{name: "W3C", required: len(names), escaping: escaping}
		for i, name := range names {
			s := step{variable: variable{field: p.w3cField(name)}, literal: separator, end: atLiteral}
			if i == len(names)-1 {
				s.literal, s.end = "", atLineEnd
			}
			t.steps = append(t.steps, s)
		}
		if fields := t.fields(); checkFields(fields) != nil || !slices.Contains(fields, fieldDate) {
			return errW3CFields
		}
		templates[n] = t
	}
	p.w3c = &templates
	return errNoEntry
}

func (p *lineParser) w3cField(name string) field {
	variable, known := w3cVariables[name]
	if !known { // IIS lists a header as cs(Name), or under a name of the operator's choice
		variable = headerVariable(strings.TrimSuffix(strings.TrimPrefix(name, "cs("), ")"))
	}
	return scope{headers: p.headers, builtin: true}.lookUp(variable).field
}
