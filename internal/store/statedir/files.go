package statedir

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// replace gives path new content, whole or not at all, and on disk when it returns.
// The folder's lock lets the draft have a fixed name, so kills leave no pile of them.
func replace(path string, write func(io.Writer) error) error {
	draft := path + ".new"
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 64<<10)
	if err := errors.Join(write(buffered), buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	if err := os.Rename(draft, path); err != nil || runtime.GOOS == "windows" { // which cannot sync a folder
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// setAside keeps a damaged file under a new name, and says so.
func (f *Folder) setAside(path string, damage error) error {
	aside, err := os.CreateTemp(f.dir, filepath.Base(path)+".damaged-*")
	if err != nil {
		return err
	}
	if err := errors.Join(aside.Close(), os.Rename(path, aside.Name())); err != nil {
		return err
	}
	f.logger.Error("a state file is damaged: it was set aside, and what it held starts afresh",
		"file", path, "kept_as", aside.Name(), "error", damage)
	return nil
}
