package evidence

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"errors"
	"html"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules/fields"
)

// MaxBody is how much of an answer's body is read, before and after it is decompressed.
const MaxBody = 256 << 10

// maxZstdWindow is the most that HTTP allows a sender to use (RFC 9659).
const maxZstdWindow = 8 << 20

var errEncoding = errors.New("unknown content encoding")

// AcceptReadable narrows a request's Accept-Encoding to the encodings that an Answer can read.
func AcceptReadable(header http.Header) {
	var kept []string
	for item := range strings.SplitSeq(strings.Join(header["Accept-Encoding"], ","), ",") {
		name, _, _ := strings.Cut(item, ";")
		if slices.Contains([]string{"gzip", "deflate", "zstd"}, strings.ToLower(strings.TrimSpace(name))) {
			kept = append(kept, strings.TrimSpace(item))
		}
	}
	if kept == nil {
		kept = []string{"identity"}
	}
	header.Set("Accept-Encoding", strings.Join(kept, ", "))
}

func (a *Answer) decompress(from io.Reader) (io.ReadCloser, error) {
	switch strings.ToLower(strings.Join(a.Header["Content-Encoding"], ",")) {
	case "", "identity":
		return io.NopCloser(from), nil
	case "gzip", "x-gzip":
		return gzip.NewReader(from)
	case "deflate":
		return zlib.NewReader(from)
	case "zstd":
		decoder, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, errEncoding
}

// text returns as much of the body as can be read, and whether that is all of it.
func (a *Answer) text() (text []byte, whole bool) {
	plain, err := a.decompress(bytes.NewReader(a.Body))
	if err != nil {
		return nil, false
	}
	defer plain.Close()
	text, err = io.ReadAll(io.LimitReader(plain, MaxBody+1))
	return text[:min(len(text), MaxBody)], err == nil && len(text) <= MaxBody && len(a.Body) <= MaxBody
}

func (a *Answer) testBody(e *config.Evidence) verdict {
	text, whole := a.text()
	found := bytes.Contains(text, []byte(e.Contains))
	switch {
	case !whole && (e.JSON != nil || !found):
		return undecided
	case !found || e.JSON != nil && !hasFields(text, e.JSON):
		return no
	case e.Contains != "" && a.mayEcho(e.Contains):
		return undecided
	}
	return yes
}

func hasFields(text []byte, wanted []config.JSONField) bool {
	var document any
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &document) != nil {
		return false
	}
	for _, field := range wanted {
		value := lookUp(document, field.Path)
		if !slices.ContainsFunc(field.Values, func(want any) bool { return want == value || want == "*" && !isEmpty(value) }) {
			return false
		}
	}
	return true
}

// lookUp returns nil for a field that is absent.
func lookUp(value any, path []string) any {
	for _, step := range path {
		items, _ := value.([]any)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			value = items[i]
			continue
		}
		members, _ := value.(map[string]any)
		value = members[step]
	}
	return value
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return value == nil || value == false || value == "" || value == 0.0
}

// mayEcho reports whether the client could have put a text into the answer itself, since
// an error page often repeats what was typed.
func (a *Answer) mayEcho(text string) bool {
	sent := []string{a.RequestBody, a.Request.URL.RequestURI()}
	for _, lines := range a.Request.Header {
		sent = append(sent, lines...)
	}
	return slices.ContainsFunc(sent, func(part string) bool {
		return strings.Contains(part, text) || strings.Contains(unescape(part), unescape(text))
	})
}

var jsonEscape = regexp.MustCompile(`\\(u[[:xdigit:]]{4}|["\\/bfnrt])`)

// unescape undoes the escapes of forms, JSON and HTML.
func unescape(text string) string {
	text = jsonEscape.ReplaceAllStringFunc(fields.Unescape(text), func(escape string) (plain string) {
		_ = json.Unmarshal([]byte(`"`+escape+`"`), &plain) // the pattern matches only valid escapes
		return plain
	})
	return strings.ReplaceAll(html.UnescapeString(text), "+", " ")
}
