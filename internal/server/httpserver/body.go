package httpserver

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/server/budget"
)

var errNoRoom = errors.New("there is no room to hold the body")

// BodyProblem returns the answer for an error from a request's body, if a listener's bound caused it.
func BodyProblem(err error) (problem httpreply.Problem, ok bool) {
	switch {
	case errors.Is(err, errNoRoom):
		return noRoom, true
	case errors.Is(err, os.ErrDeadlineExceeded):
		return httpreply.Problem{Status: http.StatusRequestTimeout, Detail: "The request's body paused for too long, or came too slowly."}, true
	}
	return httpreply.Problem{}, false
}

// Body is the body of a request, unless that has arrived whole with its header. It fails if the
// client is too slow. What is read is taken to be kept, and is charged until the request ends.
type Body struct {
	source  io.Reader
	control interface{ SetReadDeadline(time.Time) error }
	conn    *conn
	holder  *budget.Holder
	claim   *budget.Claim
	streams *streamTable // nil for HTTP/1

	// allowance is how much longer the client may keep a Read waiting. Waiting uses it up, and
	// each byte earns back its time at the least rate, up to the read timeout.
	allowance time.Duration
	err       error

	streamed, untimed bool
	read, charged     atomic.Int64
}

func (c *conn) newBody(source io.Reader, w http.ResponseWriter) *Body {
	return &Body{source: source, control: http.NewResponseController(w), conn: c, holder: &c.holder, claim: c.memory, allowance: c.options.ReadTimeout}
}

// Stream says that the rest of the body is passed on piece by piece, and so is not charged.
func (b *Body) Stream() { b.streamed = true }

// AllowSilence lifts the bounds on time, for a protocol in which the client need have nothing to say.
func (b *Body) AllowSilence() { b.untimed = true }

// Close leaves the rest of the body to the server.
func (*Body) Close() error { return nil }

func (b *Body) Read(p []byte) (n int, err error) {
	if b.err != nil { // by now the server is watching the connection, and a deadline would cancel the request
		return 0, b.err
	}
	if b.untimed {
		n, b.err = b.source.Read(p)
	} else {
		n, b.err = b.timedRead(p)
	}
	if b.streams != nil {
		b.read.Add(int64(n))
		b.streams.addRead(int64(n))
	}
	if b.streamed {
		return n, b.err
	}
	if cost := bufferFactor * int64(n); b.claim.Add(cost) {
		b.charged.Add(cost)
	} else {
		n, b.err = 0, errNoRoom
		b.conn.options.reportShed(b.conn.options.Memory, "body", b.conn.peer)
	}
	return n, b.err
}

func (b *Body) timedRead(p []byte) (int, error) {
	began := time.Now()
	_ = b.control.SetReadDeadline(began.Add(b.allowance)) // the read reports a broken connection
	b.holder.Block()
	n, err := b.source.Read(p)
	b.holder.Unblock()
	if b.streams != nil { // there the deadline would run on while the reader is the slow one
		_ = b.control.SetReadDeadline(time.Time{})
	}
	most := b.conn.options.ReadTimeout
	if rate := b.conn.options.Settings().MinBodyRate; rate > 0 {
		b.allowance = min(most, b.allowance-time.Since(began)+time.Duration(n)*time.Second/time.Duration(rate))
	}
	return n, err
}

// release ends the body's charges. b may be nil.
func (b *Body) release() {
	if b == nil {
		return
	}
	b.claim.Add(-b.charged.Swap(0))
	if b.streams != nil {
		b.streams.addRead(-b.read.Swap(0))
	}
}
