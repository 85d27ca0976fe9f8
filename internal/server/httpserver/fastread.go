package httpserver

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/internal/server/httpserver/http1"
)

const (
	// firstBufferSize suits most requests. A connection's buffer grows to fit its largest.
	firstBufferSize = 2 << 10
	// maxWholeBody is the largest body for which the buffer grows.
	maxWholeBody = 16 << 10
)

// fill waits for more than the blank lines that may come between requests.
func (c *fastConn) fill() error {
	for {
		if c.pending = bytes.TrimLeft(c.pending, "\r\n"); len(c.pending) > 0 {
			return nil
		}
		n, err := c.socket.Read(c.buffer)
		if n == 0 && err != nil { // TLS can give the last bytes with the error, which it then repeats
			return err
		}
		c.pending = c.buffer[:n]
	}
}

// readMore adds to pending, with room for at least size bytes in all.
func (c *fastConn) readMore(size int) error {
	if size > len(c.buffer) {
		size = max(size, 2*len(c.buffer))
		if !c.raw.charge(bufferFactor * int64(size-len(c.buffer))) {
			return net.ErrClosed
		}
		c.buffer = make([]byte, size)
	}
	have := len(c.pending)
	if have > 0 && &c.pending[0] != &c.buffer[0] {
		copy(c.buffer, c.pending)
	}
	n, err := c.socket.Read(c.buffer[have:])
	if c.pending = c.buffer[:have+n]; n > 0 {
		return nil
	}
	return err
}

// readHead waits for a request's line and header, and returns them, still pending. It returns
// nil as soon as it finds that they are too large or not HTTP/1.1.
func (c *fastConn) readHead() ([]byte, error) {
	for line, searched, timed := 0, 0, false; ; {
		for {
			end := bytes.IndexByte(c.pending[searched:], '\n')
			if end < 0 {
				break
			}
			searched += end + 1
			if line == 0 && !bytes.HasSuffix(c.pending[:searched], []byte(" HTTP/1.1\r\n")) || int64(searched) > c.server.options.MaxHeaderSize {
				return nil, nil
			}
			if searched-line == 1 || searched-line == 2 && c.pending[line] == '\r' {
				return c.pending[:searched], nil
			}
			line = searched
		}
		// A request line is text. Anything else, such as a TLS handshake, may never have an end.
		if line == 0 && c.pending[0] < ' ' || int64(len(c.pending)) > c.server.options.MaxHeaderSize {
			return nil, nil
		}
		if searched = len(c.pending); !timed {
			timed = true
			c.mu.Lock()
			c.setReadDeadline(time.Now().Add(c.server.options.HeaderTimeout))
			c.mu.Unlock()
		}
		if err := c.readMore(searched + 1); err != nil {
			if errors.Is(err, os.ErrDeadlineExceeded) {
				writeProblem(c.socket, lateHeader)
			}
			return nil, err
		}
	}
}

// parserSource yields a request's head, and after that its body if it has one to stream.
type parserSource struct {
	head []byte
	conn *fastConn
}

func (s *parserSource) Read(p []byte) (n int, err error) {
	switch {
	case len(s.head) > 0:
		n, s.head = takeFrom(s.head, p)
	case s.conn == nil:
		err = io.EOF
	case len(s.conn.pending) > 0:
		n, s.conn.pending = takeFrom(s.conn.pending, p)
	default:
		n, err = s.conn.socket.Read(p)
	}
	return n, err
}

// parse takes head from pending if it is that of an ordinary request, and otherwise returns nil.
func (c *fastConn) parse(head []byte, space *workspace) *http.Request {
	space.source = parserSource{head: head}
	space.parser.Reset(&space.source)
	r, err := http1.ReadRequest(space.parser)
	if err != nil || !ordinary(r) {
		return nil
	}
	// ReadRequest drops a length that comes with chunks. The standard server closes after such a request.
	if r.ContentLength < 0 && bytes.Contains(bytes.ToLower(head), []byte("\ncontent-length")) {
		return nil
	}
	c.pending, r.RemoteAddr, r.TLS = c.pending[len(head):], c.peer, c.secure
	*r = *r.WithContext(c)
	return r
}

// ordinary reports whether the standard server would pass r to the handler as it is.
func ordinary(r *http.Request) bool {
	if r.Proto != "HTTP/1.1" || !strings.HasPrefix(r.RequestURI, "/") || r.Host == "" || !httpguts.ValidHostHeader(r.Host) {
		return false
	}
	expected := r.Header["Expect"]
	return r.Header["Upgrade"] == nil && (expected == nil || strings.EqualFold(expected[0], "100-continue"))
}
