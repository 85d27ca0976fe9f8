package rules

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/policy/rules/fields"
)

// readings are the places that one path may mean to different servers. Each is
// normal: decoded, in lower case, without parameters, empty segments or a final slash.
type readings struct {
	main   string   // with every step taken
	others []string // with some steps left out, where that makes a difference
	// unsplit are not normal: their segments may be empty, or hold a backslash, a semicolon
	// or an encoded slash. A wildcard can stand for such a segment.
	unsplit []string

	dotted   bool // some server sees a dot segment
	climbs   bool // and for some, one leads above the root
	tooMixed bool // there are more readings than are worth following
}

// Bounds on the work for one path: its readings, and their bytes in all.
const (
	maxReadings     = 48
	maxReadingBytes = 64 << 10
)

// steps are what servers do to a path, in order. Only decoding is done by all of them.
var steps = []struct {
	apply          func(string) string
	always, isDots bool
}{
	{apply: cutFragment},
	{apply: turnBackslashes},
	{apply: cutParameters},
	{apply: decodeDots},
	{apply: mergeSlashes},
	{apply: resolveDots, isDots: true},
	{apply: fields.Unescape, always: true},
	{apply: turnBackslashes},
	{apply: cutParameters},
	{apply: mergeSlashes},
	{apply: resolveDots, isDots: true},
}

func readPath(path string) (r readings) {
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	if isPlain(path) {
		return readings{main: foldCase(trimSlash(path))}
	}
	forms := r.follow(path)
	unsplit := append(make([]string, 0, 8), forms...)
	if strings.Contains(path, "%2F") || strings.Contains(path, "%2f") {
		unsplit = append(unsplit, r.follow(keepSlashesEncoded.Replace(path))...)
	}
	if r.tooMixed {
		return readings{main: "/", dotted: true, tooMixed: true}
	}
	for i, form := range forms {
		forms[i] = foldCase(trimSlash(mergeSlashes(cutParameters(turnBackslashes(form)))))
	}
	forms = distinct(forms)
	r.main, r.others = forms[0], forms[1:]
	for _, form := range unsplit {
		if form = foldCase(trimSlash(form)); !slices.Contains(forms, form) && !slices.Contains(r.unsplit, form) {
			r.unsplit = append(r.unsplit, form)
		}
	}
	return r
}

// keepSlashesEncoded makes decoding do what it does in a server that splits the path first.
var keepSlashesEncoded = strings.NewReplacer("%2F", "%252F", "%2f", "%252F")

// follow returns what each choice of steps makes of a path, starting with all of them.
func (r *readings) follow(path string) []string {
	forms := append(make([]string, 0, 4), path)
	for _, step := range steps {
		for i, form := range forms {
			changed := step.apply(form)
			if changed == form {
				continue
			}
			if step.isDots {
				r.dotted, r.climbs = true, r.climbs || climbs(form)
			}
			if forms[i] = changed; !step.always {
				forms = append(forms, form)
			}
		}
		if forms = distinct(forms); len(forms) > maxReadings || (len(forms)-1)*len(path) > maxReadingBytes {
			r.tooMixed = true
			return nil
		}
	}
	return forms
}

// distinct drops repeats in place, and keeps the order.
func distinct(list []string) []string {
	kept := list[:0]
	for _, item := range list {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// isPlain reports whether no step would change a path.
func isPlain(path string) bool {
	for i := 1; i < len(path); i++ {
		switch path[i] {
		case '%', ';', '\\', '#':
			return false
		case '/', '.':
			if path[i-1] == '/' {
				return false
			}
		}
	}
	return true
}

// isOneSegment reports whether every server takes a segment, as it was sent, for one name.
func isOneSegment(segment string) bool {
	name := fields.Unescape(segment)
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, `/\;#%`)
}

func trimSlash(path string) string {
	if len(path) > 1 {
		return strings.TrimSuffix(path, "/")
	}
	return path
}

// foldCase goes through upper case, so that the long s and the dotless i fold too.
func foldCase(text string) string {
	hasCapital := false
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return strings.ToLower(strings.ToUpper(text))
		}
		hasCapital = hasCapital || text[i]-'A' <= 'Z'-'A'
	}
	if hasCapital {
		return strings.ToLower(text)
	}
	return text
}

func cutFragment(path string) string {
	path, _, _ = strings.Cut(path, "#")
	return path
}

func turnBackslashes(path string) string { return strings.ReplaceAll(path, `\`, "/") }

func decodeDots(path string) string {
	return strings.ReplaceAll(strings.ReplaceAll(path, "%2e", "."), "%2E", ".")
}

func mergeSlashes(path string) string {
	for strings.Contains(path, "//") {
		path = strings.ReplaceAll(path, "//", "/")
	}
	return path
}

func cutParameters(path string) string {
	if !strings.Contains(path, ";") {
		return path
	}
	segments := strings.Split(path, "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	return strings.Join(segments, "/")
}

// resolveDots follows RFC 3986, where ".." also removes an empty segment.
func resolveDots(path string) string {
	resolved, _ := followDots(path)
	return resolved
}

func climbs(path string) bool {
	_, climbed := followDots(path)
	return climbed
}

func followDots(path string) (resolved string, climbed bool) {
	if !strings.Contains(path, "/.") {
		return path, false
	}
	var kept []string
	for segment := range strings.SplitSeq(path[1:], "/") {
		switch {
		case segment == ".":
		case segment != "..":
			kept = append(kept, segment)
		case len(kept) > 0:
			kept = kept[:len(kept)-1]
		default:
			climbed = true
		}
	}
	return "/" + strings.Join(kept, "/"), climbed
}

// nextSegment splits "/a/b" into "a" and "/b".
func nextSegment(path string) (segment, rest string) {
	if end := strings.IndexByte(path[1:], '/'); end >= 0 {
		return path[1 : end+1], path[end+1:]
	}
	return path[1:], ""
}
