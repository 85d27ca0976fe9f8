package httpserver

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/server/budget"
)

// stallChecks is how often in each read timeout a stream's write is looked at.
const stallChecks = 4

// stream is the writer of an HTTP/2 answer. It gives up on a client that stops reading one
// stream while its connection stays healthy.
//
// Moving a stream's deadline costs a message to the server's goroutine. So a quick answer
// keeps the deadline that the server set at the start, and only a longer one is watched.
type stream struct {
	http.ResponseWriter
	conn   *servedConn
	holder budget.Holder
	// writes counts the starts and the ends of writes, so it is odd during one.
	writes atomic.Uint64

	mu         sync.Mutex
	timer      *time.Timer
	watched    bool // the first deadline has been lifted
	lastWrites uint64
	stalls     int  // the checks in a row that found the same write
	counted    bool // among the connection's handlers
	finished   bool // the writer must not be used
}

func (s *Server) serveStream(c *servedConn, w http.ResponseWriter, r *http.Request) {
	s.options.Meter.Served("http2")
	st := &stream{ResponseWriter: w, conn: c}
	st.holder.Shed = st.shed
	st.holder.Set(c.raw.clientOf(r), budget.Working)
	claim := s.options.Memory.Claim(&st.holder)
	defer claim.Release()
	if !claim.Add(s.options.withFile(costOf(r))) {
		s.options.reportShed(s.options.Memory, "request", c.raw.peer)
		// Without a body, the client cannot hold up the refusal.
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(noRoom.Status)
		return
	}
	st.begin()
	defer st.finish()
	if r.ContentLength != 0 {
		body := c.raw.newBody(r.Body, w)
		body.holder, body.claim, body.streams = &st.holder, claim, c.streams
		defer body.release()
		r.Body = body
	}
	s.handler.ServeHTTP(st, r)
}

func (st *stream) Unwrap() http.ResponseWriter { return st.ResponseWriter }

func (st *stream) Write(p []byte) (int, error) {
	st.beginWrite()
	defer st.endWrite()
	return st.ResponseWriter.Write(p)
}

// FlushError serves http.ResponseController.
func (st *stream) FlushError() error {
	st.beginWrite()
	defer st.endWrite()
	return http.NewResponseController(st.ResponseWriter).Flush()
}

func (st *stream) beginWrite() {
	st.writes.Add(1)
	st.holder.Block()
}

func (st *stream) endWrite() {
	st.writes.Add(1)
	st.holder.Unblock()
}

func (st *stream) timeout() time.Duration { return st.conn.raw.options.ReadTimeout }

func (st *stream) setDeadline(t time.Time) {
	_ = http.NewResponseController(st.ResponseWriter).SetWriteDeadline(t) // a write reports a broken stream
}

func (st *stream) begin() {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.counted, st.timer = true, time.AfterFunc(st.timeout()/stallChecks, st.check)
	st.conn.streams.addHandlers(1)
}

func (st *stream) check() {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.finished {
		return
	}
	if !st.watched {
		st.watched = true
		st.setDeadline(time.Time{})
	}
	if writes := st.writes.Load(); writes%2 == 0 || writes != st.lastWrites {
		st.lastWrites, st.stalls = writes, 0
	} else if st.stalls++; st.stalls == stallChecks {
		st.reset()
		return
	}
	st.timer.Reset(st.timeout() / stallChecks)
}

// reset ends the stream, and with it the request's context.
func (st *stream) reset() { st.setDeadline(time.Unix(1, 0)) }

func (st *stream) shed(short *budget.Budget) {
	st.conn.raw.options.reportShed(short, "request", st.conn.raw.peer)
	go func() {
		st.mu.Lock()
		defer st.mu.Unlock()
		if st.counted {
			st.reset()
			st.uncount()
		}
	}()
}

// uncount leaves it to the connection to pay for the stream until that has closed.
func (st *stream) uncount() {
	if st.counted {
		st.counted = false
		st.conn.streams.addHandlers(-1)
	}
}

// finish bounds the last flush, which the server makes after the handler has returned.
func (st *stream) finish() {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.finished = true
	st.timer.Stop()
	if st.uncount(); st.watched {
		st.setDeadline(time.Now().Add(st.timeout()))
	}
}
