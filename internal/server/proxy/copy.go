package proxy

import (
	"cmp"
	"io"
	"sync"
)

// A body is copied through a small buffer, or a large one while it comes fast enough to fill that.
const smallSize, largeSize = 32 << 10, 256 << 10

var smallBuffers, largeBuffers = buffersOf(smallSize), buffersOf(largeSize)

func buffersOf(size int) *sync.Pool {
	return &sync.Pool{New: func() any { return new(make([]byte, size)) }}
}

// copyPieces is like io.Copy. It calls flush after each piece but the last of a whole body.
func copyPieces(to io.Writer, from io.Reader, flush func()) (copied int64, err error) {
	for buffers := smallBuffers; ; {
		buffer := buffers.Get().(*[]byte)
		n, readErr := from.Read(*buffer)
		var writeErr error
		if n > 0 {
			n, writeErr = to.Write((*buffer)[:n])
			copied += int64(n)
		}
		if writeErr == nil { // after a failure, an HTTP/2 server may yet send what is in it
			buffers.Put(buffer)
		}
		if readErr == io.EOF && writeErr == nil {
			return copied, nil
		}
		flush()
		if err := cmp.Or(writeErr, readErr); err != nil {
			return copied, err
		}
		if buffers = smallBuffers; n >= smallSize {
			buffers = largeBuffers
		}
	}
}
