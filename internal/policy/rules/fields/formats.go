package fields

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// likeness is how a name in a request stands to the one that is wanted.
type likeness uint8

const (
	unlike   likeness = iota
	alike             // some framework takes it for the wanted name
	indexed           // name[] or name[x]: it makes the wanted field a list or a map
	verbatim          // the wanted name itself
)

// flatten spells a name as PHP stores it, which also makes "a.b" and "a[b]" one name.
func flatten(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune {
		switch r {
		case '.', ' ', '[':
			return '_'
		case ']', '\\': // some parsers take a backslash in a part's name for an escape
			return -1
		}
		return r
	}, strings.TrimLeft(name, " []"))
}

// target is a wanted name.
type target struct {
	name, flat string
	runes      int // in flat
}

func newTarget(name string) target {
	flat := flatten(name)
	return target{name, flat, utf8.RuneCountInString(flat)}
}

func (t target) compare(name string) likeness {
	switch length := len(t.name); {
	case len(name) < t.runes: // flattening never lengthens a name
		return unlike
	case name == t.name:
		return verbatim
	case strings.EqualFold(flatten(name), t.flat):
		return alike
	case len(name) > length && name[length] == '[' && strings.EqualFold(name[:length], t.name):
		return indexed
	}
	return unlike
}

// AppendQuery appends each occurrence of a field in a query string or a form's text.
// With ErrNotText, for a list under that name, it still returns the plain values.
// With ErrRepeated it returns only the first ones.
func AppendQuery(found []Field, query, name string) (_ []Field, err error) {
	wanted := newTarget(name)
	for pair := range strings.SplitSeq(query, "&") {
		// Older parsers also split at semicolons, so what follows one may be a field too.
		for text, rest, more := pair, pair, true; more; text, _, _ = strings.Cut(rest, ";") {
			name, value, _ := strings.Cut(text, "=")
			switch like := wanted.compare(unescapeForm(name)); like {
			case indexed:
				err = ErrNotText
			case alike, verbatim:
				field := Field{Value: unescapeForm(value), Exact: like == verbatim && len(text) == len(pair)}
				if short, _, cut := strings.Cut(value, ";"); cut {
					field.Short = unescapeForm(short)
				}
				var tooMany error
				if found, tooMany = add(found, field); tooMany != nil {
					return found, tooMany
				}
			case unlike:
			}
			_, rest, more = strings.Cut(rest, ";")
		}
	}
	return found, err
}

func unescapeForm(text string) string { return Unescape(strings.ReplaceAll(text, "+", " ")) }

// Unescape decodes %XX, and leaves a stray % as it is, as most servers do.
func Unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var decoded strings.Builder
	decoded.Grow(len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) && isHex(text[i+1]) && isHex(text[i+2]) {
			value, _ := strconv.ParseUint(text[i+1:i+3], 16, 8)
			c, i = byte(value), i+2
		}
		decoded.WriteByte(c)
	}
	return decoded.String()
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }

func appendMultipart(found []Field, data, boundary string, wanted target) ([]Field, error) {
	malformed := unreadable("its parts are malformed")
	parts := multipart.NewReader(strings.NewReader(data), boundary)
	for count := 0; ; count++ {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a body that ends too soon
			// Parsers that are less strict about a boundary's line would see parts that this one did not.
			if strings.Count(data, "--"+boundary) != count+1 {
				return nil, malformed
			}
			return found, nil
		}
		if err != nil || len(part.Header["Content-Disposition"]) != 1 || part.FormName() == "" {
			return nil, malformed
		}
		disposition := strings.ToLower(part.Header.Get("Content-Disposition"))
		if strings.Count(disposition, "name*") > strings.Count(disposition, "filename*") {
			return nil, malformed // parsers disagree on whether name*= overrides name=
		}
		like := wanted.compare(part.FormName())
		if like == unlike {
			continue
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return nil, malformed
		}
		isFile := strings.Count(disposition, "filename") > strings.Count(strings.ToLower(part.FormName()), "filename")
		if like == indexed || isFile || !readsAsUTF8(part, value) || isEncoded(part) {
			return nil, ErrNotText
		}
		if found, err = add(found, Field{Value: string(value), Exact: like == verbatim}); err != nil {
			return nil, err
		}
	}
}

// readsAsUTF8 also takes ASCII that is labelled ISO-8859-1, which is how Java's clients send text.
func readsAsUTF8(part *multipart.Part, value []byte) bool {
	_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Type"))
	return isUTF8(params["charset"]) || isLatin1(params["charset"]) && !bytes.ContainsFunc(value, func(r rune) bool { return r >= utf8.RuneSelf })
}

func isEncoded(part *multipart.Part) bool {
	for _, encoding := range part.Header["Content-Transfer-Encoding"] {
		if e := strings.ToLower(encoding); e != "7bit" && e != "8bit" && e != "binary" {
			return true
		}
	}
	return false
}

func trimJSON(data string) string {
	return strings.TrimLeft(strings.TrimPrefix(data, "\uFEFF"), " \t\r\n")
}

// startsWithObject reports whether a streaming decoder would find an object. The standard
// decoder also bounds its depth.
func startsWithObject(data string) bool {
	data = trimJSON(data)
	if !strings.HasPrefix(data, "{") {
		return false
	}
	text := []byte(data)
	if json.Valid(text) {
		return true
	}
	// Where an object is followed by more text, the error is at the start of that.
	broken, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(struct{})))
	return ok && broken.Offset > 0 && json.Valid(text[:broken.Offset-1])
}

func isOneValue(data string) bool { return json.Valid([]byte(trimJSON(data))) }

func inJSON(data string, wanted target) ([]Field, error) {
	search := jsonSearch{wanted: wanted}
	search.walk(gjson.Parse(trimJSON(data)), "")
	return search.found, search.err
}

func caseless(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// equalLetters compares names as some JSON decoders do, without case, dashes or underscores.
func equalLetters(a, b string) bool {
	letters := func(r rune) rune {
		if r == '_' || r == '-' || r == '.' {
			return -1
		}
		return r
	}
	return strings.EqualFold(strings.Map(letters, a), strings.Map(letters, b))
}

type jsonSearch struct {
	wanted target
	found  []Field
	err    error
}

// walk visits every member, repeated ones too, and enters only objects on the way to the wanted field.
func (s *jsonSearch) walk(object gjson.Result, parent string) {
	object.ForEach(func(key, value gjson.Result) bool {
		name := parent + key.Str
		like := s.wanted.compare(name)
		if like == unlike && !strings.HasPrefix(s.wanted.flat, "_") && equalLetters(name, s.wanted.flat) {
			like = alike
		}
		switch {
		case like == unlike || like == indexed:
			if value.IsObject() && key.Str != "" && strings.HasPrefix(caseless(s.wanted.flat), caseless(flatten(name))+"_") {
				s.walk(value, name+".")
			}
		case value.Type == gjson.JSON:
			s.err = ErrNotText
		default:
			exact := like == verbatim || parent != "" && name == strings.NewReplacer("[", ".", "]", "").Replace(s.wanted.name)
			s.found, s.err = add(s.found, Field{Value: value.String(), Exact: exact, Bare: value.Type != gjson.String})
		}
		return s.err == nil
	})
}
