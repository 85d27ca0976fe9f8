package httpserver

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// maxDiscarded is the largest unwanted body that is read to keep its connection.
const maxDiscarded = 256 << 10

// upload is a body that is still arriving on the fast path. The handler may read it on
// another goroutine while it answers.
type upload struct {
	conn   *fastConn
	body   *Body         // reads the upload
	source io.Reader     // net/http's, which knows the framing
	parser *bufio.Reader // what source reads
	small  bool          // at most maxDiscarded

	mu sync.Mutex
	// awaited is set while the client waits for 100 Continue, and answered once that is too late.
	awaited, answered bool
	err               error
}

// attachBody gives r its body. It returns nil if that has arrived whole.
func (c *fastConn) attachBody(r *http.Request, space *workspace) *upload {
	if r.ContentLength == 0 {
		return nil
	}
	expects := r.Header["Expect"] != nil
	if size := r.ContentLength; size > 0 && !expects {
		if len(c.pending) == cap(c.pending) && int64(len(c.pending)) < size && size <= maxWholeBody {
			// Only the buffer's end cut the last read short. The upload reports an error.
			c.mu.Lock()
			c.setReadDeadline(time.Now().Add(time.Millisecond))
			c.mu.Unlock()
			_ = c.readMore(max(int(size), min(len(c.buffer)+int(size), 2*maxWholeBody)))
		}
		if size <= int64(len(c.pending)) { // a copy, since a watcher reads into the buffer
			r.Body, c.pending = io.NopCloser(bytes.NewReader(bytes.Clone(c.pending[:size]))), c.pending[size:]
			return nil
		}
	}
	space.source.conn = c
	u := &upload{conn: c, source: r.Body, parser: space.parser, small: 0 < r.ContentLength && r.ContentLength <= maxDiscarded, awaited: expects}
	u.body = c.raw.newBody(u, &space.response)
	r.Body = u.body
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	if u.awaited && !u.answered {
		u.awaited = false
		_, _ = io.WriteString(u.conn.socket, "HTTP/1.1 100 Continue\r\n\r\n") // the read reports a broken socket
	}
	u.mu.Unlock()
	n, err := u.source.Read(p)
	if err != nil {
		u.end(err)
	}
	return n, err
}

// end gives the socket back to the connection, if the body was whole.
func (u *upload) end(err error) {
	u.mu.Lock()
	u.err = err
	u.mu.Unlock()
	if !errors.Is(err, io.EOF) {
		return
	}
	c := u.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if ahead, _ := u.parser.Peek(u.parser.Buffered()); len(ahead) > 0 {
		c.pending = slices.Concat(ahead, c.pending)
	}
	c.upload = nil
	c.watch()
}

// beforeAnswer is called before any status is written. It reports whether the connection can
// be kept, should the handler read no more. u may be nil.
func (u *upload) beforeAnswer() (reusable bool) {
	if u == nil {
		return true
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.answered = true
	return errors.Is(u.err, io.EOF) || u.err == nil && u.small && !u.awaited
}

// finish deals with what the handler has left, once the answer is sent. It reports whether
// the connection can take another request. u may be nil.
func (u *upload) finish(reusable bool) bool {
	if u == nil {
		return reusable
	}
	u.body.release()
	if u.err == nil && reusable {
		u.body.Stream()
		_, _ = io.Copy(io.Discard, u.body) // u.err has the outcome
	}
	if !errors.Is(u.err, io.EOF) {
		linger(u.conn.socket)
		return false
	}
	return reusable
}
