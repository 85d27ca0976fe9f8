package fields

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// buffered is a body whose start has been read. It yields that start again, and then the rest.
type buffered struct {
	io.Closer
	start  string
	offset int
	rest   io.Reader
	err    error // that ended the start: io.EOF if it is the whole body
}

func (b *buffered) Read(p []byte) (int, error) {
	if b.offset < len(b.start) {
		n := copy(p, b.start[b.offset:])
		b.offset += n
		return n, nil
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.rest.Read(p)
}

// Buffer returns the start of a body: all of it, or at least its first size bytes. It keeps one
// copy however often it is called, and *body afterwards still yields the whole body.
func Buffer(body *io.ReadCloser, size int64) (string, error) {
	if *body == nil || *body == http.NoBody {
		return "", nil
	}
	b, ok := (*body).(*buffered)
	if !ok {
		b = &buffered{Closer: *body, rest: *body}
		*body = b
	}
	if missing := size - int64(len(b.start)); missing > 0 && b.err == nil {
		var more []byte
		if more, b.err = io.ReadAll(io.LimitReader(b.rest, missing)); b.err == nil && int64(len(more)) < missing {
			b.err = io.EOF
		}
		b.start += string(more)
	}
	if _, capped := errors.AsType[*http.MaxBytesError](b.err); capped {
		return "", ErrTooLarge
	} else if b.err != nil && b.err != io.EOF { //nolint:errorlint // only Buffer sets a bare EOF
		return "", cutShort{b.err}
	}
	return b.start, nil
}

// Tee writes to w what has been buffered of a body, and later the rest as it is read.
func Tee(body io.ReadCloser, w io.Writer) {
	if b, ok := body.(*buffered); ok {
		_, _ = io.Copy(w, io.LimitReader(strings.NewReader(b.start), int64(len(b.start)))) // in pieces, so that no second copy is made
		b.rest = io.TeeReader(b.rest, w)
	}
}

// cutShort is the ErrUnreadable of a body that did not arrive. Its text leaves out the cause, which may name addresses.
type cutShort struct{ cause error }

func (e cutShort) Error() string { return fmt.Sprintf("%v: it was cut short", ErrUnreadable) }

func (e cutShort) Unwrap() []error { return []error{ErrUnreadable, e.cause} }
