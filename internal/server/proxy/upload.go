package proxy

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// lingerTime is how long a client may go on sending a body that nobody wants, so
// that closing its connection does not destroy the answer before it has read that.
const lingerTime = 500 * time.Millisecond

// upload lends a client's body to the Transport, which reads it on its own goroutine.
type upload struct {
	whole atomic.Bool           // read to its end
	err   atomic.Pointer[error] // the client's fault

	begun, detached atomic.Bool
	reading         sync.Mutex
	from            io.Reader

	// stall runs while the upstream is the slow one. Over HTTP/2, no write to the socket would show that.
	stall    *time.Timer
	timeout  time.Duration
	answered atomic.Bool
}

// newUpload calls giveUp if, before the answer, the upstream takes nothing for a whole timeout.
func newUpload(from io.Reader, timeout time.Duration, giveUp func()) *upload {
	b := &upload{from: from, timeout: timeout}
	b.stall = time.AfterFunc(timeout, func() {
		if !b.answered.Load() {
			giveUp()
		}
	})
	b.stall.Stop() // connecting has its own timeout
	return b
}

func (b *upload) stopTiming() { b.answered.Store(true) }

func (b *upload) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if b.whole.Load() {
		return 0, io.EOF
	}
	if b.begun.Store(true); b.detached.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	b.stall.Stop()
	n, err := b.from.Read(p)
	b.stall.Reset(b.timeout)
	if err == io.EOF {
		b.whole.Store(true)
	} else if err != nil {
		cause := err
		b.err.Store(&cause)
	}
	return n, err
}

// Close leaves the body to the server, whose Close would wait for the rest of it.
func (b *upload) Close() error { return nil }

// withdraw takes the body back, and reports whether none of it has been read.
func (b *upload) withdraw() (unread bool) {
	b.detached.Store(true)
	return !b.begun.Load()
}

// detach takes the body back: a handler must not return while it is being read.
func (b *upload) detach(w http.ResponseWriter) {
	defer b.stall.Stop()
	b.detached.Store(true)
	if b.whole.Load() {
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(lingerTime))
	b.reading.Lock()
	defer b.reading.Unlock()
	b.from = nil
}
