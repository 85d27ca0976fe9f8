package statedir

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/weir/weir/internal/store/memory"
)

// A snapshot file is a line with the format's version, what memory.Store.Save wrote,
// and a CRC-32 of both.
const (
	headerFormat = "weir state %d\n"
	version      = 1
)

// snapshot is the file of one class of limits. Durable limits have their own, so that
// saving a revocation does not wait for millions of counts.
type snapshot struct {
	folder  *Folder
	store   *memory.Store
	path    string
	durable bool

	mu             sync.Mutex
	failed, closed bool
}

func (s *snapshot) place(folder *Folder, store *memory.Store, name string, durable bool) {
	s.folder, s.store, s.path, s.durable = folder, store, filepath.Join(folder.dir, name), durable
}

// save returns once every change made before the call is on disk.
func (s *snapshot) save() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.failed && !s.store.Changed(s.durable) {
		return nil
	}
	if s.closed {
		return errors.New("the state folder is closed")
	}
	err := replace(s.path, func(file io.Writer) error {
		sum := crc32.NewIEEE()
		w := io.MultiWriter(file, sum)
		_, err := fmt.Fprintf(w, headerFormat, version)
		return errors.Join(err, s.store.Save(w, s.durable), binary.Write(file, binary.BigEndian, sum.Sum32()))
	})
	s.failed = err != nil
	return err
}

// close saves for the last time: the folder may soon have another owner.
func (s *snapshot) close() error {
	err := s.save()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return err
}

var errNewer = errors.New("was written by a newer release of weir: run that release, or name another folder with --state-dir")

func (s *snapshot) load() error {
	err := s.read()
	var unreadable *fs.PathError
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, errNewer) || errors.As(err, &unreadable):
		return err
	}
	return s.folder.setAside(s.path, err)
}

func (s *snapshot) read() error {
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := verify(file)
	if err != nil {
		return err
	}
	content := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 64<<10)
	var written int
	if _, err := fmt.Fscanf(content, headerFormat, &written); err != nil {
		return errors.New("it is not a state file")
	}
	if written > version {
		return fmt.Errorf("%s %w", filepath.Base(s.path), errNewer)
	}
	return s.store.Load(content)
}

// verify checks a file's closing checksum, and returns the size of what it covers.
func verify(file *os.File) (size int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	size, sum := max(info.Size()-crc32.Size, 0), crc32.NewIEEE()
	if _, err := io.CopyN(sum, file, size); err != nil {
		return 0, err
	}
	var written uint32
	if binary.Read(file, binary.BigEndian, &written) != nil || written != sum.Sum32() {
		return 0, errors.New("it is cut short, or its checksum does not match")
	}
	return size, nil
}
