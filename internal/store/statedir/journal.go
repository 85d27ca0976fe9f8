package statedir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/weir/weir/internal/store/memory"
)

// minCompaction is how many bytes of changes a file may hold, however small its snapshot.
const minCompaction = 1 << 20

// compactionPause follows a compaction that failed, since each try may fill the disk for a moment.
const compactionPause = time.Minute

var errClosed = errors.New("the state folder is closed")

// journal is the file of one class of limits: a snapshot, to which each save appends what has
// changed. Durable limits have their own, so that a revocation does not wait for the counts.
//
// Once the changes outweigh the snapshot, the file is compacted. So all the writing is at most
// about three times the changes, and the file at most about twice the keys.
type journal struct {
	folder  *Folder
	store   *memory.Store
	path    string
	durable bool

	mu           sync.Mutex
	end          position // zero while only a new snapshot can bring the file up to date
	snapshotSize int64
	// unsaved holds the changes that the store no longer marks and the disk has not taken. They
	// are tried again, since a disk that is nearly full has room for them but not for a snapshot.
	unsaved     [][]byte
	unsavedSize int64
	// failure is the last save's error.
	failure error
	// compactionFailure is the last compaction's error. The file is whole, but grows.
	compactionFailure  error
	compactAfter       time.Time
	compacting, closed bool
}

func newJournal(folder *Folder, name string, durable bool) *journal {
	return &journal{folder: folder, path: filepath.Join(folder.dir, name), durable: durable}
}

// save returns once every change made before the call is on disk.
func (j *journal) save() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.failure == nil && !j.store.Changed(j.durable):
		return nil
	case j.closed:
		return errClosed
	case j.end.size > 0:
		j.failure = j.appendChanges()
		if lost := errors.Is(j.failure, fs.ErrNotExist) || errors.Is(j.failure, errCutShort); lost || j.outweighsSnapshot(j.unsavedSize) {
			j.abandonFile()
		}
	}
	if j.end.size == 0 && !j.compacting { // a compaction has the draft, and gives up on an abandoned file
		j.failure = j.rewrite()
	}
	return j.failure
}

func (j *journal) outweighsSnapshot(changes int64) bool {
	return changes > max(j.snapshotSize, minCompaction)
}

// abandonFile leaves it to a new snapshot to bring the file up to date.
func (j *journal) abandonFile() { j.end, j.unsaved, j.unsavedSize = position{}, nil, 0 }

func (j *journal) appendChanges() error {
	var changes bytes.Buffer
	if err := j.store.SaveChanges(&changes, j.durable); err != nil {
		j.abandonFile()
		return err
	}
	if changes.Len() > 0 {
		j.unsaved, j.unsavedSize = append(j.unsaved, changes.Bytes()), j.unsavedSize+int64(changes.Len())
	}
	file, err := j.openForAppend()
	if err != nil {
		return err
	}
	end := j.end
	for i := 0; i < len(j.unsaved) && err == nil; i++ {
		end, err = writeSection(io.NewOffsetWriter(file, end.size), end, copyFrom(bytes.NewReader(j.unsaved[i])))
	}
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		_ = file.Truncate(j.end.size) // only to free room: a load skips an unfinished section
	} else {
		j.end, j.unsaved, j.unsavedSize = end, nil, 0
	}
	return errors.Join(err, file.Close())
}

// openForAppend goes by name each time, so that it notices if the file was removed or emptied.
func (j *journal) openForAppend() (*os.File, error) {
	info, err := os.Stat(j.path)
	if err != nil {
		return nil, err
	}
	if info.Size() < j.end.size {
		return nil, fmt.Errorf("%s: %w", j.path, errCutShort)
	}
	return os.OpenFile(j.path, os.O_WRONLY, 0)
}

// rewrite replaces the file with a snapshot.
func (j *journal) rewrite() error {
	j.abandonFile()
	if err := j.store.SaveChanges(io.Discard, j.durable); err != nil { // clears the marks
		return err
	}
	var end position
	err := replace(j.path, func(w io.Writer) (err error) {
		end, err = j.writeSnapshot(context.Background(), w)
		return err
	})
	if err == nil {
		j.end, j.snapshotSize, j.compactionFailure = end, end.size, nil
	}
	return err
}

func (j *journal) writeSnapshot(ctx context.Context, w io.Writer) (position, error) {
	start, err := writeHeader(w)
	if err != nil {
		return start, err
	}
	return writeSection(cancellableWriter{w, ctx.Err}, start, func(w io.Writer) error { return j.store.Save(w, j.durable) })
}

// compactIfDue starts a compaction in the background, and returns the last one's error.
func (j *journal) compactIfDue(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	due := j.outweighsSnapshot(j.end.size-j.snapshotSize) && time.Now().After(j.compactAfter)
	if from := j.end; due && !j.compacting {
		j.compacting = true
		j.folder.background.Go(func() {
			err := j.compact(ctx, from)
			j.mu.Lock()
			defer j.mu.Unlock()
			if j.compacting, j.compactionFailure = false, nil; err != nil {
				j.compactionFailure = fmt.Errorf("%s cannot be compacted, so it will grow until changes no longer fit: %w", j.path, err)
				j.compactAfter = time.Now().Add(compactionPause)
			}
		})
	}
	return j.compactionFailure
}

// compact writes a new snapshot while saves go on in the old file, and then copies what they
// have added since a position. Only the last few of those are copied with saves held up.
func (j *journal) compact(ctx context.Context, from position) error {
	next, err := newDraft(j.path)
	if err != nil {
		return err
	}
	defer next.discard()
	end, err := j.writeSnapshot(ctx, next)
	if err != nil {
		return err
	}
	snapshotSize := end.size
	if err := next.Sync(); err != nil {
		return err
	}
	j.mu.Lock()
	saved := j.end
	j.mu.Unlock()
	if end, err = j.copySections(next, end, from, saved); err != nil {
		return err
	}
	if err := next.Sync(); err != nil {
		return err
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	if j.end.size == 0 {
		return j.failure
	}
	if end, err = j.copySections(next, end, saved, j.end); err != nil {
		return err
	}
	if err := next.commit(); err != nil { // either file may be in place
		j.abandonFile()
		j.failure = err
		return err
	}
	j.end, j.snapshotSize = end, snapshotSize
	return nil
}

// copySections adds the file's sections between two positions to w, which stands at end.
func (j *journal) copySections(w io.Writer, end, from, to position) (position, error) {
	file, err := os.Open(j.path)
	if err != nil {
		return end, err
	}
	defer file.Close()
	_, err = newSectionReader(file, from, to.size).each(to.size, func(section io.Reader) (err error) {
		end, err = writeSection(w, end, copyFrom(section))
		return err
	})
	return end, err
}

func copyFrom(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

// close saves for the last time: the folder may soon have another owner.
func (j *journal) close() error {
	err := j.save()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	return err
}

// cancellableWriter fails once cancelled returns an error.
type cancellableWriter struct {
	to        io.Writer
	cancelled func() error
}

func (w cancellableWriter) Write(p []byte) (int, error) {
	if err := w.cancelled(); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}
