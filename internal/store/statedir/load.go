package statedir

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

var errNewer = errors.New("was written by a newer release of weir: run that release, or name another folder with --state-dir")

// load reads the file into the store. Of a damaged file it keeps the sections before the damage.
func (j *journal) load() error {
	_ = os.Remove(j.path + draftSuffix) // a kill may have left one
	written, err := j.read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, errNewer) || errors.As(err, new(*fs.PathError)):
		return err
	case errors.Is(err, errCutShort) && j.snapshotSize > 0:
		j.folder.logger.Warn("the last save was cut short, as by a kill, so its changes are lost", "file", j.path)
		return os.Truncate(j.path, j.end.size)
	case err != nil:
		if err := j.folder.setAside(j.path, err); err != nil {
			return err
		}
	case written == version:
		return nil
	}
	// A server can start without the new file. Later saves try again, and report their errors.
	j.failure = j.rewrite()
	return nil
}

// read returns the file's version. It loads no section that it has not checked first.
func (j *journal) read() (written int, err error) {
	file, err := os.Open(j.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	written, start, err := readHeader(file)
	switch {
	case err != nil:
		return 0, err
	case written > version:
		return written, fmt.Errorf("%s %w", filepath.Base(j.path), errNewer)
	case written == 1:
		if err := verifyWhole(file, info.Size()); err != nil {
			return written, err
		}
		return written, j.store.Load(bufio.NewReaderSize(io.NewSectionReader(file, start.size, info.Size()-start.size-crc32.Size), chunkSize))
	case start.size == info.Size():
		return written, errCutShort
	}
	end, damage := newSectionReader(file, start, info.Size()).each(info.Size(), func(io.Reader) error { return nil })
	sections := newSectionReader(file, start, end.size)
	snapshot, err := sections.each(min(start.size+1, end.size), j.store.Load)
	if err != nil {
		return written, err
	}
	if _, err := sections.each(end.size, j.store.Load); err != nil {
		return written, err
	}
	if snapshot != start {
		j.end, j.snapshotSize = end, snapshot.size
	}
	return written, damage
}
