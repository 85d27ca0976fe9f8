package proxy

import (
	"cmp"
	"io"
	"sync"
)

// A body is copied through a buffer that grows while the body comes fast enough to fill it.
const (
	smallBuffer = iota // for a stream, which mostly waits
	mediumBuffer
	largeBuffer
)

var (
	bufferSizes = [...]int{4 << 10, 32 << 10, 256 << 10}
	buffers     [len(bufferSizes)]sync.Pool
	// largeInUse bounds the large buffers, each of which a client can hold by not reading.
	largeInUse = make(chan struct{}, 32)
)

// takeBuffer returns a buffer and its class, which may be smaller than the one wanted.
func takeBuffer(class int) (*[]byte, int) {
	if class == largeBuffer {
		select {
		case largeInUse <- struct{}{}:
		default:
			class = mediumBuffer
		}
	}
	if buffer, ok := buffers[class].Get().(*[]byte); ok {
		return buffer, class
	}
	return new(make([]byte, bufferSizes[class])), class
}

// copyPieces is like io.Copy, with buffers of class least and larger. It calls flush after
// each piece but the last of a whole body.
func copyPieces(to io.Writer, from io.Reader, least int, flush func()) (copied int64, err error) {
	for class := least; ; {
		n, readErr, writeErr := copyPiece(to, from, class)
		if copied += int64(n); readErr == io.EOF && writeErr == nil { //nolint:errorlint // a wrapped EOF is a body that broke off
			return copied, nil
		}
		flush()
		if err := cmp.Or(writeErr, readErr); err != nil {
			return copied, err
		}
		for class = least; class < largeBuffer && n >= bufferSizes[class]; {
			class++
		}
	}
}

func copyPiece(to io.Writer, from io.Reader, class int) (n int, readErr, writeErr error) {
	buffer, class := takeBuffer(class)
	if class == largeBuffer {
		defer func() { <-largeInUse }()
	}
	if n, readErr = from.Read(*buffer); n > 0 {
		n, writeErr = to.Write((*buffer)[:n])
	}
	if writeErr == nil { // after a failure, an HTTP/2 server may yet send what is in it
		buffers[class].Put(buffer)
	}
	return n, readErr, writeErr
}
