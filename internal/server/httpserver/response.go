package httpserver

import (
	"bufio"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/internal/server/httpserver/http1"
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

// response is the fast path's http.ResponseWriter.
type response struct {
	out    *bufio.Writer // it keeps its first error, which finish finds
	header http.Header
	conn   *fastConn
	upload *upload // nil if the request's body came whole

	date   []byte // the Date line for the second dateAt
	dateAt int64

	status  int
	framing framing
	held    []byte
	left    int64 // of a counted body
	isHead  bool
	isLast  bool // the connection closes after this answer
}

func (w *response) begin(c *fastConn, r *http.Request, upload *upload) {
	w.conn, w.upload = c, upload
	w.out.Reset(c.socket)
	clear(w.header)
	w.framing, w.held, w.left = unstarted, w.held[:0], 0
	w.isHead, w.isLast = r.Method == http.MethodHead, r.Close
}

// release lets go of the connection, so that the response can be pooled.
func (w *response) release() {
	w.conn, w.upload = nil, nil
	w.out.Reset(nil)
}

func (w *response) Header() http.Header { return w.header }

func (w *response) put(text ...string) {
	for _, part := range text {
		_, _ = w.out.WriteString(part)
	}
}

func (w *response) putNumber(before string, n int64) {
	_, _ = w.out.Write(strconv.AppendInt(append(w.out.AvailableBuffer(), before...), n, 10))
}

func (w *response) WriteHeader(status int) {
	if w.framing != unstarted {
		return
	}
	reusable := w.upload.beforeAnswer()
	w.putNumber("HTTP/1.1 ", int64(status))
	w.put(" ", http.StatusText(status), "\r\n")
	length, dated := w.putFields()
	if status < http.StatusOK {
		w.put("\r\n")
		_ = w.out.Flush()
		return
	}
	w.status = status
	if !dated {
		w.putDate()
	}
	if w.isLast = w.isLast || !reusable || w.conn.server.retiring.Load(); w.isLast {
		w.put("Connection: close\r\n")
	}
	switch {
	case status == http.StatusNoContent || status == http.StatusNotModified:
		w.closeHeader(bodiless, -1)
	case w.isHead:
		w.closeHeader(bodiless, length)
	case length >= 0:
		w.closeHeader(counted, length)
	default:
		w.framing = undecided
	}
}

// putFields writes the handler's header, less the framing. The length is -1 if it names none.
// Unlike Header.Write, it spends no time on sorting.
func (w *response) putFields() (length int64, dated bool) {
	length = -1
	for name, values := range w.header {
		switch name {
		case "Content-Length":
			if n, err := strconv.ParseUint(strings.Join(values, ","), 10, 63); err == nil {
				length = int64(n)
			}
		case "Connection":
			w.isLast = w.isLast || httpguts.HeaderValuesContainsToken(values, "close")
		case "Transfer-Encoding":
		default:
			dated = dated || name == "Date"
			w.putField(name, values)
		}
	}
	return length, dated
}

// putField leaves out a line that could be read as two.
func (w *response) putField(name string, values []string) {
	for _, value := range values {
		line, _ := http1.AppendField(w.out.AvailableBuffer(), name, value)
		_, _ = w.out.Write(line)
	}
}

func (w *response) putDate() {
	if now := time.Now(); now.Unix() != w.dateAt {
		w.date, w.dateAt = now.UTC().AppendFormat(w.date[:0], "Date: "+http.TimeFormat+"\r\n"), now.Unix()
	}
	_, _ = w.out.Write(w.date)
}

// closeHeader states the framing, and sends on what was held.
func (w *response) closeHeader(chosen framing, length int64) {
	if length >= 0 {
		w.putNumber("Content-Length: ", length)
		w.put("\r\n")
	} else if chosen == chunked {
		w.put("Transfer-Encoding: chunked\r\n")
	}
	w.put("\r\n")
	w.framing, w.left = chosen, length
	_, _ = w.Write(w.held)
}

func (w *response) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.framing == undecided && len(w.held)+len(p) > maxHeld {
		w.closeHeader(chunked, -1)
	}
	switch w.framing {
	case undecided:
		w.held = append(w.held, p...)
	case counted:
		if int64(len(p)) > w.left {
			return 0, http.ErrContentLength
		}
		w.left -= int64(len(p))
		return w.out.Write(p)
	case chunked:
		return httputil.NewChunkedWriter(w.out).Write(p)
	}
	return len(p), nil
}

// SetReadDeadline serves http.ResponseController. It bounds only the wait for the request's body.
func (w *response) SetReadDeadline(t time.Time) error {
	c := w.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.upload != nil {
		c.setReadDeadline(t)
	}
	return nil
}

// EnableFullDuplex serves http.ResponseController. The body can always be read after the answer has begun.
func (*response) EnableFullDuplex() error { return nil }

// FlushError serves http.ResponseController.
func (w *response) FlushError() error {
	if w.WriteHeader(http.StatusOK); w.framing == undecided {
		w.closeHeader(chunked, -1)
	}
	return w.out.Flush()
}

// finish ends the answer, and reports whether the connection can take another request.
func (w *response) finish() bool {
	if w.WriteHeader(http.StatusOK); w.framing == undecided {
		w.closeHeader(counted, int64(len(w.held)))
	}
	if w.framing == chunked {
		w.putTrailer()
	}
	whole := w.framing != counted || w.left == 0
	return w.out.Flush() == nil && whole && !w.isLast
}

func (w *response) putTrailer() {
	_ = httputil.NewChunkedWriter(w.out).Close()
	for name, values := range w.header {
		if name, isTrailer := strings.CutPrefix(name, http.TrailerPrefix); isTrailer {
			w.putField(name, values)
		}
	}
	w.put("\r\n")
}
