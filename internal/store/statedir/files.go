package statedir

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// The folder's lock lets a draft have a fixed name, so kills leave no pile of them.
const draftSuffix = ".new"

// draft is a file's next content, which replaces it whole or not at all.
type draft struct {
	*os.File
	path string
}

func newDraft(path string) (draft, error) {
	file, err := os.OpenFile(path+draftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return draft{file, path}, err
}

// discard does nothing after a commit.
func (d draft) discard() {
	d.Close()
	_ = os.Remove(d.Name()) // one that stays is overwritten by the next
}

// commit puts the draft in the file's place, and on disk.
func (d draft) commit() error {
	if err := errors.Join(d.Sync(), d.Close()); err != nil {
		return err
	}
	if err := os.Rename(d.Name(), d.path); err != nil || runtime.GOOS == "windows" { // which cannot sync a folder
		return err
	}
	folder, err := os.Open(filepath.Dir(d.path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// replace gives path the content that write writes.
func replace(path string, write func(io.Writer) error) error {
	next, err := newDraft(path)
	if err != nil {
		return err
	}
	defer next.discard()
	if err := write(next); err != nil {
		return err
	}
	return next.commit()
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
	f.logger.Error("a state file is damaged: it was set aside, and what could not be read starts afresh",
		"file", path, "kept_as", aside.Name(), "error", damage)
	return nil
}
