package httpserver

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// maxHeld is how much of a body of unknown length is held back, in the hope that it is all.
const maxHeld = 2 << 10

// framing is how the client is to find a body's end.
type framing uint8

const (
	unstarted framing = iota // no final status yet
	undecided                // the header is open, and the body so far is held
	counted
	chunked
	bodiless
)

// answer is the lean way's http.ResponseWriter. One serves all of a connection's requests.
type answer struct {
	out      *bufio.Writer // it keeps its first error, which finish finds
	header   http.Header
	draining context.Context

	date   []byte // the Date line for the second dateAt
	dateAt int64

	status  int
	framing framing
	held    []byte
	left    int64 // of a counted body
	isHead  bool
	isLast  bool // the connection closes after this answer
}

func newAnswer(draining context.Context, socket io.Writer) answer {
	return answer{out: bufio.NewWriter(socket), header: http.Header{}, draining: draining}
}

func (a *answer) begin(r *http.Request) {
	clear(a.header)
	a.framing, a.held, a.left = unstarted, a.held[:0], 0
	a.isHead, a.isLast = r.Method == http.MethodHead, r.Close
}

func (a *answer) Header() http.Header { return a.header }

func (a *answer) put(text ...string) {
	for _, part := range text {
		_, _ = a.out.WriteString(part)
	}
}

func (a *answer) putNumber(before string, n int64) {
	_, _ = a.out.Write(strconv.AppendInt(append(a.out.AvailableBuffer(), before...), n, 10))
}

func (a *answer) WriteHeader(status int) {
	if a.framing != unstarted {
		return
	}
	a.putNumber("HTTP/1.1 ", int64(status))
	a.put(" ", http.StatusText(status), "\r\n")
	length, dated := a.putFields()
	if status < http.StatusOK {
		a.put("\r\n")
		_ = a.out.Flush()
		return
	}
	a.status = status
	if !dated {
		a.putDate()
	}
	if a.isLast = a.isLast || a.draining.Err() != nil; a.isLast {
		a.put("Connection: close\r\n")
	}
	switch {
	case status == http.StatusNoContent || status == http.StatusNotModified:
		a.closeHeader(bodiless, -1)
	case a.isHead:
		a.closeHeader(bodiless, length)
	case length >= 0:
		a.closeHeader(counted, length)
	default:
		a.framing = undecided
	}
}

// putFields writes the handler's header, less the framing. The length is -1 if it names none.
// Unlike Header.Write, it spends no time on sorting.
func (a *answer) putFields() (length int64, dated bool) {
	length = -1
	for name, values := range a.header {
		switch name {
		case "Content-Length":
			if n, err := strconv.ParseUint(strings.Join(values, ","), 10, 63); err == nil {
				length = int64(n)
			}
		case "Connection":
			a.isLast = a.isLast || httpguts.HeaderValuesContainsToken(values, "close")
		case "Transfer-Encoding":
		default:
			dated = dated || name == "Date"
			a.putField(name, values)
		}
	}
	return length, dated
}

// putField leaves out a line that could be read as two.
func (a *answer) putField(name string, values []string) {
	for _, value := range values {
		if httpguts.ValidHeaderFieldName(name) && strings.IndexByte(value, '\n') < 0 && strings.IndexByte(value, '\r') < 0 {
			line := append(append(a.out.AvailableBuffer(), name...), ": "...)
			_, _ = a.out.Write(append(append(line, value...), "\r\n"...))
		}
	}
}

func (a *answer) putDate() {
	if now := time.Now(); now.Unix() != a.dateAt {
		a.date, a.dateAt = now.UTC().AppendFormat(a.date[:0], "Date: "+http.TimeFormat+"\r\n"), now.Unix()
	}
	_, _ = a.out.Write(a.date)
}

// closeHeader states the framing, and sends on what was held.
func (a *answer) closeHeader(chosen framing, length int64) {
	if length >= 0 {
		a.putNumber("Content-Length: ", length)
		a.put("\r\n")
	} else if chosen == chunked {
		a.put("Transfer-Encoding: chunked\r\n")
	}
	a.put("\r\n")
	a.framing, a.left = chosen, length
	_, _ = a.Write(a.held)
}

func (a *answer) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	if a.framing == undecided && len(a.held)+len(p) > maxHeld {
		a.closeHeader(chunked, -1)
	}
	switch a.framing {
	case undecided:
		a.held = append(a.held, p...)
	case counted:
		if int64(len(p)) > a.left {
			return 0, http.ErrContentLength
		}
		a.left -= int64(len(p))
		return a.out.Write(p)
	case chunked:
		return httputil.NewChunkedWriter(a.out).Write(p)
	}
	return len(p), nil
}

// SetReadDeadline serves http.ResponseController. The body has arrived already.
func (*answer) SetReadDeadline(time.Time) error { return nil }

// FlushError serves http.ResponseController.
func (a *answer) FlushError() error {
	if a.WriteHeader(http.StatusOK); a.framing == undecided {
		a.closeHeader(chunked, -1)
	}
	return a.out.Flush()
}

// finish ends the answer, and reports whether the connection can take another request.
func (a *answer) finish() bool {
	if a.WriteHeader(http.StatusOK); a.framing == undecided {
		a.closeHeader(counted, int64(len(a.held)))
	}
	if a.framing == chunked {
		a.putTrailer()
	}
	whole := a.framing != counted || a.left == 0
	return a.out.Flush() == nil && whole && !a.isLast
}

func (a *answer) putTrailer() {
	_ = httputil.NewChunkedWriter(a.out).Close()
	for name, values := range a.header {
		if name, isTrailer := strings.CutPrefix(name, http.TrailerPrefix); isTrailer {
			a.putField(name, values)
		}
	}
	a.put("\r\n")
}
