package statedir

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// A state file starts with a line that gives its version. Sections follow: first a snapshot of
// all the keys, then one section for each save of the keys that changed. A section is
//
//	chunks      each a 32-bit length and that many bytes of what the memory store wrote
//	a zero      in place of a length
//	a CRC-32    of all the bytes of the file before it
//
// Version 1 is the line, a bare snapshot and the CRC-32. Every version ends with that checksum,
// by which an older release tells a newer file from a damaged one.
const (
	headerFormat = "weir state %d\n"
	version      = 2
	chunkSize    = 64 << 10
)

var (
	errCutShort = errors.New("it is cut short")
	errChecksum = errors.New("its checksum does not match")
)

// position is the length and the checksum of a file up to some point.
type position struct {
	size int64
	sum  uint32
}

// Write moves the position past some bytes.
func (p *position) Write(bytes []byte) (int, error) {
	p.size, p.sum = p.size+int64(len(bytes)), crc32.Update(p.sum, crc32.IEEETable, bytes)
	return len(bytes), nil
}

// writeSection writes what fill does as a section, given where w stands, and returns its end.
func writeSection(w io.Writer, at position, fill func(io.Writer) error) (position, error) {
	file := bufio.NewWriterSize(w, 2*chunkSize)
	out := io.MultiWriter(file, &at)
	chunks := bufio.NewWriterSize(chunkWriter{out}, chunkSize)
	if err := fill(chunks); err != nil {
		return at, err
	}
	// The buffers keep their first error for the last Flush.
	_ = chunks.Flush()
	_ = binary.Write(out, binary.BigEndian, uint32(0))
	_ = binary.Write(out, binary.BigEndian, at.sum)
	return at, file.Flush()
}

type chunkWriter struct{ to io.Writer }

func (w chunkWriter) Write(bytes []byte) (written int, err error) {
	for written < len(bytes) && err == nil {
		n := min(len(bytes)-written, chunkSize)
		if err = binary.Write(w.to, binary.BigEndian, uint32(n)); err == nil {
			n, err = w.to.Write(bytes[written:][:n])
			written += n
		}
	}
	return written, err
}

// sectionReader reads a file's sections in turn. As an io.Reader it gives the content of the
// current one, and ends with io.EOF only if that section is whole.
type sectionReader struct {
	in    io.Reader
	at    position
	left  int // of the current chunk
	ended bool
}

func newSectionReader(file *os.File, from position, to int64) *sectionReader {
	r := &sectionReader{at: from}
	r.in = io.TeeReader(bufio.NewReaderSize(io.NewSectionReader(file, from.size, to-from.size), 2*chunkSize), &r.at)
	return r
}

// each calls read for every section that starts before an offset, and returns the end of the
// last one that was whole.
func (r *sectionReader) each(before int64, read func(io.Reader) error) (end position, err error) {
	for end = r.at; end.size < before; end = r.at {
		r.ended = false
		if err := read(r); err != nil {
			return end, err
		}
		if _, err := io.Copy(io.Discard, r); err != nil {
			return end, err
		}
	}
	return end, nil
}

func (r *sectionReader) Read(bytes []byte) (int, error) {
	if r.left == 0 && !r.ended {
		if err := r.nextChunk(); err != nil {
			return 0, err
		}
	}
	if r.ended {
		return 0, io.EOF
	}
	n, err := io.ReadFull(r.in, bytes[:min(len(bytes), r.left)])
	r.left -= n
	return n, cutShort(err)
}

func (r *sectionReader) nextChunk() error {
	var length, written uint32
	if err := binary.Read(r.in, binary.BigEndian, &length); err != nil {
		return cutShort(err)
	}
	if length > chunkSize {
		return errChecksum
	}
	if r.left = int(length); length > 0 {
		return nil
	}
	sum := r.at.sum
	if err := binary.Read(r.in, binary.BigEndian, &written); err != nil {
		return cutShort(err)
	}
	if r.ended = written == sum; !r.ended {
		return errChecksum
	}
	return nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

// writeHeader starts a file.
func writeHeader(w io.Writer) (end position, err error) {
	_, err = fmt.Fprintf(io.MultiWriter(w, &end), headerFormat, version)
	return end, err
}

// readHeader returns a file's version, and where its content starts.
func readHeader(file *os.File) (written int, end position, err error) {
	line, err := bufio.NewReader(io.NewSectionReader(file, 0, 64)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, end, err
	}
	if _, err := fmt.Sscanf(line, headerFormat, &written); err != nil || written < 1 {
		return 0, end, errors.New("it is not a state file")
	}
	_, _ = io.WriteString(&end, line) // never fails
	return written, end, nil
}

// verifyWhole checks the checksum that ends a file.
func verifyWhole(file *os.File, size int64) error {
	var content position
	in := io.NewSectionReader(file, 0, size)
	if _, err := io.CopyN(&content, in, max(size-crc32.Size, 0)); err != nil {
		return err
	}
	var written uint32
	if binary.Read(in, binary.BigEndian, &written) != nil || written != content.sum {
		return errChecksum
	}
	return nil
}
