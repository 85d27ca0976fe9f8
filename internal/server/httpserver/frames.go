package httpserver

import (
	"encoding/binary"
	"sync"

	"golang.org/x/net/http2"

	"github.com/weir/weir/internal/server/budget"
)

const (
	frameHeaderSize = 9
	// maxFrameSize is the least that a server may set. Each connection keeps a buffer as large as its largest frame.
	maxFrameSize = 16 << 10
)

// frameScanner finds the frame headers in one direction of an HTTP/2 connection.
type frameScanner struct {
	skip   int // what is left of the preface or of a payload
	header [frameHeaderSize]byte
	have   int
}

func (s *frameScanner) scan(p []byte, found func(http2.FrameHeader)) {
	for len(p) > s.skip {
		n := copy(s.header[s.have:], p[s.skip:])
		p, s.skip = p[s.skip+n:], 0
		if s.have += n; s.have == frameHeaderSize {
			length := binary.BigEndian.Uint32(s.header[:]) >> 8
			s.skip, s.have = int(length), 0
			found(http2.FrameHeader{
				Length: length, Type: http2.FrameType(s.header[3]), Flags: http2.Flags(s.header[4]),
				StreamID: binary.BigEndian.Uint32(s.header[5:]) &^ (1 << 31),
			})
		}
	}
	s.skip -= len(p)
}

// streamTable charges an HTTP/2 connection for what its server holds out of any handler's
// sight: data that no handler has read, and streams whose handler has returned or was
// never called. Servers do not report those, so it watches the frames go by.
type streamTable struct {
	conn      *conn
	factor    int64 // what each unread byte is charged
	unhandled int64 // what each stream without a handler is charged

	mu      sync.Mutex
	in, out frameScanner
	open    map[uint32]int64 // the bytes received on each open stream
	lastID  uint32
	// unread is the sum of open, less what the running handlers have read.
	unread   int64
	handlers int
	charged  int64
}

func newStreamTable(c *conn, factor, unhandled int64) *streamTable {
	return &streamTable{conn: c, factor: factor, unhandled: unhandled, in: frameScanner{skip: len(http2.ClientPreface)}, open: map[uint32]int64{}}
}

func (t *streamTable) received(p []byte) {
	t.mu.Lock()
	defer t.unlockAndCharge()
	t.in.scan(p, func(frame http2.FrameHeader) {
		if frame.Type == http2.FrameHeaders && frame.StreamID > t.lastID {
			t.lastID, t.open[frame.StreamID] = frame.StreamID, 0
			t.noteActivity()
		}
		if _, open := t.open[frame.StreamID]; !open {
			return
		}
		switch size := int64(min(frame.Length, maxFrameSize)); frame.Type {
		case http2.FrameData, http2.FrameHeaders, http2.FrameContinuation:
			t.open[frame.StreamID] += size
			t.unread += size
		case http2.FrameRSTStream:
			t.close(frame.StreamID)
		}
	})
}

func (t *streamTable) sent(p []byte) {
	t.mu.Lock()
	defer t.unlockAndCharge()
	t.out.scan(p, func(frame http2.FrameHeader) {
		if frame.Type == http2.FrameRSTStream ||
			frame.Type == http2.FrameData && frame.Flags.Has(http2.FlagDataEndStream) ||
			frame.Type == http2.FrameHeaders && frame.Flags.Has(http2.FlagHeadersEndStream) {
			t.close(frame.StreamID)
		}
	})
}

func (t *streamTable) close(id uint32) {
	t.unread -= t.open[id]
	delete(t.open, id)
}

// closeIfUnused closes the connection unless it has ever had a stream.
func (t *streamTable) closeIfUnused() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lastID == 0 {
		t.conn.Close()
	}
}

// addHandlers counts the handlers that have a claim of their own.
func (t *streamTable) addHandlers(n int) {
	t.mu.Lock()
	defer t.unlockAndCharge()
	t.handlers += n
	t.noteActivity()
}

// addRead counts the bytes that running handlers have read.
func (t *streamTable) addRead(n int64) {
	t.mu.Lock()
	defer t.unlockAndCharge()
	t.unread -= n
}

func (t *streamTable) noteActivity() {
	state := budget.Idle
	if t.handlers > 0 {
		state = budget.Shared
	}
	t.conn.holder.Set(t.conn.client, state)
}

func (t *streamTable) unlockAndCharge() {
	defer t.mu.Unlock()
	due := http2Cost + int64(max(0, len(t.open)-t.handlers))*t.unhandled + max(0, t.unread)*t.factor
	if due != t.charged && t.conn.charge(due-t.charged) {
		t.charged = due
	}
}
