package accesslog

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

const customName = "--format"

// useFormat makes a user's format the only one.
func (set *formatSet) useFormat(directive string) error {
	text, escaping := readDirective(directive)
	names := scope{headers: set.headers}
	set.custom = true
	if isJSON(text) {
		t, err := compileTable(&jsonFormat{name: customName, members: text}, names)
		if err != nil {
			return err
		}
		set.tables = []*table{t}
		return checkFields(t.root.fields())
	}
	t, err := compileTemplate(text, names, escaping)
	switch {
	case err != nil:
		return err
	case len(t.steps) == 0:
		return errors.New(`it has no variables: give the text of nginx's log_format in single quotes, as in '$remote_addr [$time_local] "$request" $status'`)
	}
	t.name, set.templates = customName, []*template{t}
	return checkFields(t.fields())
}

var (
	directiveStart = regexp.MustCompile(`^(?:#.*\s+)*log_format\s+\S+\s+(?:escape=(\w+)\s+)?|^escape=(\w+)\s+`)
	directivePart  = regexp.MustCompile(`(?s)#[^\n]*|'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|([^\s;]+)|;.*`)
	// oneString is a format that was copied with the double quotes around it.
	oneString     = regexp.MustCompile(`^"(?:\\.|[^"\\])*";?$`)
	configEscapes = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r", `\"`, `"`, `\'`, `'`, `\\`, `\`)
)

// readDirective takes a format's text, or that text as it stands in nginx.conf: in quoted
// pieces, with or without the words before them. What follows its semicolon is ignored.
func readDirective(directive string) (text string, e *escaping) {
	text, e = strings.TrimSpace(directive), backslashes
	start := directiveStart.FindStringSubmatch(text)
	if start != nil {
		if text = text[len(start[0]):]; start[1]+start[2] == "none" {
			e = noEscapes
		}
	}
	if start != nil || strings.HasPrefix(text, "'") || oneString.MatchString(text) {
		var joined strings.Builder
		for _, part := range directivePart.FindAllStringSubmatch(text, -1) {
			joined.WriteString(part[1] + part[2] + part[3])
		}
		text = joined.String()
	}
	if text = strings.TrimSpace(text); isJSON(text) { // its escapes are read with its values
		return text, e
	}
	return strings.TrimSpace(configEscapes.Replace(text)), e
}

// checkFields says what a format lacks for a replay.
func checkFields(fields []field) error {
	has := func(wanted ...field) bool {
		return slices.ContainsFunc(fields, func(f field) bool { return slices.Contains(wanted, f) })
	}
	switch {
	case !has(fieldTime, fieldExactTime):
		return errors.New("it has no time: mark it as $time_local, $time_iso8601 or $msec")
	case !has(fieldPeer, fieldReportedClient, fieldForwardedFor):
		return errors.New("it has no client address: mark it as $remote_addr")
	case !has(fieldRequestLine) && (!has(fieldMethod) || !has(fieldTarget, fieldPath)):
		return errors.New("it has no method and path: mark them as $request, or as $request_method and $request_uri")
	}
	return nil
}
