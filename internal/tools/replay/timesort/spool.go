package timesort

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// memoryBytes is how much is kept before a temporary file is needed.
const memoryBytes = 8 << 20

// spool is bytes that are written once and then read: a file, followed by a tail in memory.
type spool struct {
	file    *os.File
	spilled int64
	tail    []byte
}

func (s *spool) size() int64 { return s.spilled + int64(len(s.tail)) }

func (s *spool) spillIfFull() error {
	if s.file == nil && len(s.tail) < memoryBytes {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("sorting by time needs a temporary file; set TMPDIR to a folder with room: %w", err)
	}
	return nil
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "weir-replay"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that even a kill leaves nothing; on Windows, close does it
	}
	_, err = s.file.Write(s.tail)
	s.spilled, s.tail = s.size(), s.tail[:0]
	return err
}

// finish ends the writing. Once there is a file, the tail is empty between runs.
func (s *spool) finish() io.ReaderAt {
	if s.file == nil {
		return bytes.NewReader(s.tail)
	}
	s.tail = nil
	return s.file
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
