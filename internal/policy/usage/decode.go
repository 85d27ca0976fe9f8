package usage

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is the most that HTTP allows (RFC 9659).
const maxZstdWindow = 8 << 20

var decompressors = map[string]func(io.Reader) (io.Reader, error){
	"gzip": func(r io.Reader) (io.Reader, error) {
		plain, err := gzip.NewReader(r)
		if err == nil {
			plain.Multistream(false) // or it would hold back a member's end while it waits for another
		}
		return plain, err
	},
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"zstd": func(r io.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderLowmem(true))
	},
}

// AcceptReadable leaves in a request's Accept-Encoding only what a Meter can read, so that
// a client cannot hide its usage by its choice of compression.
func AcceptReadable(request http.Header) {
	var kept []string
	for item := range strings.SplitSeq(strings.Join(request["Accept-Encoding"], ","), ",") {
		if name, _, _ := strings.Cut(item, ";"); decompressors[strings.ToLower(strings.TrimSpace(name))] != nil {
			kept = append(kept, strings.TrimSpace(item))
		}
	}
	if kept == nil {
		kept = []string{"identity"}
	}
	request.Set("Accept-Encoding", strings.Join(kept, ", "))
}

// decoder decompresses pieces as they are written. A decompressor pulls its input, so it
// runs as a coroutine, which pauses whenever it has used up a piece.
type decoder struct {
	piece  []byte
	pause  func(struct{}) bool
	resume func() (struct{}, bool)
	close  func()
}

// newDecoder returns nil for an unknown encoding.
func newDecoder(encoding string, out func([]byte)) *decoder {
	open := decompressors[encoding]
	if open == nil {
		return nil
	}
	d := &decoder{}
	d.resume, d.close = iter.Pull(func(pause func(struct{}) bool) {
		d.pause = pause
		in, buffer := bufio.NewReader(d), make([]byte, 4<<10)
		for err := io.EOF; errors.Is(err, io.EOF); { // after damage, the cost is estimated
			var plain io.Reader
			for plain, err = open(in); err == nil; {
				var n int
				n, err = plain.Read(buffer)
				out(buffer[:n])
			}
		}
	})
	return d
}

func (d *decoder) write(piece []byte) {
	d.piece = piece
	d.resume()
	d.piece = nil
}

// Read is the decompressor's input.
func (d *decoder) Read(into []byte) (int, error) {
	for len(d.piece) == 0 {
		if !d.pause(struct{}{}) {
			return 0, io.ErrClosedPipe
		}
	}
	n := copy(into, d.piece)
	d.piece = d.piece[n:]
	return n, nil
}
