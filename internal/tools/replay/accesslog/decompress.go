package accesslog

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Compressions names the ways in which a log may be compressed.
const Compressions = "gzip, zstd, bzip2 or xz"

var compressions = []struct {
	name, magic string
	open        func(io.Reader) (io.Reader, error)
}{
	{"gzip", "\x1f\x8b", func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"zstd", "\x28\xb5\x2f\xfd", openZstd},
	{"zstd", "\x50\x2a\x4d\x18", openZstd}, // pzstd begins with a frame that is skipped
	{"bzip2", "BZh", func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
	{"xz", "\xfd7zXZ\x00", func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }},
}

// openZstd starts no goroutine, so its reader needs no closing.
func openZstd(r io.Reader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
}

// decompress calls read with a log's plain bytes. The log's first bytes tell how it is compressed.
func decompress(log io.Reader, read func(io.Reader) error) error {
	buffered := bufio.NewReaderSize(log, 64<<10)
	start, err := buffered.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, c := range compressions {
		if strings.HasPrefix(string(start), c.magic) {
			plain, err := c.open(buffered)
			if err != nil {
				return explain(c.name, err)
			}
			return read(decompressor{plain, c.name})
		}
	}
	return read(buffered)
}

// decompressor says in its errors what was being read.
type decompressor struct {
	plain io.Reader
	name  string
}

func (d decompressor) Read(buffer []byte) (int, error) {
	n, err := d.plain.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = explain(d.name, err)
	}
	return n, err
}

func explain(compression string, err error) error {
	return fmt.Errorf("the %s data is damaged or cut short (%w); to replay what is left, pipe it through %[1]s -dc", compression, err)
}
