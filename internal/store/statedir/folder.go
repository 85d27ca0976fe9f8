// Package statedir is the folder in which a server keeps its counts, its secret and its
// admin token, so that a restart forgets nothing.
package statedir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/weir/weir/internal/store/memory"
)

// saveEvery leaves a save three seconds, so that a kill loses at most maxLoss.
const saveEvery, maxLoss = 2 * time.Second, 5 * time.Second

// sweepEvery is how often the memory of keys that have long expired is freed.
const sweepEvery = time.Minute

var errSlow = fmt.Errorf("a save has taken more than %s", maxLoss)

// Folder is an open state folder. One process holds it at a time.
type Folder struct {
	dir    string
	logger *slog.Logger
	lock   *flock.Flock

	secret, adminToken      string
	counts, durable, outage *journal
	failure                 atomic.Pointer[SaveFailure]
	savedUpTo               atomic.Pointer[time.Time]

	stop       context.CancelFunc
	background sync.WaitGroup
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9.]`)

// DefaultDir returns the folder for a listen address, under the user's state directory.
func DefaultDir(listenAddr string) (string, error) {
	base, err := userStateDir()
	if err != nil {
		return "", fmt.Errorf("no place for the state folder (%w): name one with --state-dir", err)
	}
	return filepath.Join(base, "weir", unsafeInName.ReplaceAllString(listenAddr, "_")), nil
}

func userStateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// Open makes or reads a folder, and saves its store until Close. A damaged file is set
// aside and named in the log. A file from a newer release is an error.
func Open(dir string, logger *slog.Logger) (*Folder, error) {
	f := &Folder{dir: dir, logger: logger, lock: flock.New(filepath.Join(dir, "lock"))}
	if err := f.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("state folder %s: %w", dir, err), f.lock.Unlock())
	}
	f.savedUpTo.Store(new(time.Now()))
	var running context.Context
	running, f.stop = context.WithCancel(context.Background())
	f.background.Go(func() { every(running, saveEvery, func() { f.save(running) }) })
	f.background.Go(func() { every(running, sweepEvery, f.sweep) })
	return f, nil
}

func (f *Folder) open() error {
	if err := makePrivate(f.dir); err != nil {
		return err
	}
	if locked, err := f.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.New("another weir is using it: stop that one, or name another folder with --state-dir")
	}
	var err error
	if f.secret, err = f.credential(secretFile); err != nil {
		return err
	}
	if f.adminToken, err = f.credential(adminTokenFile); err != nil {
		return err
	}
	seed := sha256.Sum256([]byte("weir memory store\x00" + f.secret))
	options := memory.Options{Logger: f.logger, Seed: binary.LittleEndian.Uint64(seed[:]), Journal: true}
	f.counts, f.durable, f.outage = newJournal(f, "counts", false), newJournal(f, "durable", true), newJournal(f, "outage", false)
	f.outage.store = memory.New(options)
	options.Sync = f.durable.save
	f.counts.store = memory.New(options)
	f.durable.store = f.counts.store
	if err := errors.Join(f.counts.load(), f.durable.load(), f.outage.load()); err != nil {
		return err
	}
	f.sweep() // the files also hold keys that were evicted
	return nil
}

// makePrivate leaves alone the mode of a folder that was made for other things, such as
// a home directory. The files are the owner's only in any case.
func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) > 0 {
		return err
	}
	if err := os.Chmod(dir, 0o700); !errors.Is(err, fs.ErrPermission) { // a mounted volume may belong to root
		return err
	}
	return nil
}

// Store returns the memory store, with what it held at the last save.
func (f *Folder) Store() *memory.Store { return f.counts.store }

// OutageStore returns a second store, for what is counted while Redis is out. It takes no
// durable limits.
func (f *Folder) OutageStore() *memory.Store { return f.outage.store }

// SaveCounts returns once every change to Store that was made before the call is on disk.
func (f *Folder) SaveCounts() error {
	// Redis has the true counts, so a failure here undoes nothing. The next round reports it.
	_ = f.outage.save()
	return f.counts.save()
}

// SaveFailure says why the folder is not being saved, and since when.
type SaveFailure struct {
	Err   error
	Since time.Time
}

// Failure returns nil while saves succeed.
func (f *Folder) Failure() *SaveFailure { return f.failure.Load() }

// SavedUpTo returns a time before which every change is on disk.
func (f *Folder) SavedUpTo() time.Time { return *f.savedUpTo.Load() }

// Secret returns the folder's secret, made at its first use.
func (f *Folder) Secret() []byte { return []byte(f.secret) }

// AdminToken returns the folder's admin token, made at its first use.
func (f *Folder) AdminToken() string { return f.adminToken }

// Close saves the store for the last time, and lets go of the folder.
func (f *Folder) Close() error {
	f.stop()
	f.background.Wait()
	return errors.Join(f.durable.close(), f.counts.close(), f.outage.close(), f.lock.Unlock())
}

// every calls do at an interval until ctx ends.
func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			do()
		}
	}
}

// save is one round of saves. A disk that hangs is reported like one that fails.
func (f *Folder) save(running context.Context) {
	began := time.Now()
	late := time.AfterFunc(maxLoss, func() { f.report(errSlow) })
	err := cmp.Or(f.durable.save(), f.counts.save(), f.outage.save())
	if err == nil {
		f.savedUpTo.Store(&began)
	}
	err = cmp.Or(err, f.durable.compactIfDue(running), f.counts.compactIfDue(running), f.outage.compactIfDue(running))
	if late.Stop() && running.Err() == nil {
		f.report(err)
	}
}

func (f *Folder) sweep() {
	f.Store().Sweep()
	f.OutageStore().Sweep()
}

// report notes how a round of saves went, and logs each change between success and failure.
func (f *Folder) report(err error) {
	switch earlier := f.failure.Load(); {
	case err != nil && earlier != nil:
		f.failure.Store(&SaveFailure{err, earlier.Since})
	case err != nil:
		f.failure.Store(&SaveFailure{err, time.Now()})
		f.logger.Error("the counts cannot be saved, so a restart would forget them; still trying", "error", err)
	case earlier != nil:
		f.failure.Store(nil)
		f.logger.Info("the counts are being saved again")
	}
}
