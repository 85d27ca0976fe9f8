// Package fields finds a named field in headers, cookies, a query string, or a form,
// multipart or JSON body. It reports every value that some application might take for that
// field, so that a client cannot show Weir one value and the application another.
package fields

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Errors that callers tell apart with errors.Is. Their texts quote nothing from a request.
var (
	ErrTooLarge   = errors.New("the body is too large to inspect")
	ErrUnreadable = errors.New("the body cannot be read")
	ErrNotText    = errors.New("the field does not hold plain text")
	// ErrRepeated is the ErrNotText of a field with more than maxFound values.
	ErrRepeated = fmt.Errorf("%w: it occurs too many times", ErrNotText)
	// ErrNoFields is the ErrUnreadable of sound JSON that is no object, such as a list.
	ErrNoFields = unreadable("it is not a form or one JSON object")
)

// Field is one place where a name occurs.
type Field struct {
	Value string
	// Short, if it is not empty, is the Value for older parsers, which end it at a bare semicolon.
	Short string
	// Exact is false where the name is only like the one asked for: in another case,
	// or spelled as some frameworks would take for it.
	Exact bool
	// Bare marks a JSON number, boolean or null. A null has an empty Value.
	Bare bool
}

const maxFound = 32

// add appends a field, unless found has it twice already, which is enough to show that it
// repeats. So the list stays short however often a client repeats a name.
func add(found []Field, field Field) ([]Field, error) {
	if first := slices.Index(found, field); first >= 0 && slices.Contains(found[first+1:], field) {
		return found, nil
	}
	if len(found) >= maxFound {
		return found, ErrRepeated
	}
	return append(found, field), nil
}

// Body is a request's body, held in memory.
type Body struct {
	data     string
	form     bool
	json     bool
	boundary string // of a multipart body
	latin1   bool
}

// Read takes in a body of at most limit bytes. Whatever it returns, *body afterwards
// still yields the whole body, for the upstream.
func Read(header http.Header, body *io.ReadCloser, limit int64) (*Body, error) {
	if *body == nil || *body == http.NoBody {
		return &Body{}, nil
	}
	tooLarge := func() error { return fmt.Errorf("%w: the most is %d bytes", ErrTooLarge, limit) }
	if length, err := strconv.ParseInt(header.Get("Content-Length"), 10, 64); err == nil && length > limit {
		return nil, tooLarge()
	}
	data, err := Buffer(body, limit+1)
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) > limit:
		return nil, tooLarge()
	}
	return parse(header, data)
}

func unreadable(why string) error { return fmt.Errorf("%w: %s", ErrUnreadable, why) }

func parse(header http.Header, data string) (*Body, error) {
	b := &Body{data: data}
	if data == "" {
		return b, nil
	}
	if slices.ContainsFunc(header["Content-Encoding"], func(e string) bool { return e != "" && !strings.EqualFold(e, "identity") }) {
		return nil, unreadable("it is compressed")
	}
	kind, params, err := mime.ParseMediaType(header.Get("Content-Type"))
	if len(header["Content-Type"]) > 1 || err != nil && header.Get("Content-Type") != "" {
		return nil, unreadable("its Content-Type is malformed or repeated")
	}
	// PHP takes the first "boundary" that it finds anywhere in the header.
	if before, _, found := strings.Cut(strings.ToLower(header.Get("Content-Type")), "boundary"); found &&
		(!strings.HasSuffix(strings.TrimRight(before, " \t"), ";") || len(params) > 1 && (len(params) > 2 || params["charset"] == "")) {
		return nil, unreadable("its boundary is ambiguous")
	}
	if b.latin1 = isLatin1(params["charset"]); !b.latin1 && !isUTF8(params["charset"]) {
		return nil, unreadable("its charset is not UTF-8")
	}
	// Many applications decode JSON without a look at the type, so any body may be JSON.
	b.json = startsWithObject(data)
	switch {
	case !b.json && strings.HasPrefix(trimJSON(data), "{"): // a lenient decoder might still take it
		return nil, unreadable("it is malformed JSON")
	case kind == "application/x-www-form-urlencoded":
		b.form = true
	case kind == "multipart/form-data" && params["boundary"] != "":
		b.boundary = params["boundary"]
	case !b.json && strings.HasSuffix(kind, "json") && isOneValue(data):
		return nil, ErrNoFields
	case !b.json || !isOneValue(data):
		return nil, unreadable("it is not a form or one JSON object")
	}
	return b, nil
}

func isLatin1(charset string) bool { return strings.EqualFold(charset, "iso-8859-1") }

func isUTF8(charset string) bool {
	return slices.Contains([]string{"", "utf-8", "utf8", "us-ascii"}, strings.ToLower(charset))
}

// Text returns the whole body.
func (b *Body) Text() string { return b.data }

// Boundary returns what divides a multipart body, or "".
func (b *Body) Boundary() string { return b.boundary }

// IsPlainForm reports whether the body is a URL-encoded form of at most so many fields, and nothing else.
func (b *Body) IsPlainForm(most int) bool {
	return b.form && !b.json && strings.Count(b.data, "&") < most
}

// Find returns each occurrence of a field in the body. "user.email" and "user[email]"
// both name a nested JSON field, and either spelling in a form.
func (b *Body) Find(name string) (found []Field, err error) {
	if b.json {
		if found, err = inJSON(b.data, newTarget(name)); err != nil {
			return nil, err
		}
	}
	switch {
	case b.form:
		found, err = AppendQuery(found, b.data, name)
	case b.boundary != "":
		found, err = appendMultipart(found, b.data, b.boundary, newTarget(name))
	}
	if err != nil {
		return nil, err
	}
	for i := range found {
		if b.latin1 {
			found[i].Value = fromLatin1(found[i].Value)
		}
	}
	return found, nil
}

func fromLatin1(text string) string {
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}
