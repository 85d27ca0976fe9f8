package statedir

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/store"
)

func (s *server) size() int64 {
	info, err := os.Stat(s.counts.path)
	check(s.T, err)
	return info.Size()
}

// nextSave lets one round of saves, and any compaction, run to its end.
func nextSave() {
	time.Sleep(saveEvery)
	synctest.Wait()
}

// takeFromEach spends once from each of some keys.
func (s *server) takeFromEach(keys int) {
	limit := s.limit("fixed")
	for key := range keys {
		s.Take(limit, strconv.Itoa(key))
	}
}

func (s *server) requireEach(keys int, remaining int64) {
	s.T.Helper()
	limit := s.limit("fixed")
	for key := range keys {
		if got := s.Do(store.Op{Limit: limit, Key: strconv.Itoa(key), Verb: store.Peek}).Remaining; got != remaining {
			s.T.Fatalf("key %d has %d remaining, want %d", key, got, remaining)
		}
	}
}

func TestASaveWritesOnlyWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, t.TempDir())
		s.takeFromEach(20_000)
		nextSave()
		whole := s.size()
		if nextSave(); s.size() != whole {
			t.Errorf("an idle store's file went from %d to %d bytes", whole, s.size())
		}
		s.takeFromEach(10)
		s.Do(store.Op{Limit: s.limit("fixed"), Key: "10", Verb: store.Reset})
		if nextSave(); s.size() <= whole || s.size() > whole+whole/50 {
			t.Errorf("11 changes took the file from %d to %d bytes", whole, s.size())
		}
		next := start(t, copyOf(t, s.dir))
		next.requireEach(10, 5)
		next.Remaining(next.limit("fixed"), "10", 7)
		next.Remaining(next.limit("fixed"), "11", 6)
	})
}

func TestAFileIsCompactedOnceItsChangesOutweighIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 40_000
		s := start(t, t.TempDir())
		shrank := false
		for last, round := int64(0), 0; round < 6; round++ {
			s.takeFromEach(keys)
			nextSave()
			shrank, last = shrank || s.size() < last, s.size()
		}
		if !shrank || s.Failure() != nil {
			t.Errorf("the file only grew, to %d bytes; failure: %v", s.size(), s.Failure())
		}
		start(t, copyOf(t, s.dir)).requireEach(keys, 1)
	})
}

func TestSavesDuringACompactionAreKept(t *testing.T) {
	s := start(t, t.TempDir())
	s.stop()
	s.background.Wait()
	limit := s.limit("sliding")
	s.Take(limit, "first")
	check(t, s.counts.save())
	for round := range 3 {
		from := s.counts.end
		var compaction sync.WaitGroup
		compaction.Go(func() { check(t, s.counts.compact(t.Context(), from)) })
		for key := range 20 {
			s.Take(limit, strconv.Itoa(key))
			check(t, s.counts.save())
		}
		compaction.Wait()
		next := start(t, copyOf(t, s.dir))
		for key := range 20 {
			next.Remaining(next.limit("sliding"), strconv.Itoa(key), int64(6-round))
		}
	}
}

// twoSaves returns a file in which a key has 6 remaining after the first save and 5 after the
// second, with its folder and the first save's size.
func twoSaves(t *testing.T) (dir string, file []byte, first int) {
	s := start(t, t.TempDir())
	s.takeFromEach(1)
	nextSave()
	first = int(s.size())
	s.takeFromEach(1)
	check(t, s.Close())
	file, err := os.ReadFile(s.counts.path)
	check(t, err)
	return s.dir, file, first
}

func TestAKillDuringASaveLosesOnlyThatSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, file, first := twoSaves(t)
		for _, cut := range []int{first + 1, first + 4, (first + len(file)) / 2, len(file) - 8, len(file) - 1} {
			check(t, os.WriteFile(filepath.Join(dir, "counts"), file[:cut], 0o600))
			for _, remaining := range []int64{6, 5} {
				s := start(t, dir)
				s.requireEach(1, remaining)
				s.takeFromEach(1)
				if check(t, s.Close()); strings.Contains(s.log.String(), "damaged") {
					t.Fatalf("cut at %d of %d: %s", cut, len(file), &s.log)
				}
			}
		}
	})
}

func TestTheSavesBeforeSomeDamageAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, file, first := twoSaves(t)
		file[first+5] ^= 1
		check(t, os.WriteFile(filepath.Join(dir, "counts"), file, 0o600))
		if s := start(t, dir); !strings.Contains(s.log.String(), "counts.damaged-") {
			t.Errorf("the log is %q", &s.log)
		}
		start(t, copyOf(t, dir)).requireEach(1, 6)
	})
}

func TestChangesOfAFailedSaveAreSavedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, filepath.Join(t.TempDir(), "state"))
		s.takeFromEach(1)
		nextSave()
		check(t, os.Rename(s.dir, s.dir+"-away"))
		s.takeFromEach(1)
		nextSave()
		began := time.Now()
		if nextSave(); s.Failure() == nil || !s.Failure().Since.Equal(began) {
			t.Errorf("the failure is %v, want one since %v", s.Failure(), began)
		}
		check(t, os.Rename(s.dir+"-away", s.dir))
		if nextSave(); s.Failure() != nil {
			t.Error(s.Failure().Err)
		}
		start(t, copyOf(t, s.dir)).requireEach(1, 5)
	})
}

// block makes the saves to the counts fail, and returns what undoes that. No snapshot can be
// written even then, as on a disk with little room.
func (s *server) block() (unblock func()) {
	path := s.counts.path
	check(s.T, errors.Join(os.Rename(path, path+"-away"), os.Symlink(path, path), os.MkdirAll(filepath.Join(path+draftSuffix, "obstacle"), 0o700)))
	return func() { check(s.T, os.Rename(path+"-away", path)) }
}

func TestAFailedSaveNeedsRoomOnlyForItsChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, t.TempDir())
		s.takeFromEach(3)
		nextSave()
		unblock := s.block()
		for _, keys := range []int{3, 2} {
			s.takeFromEach(keys)
			if nextSave(); s.Failure() == nil {
				t.Fatal("no failure is reported")
			}
		}
		unblock()
		if nextSave(); s.Failure() != nil {
			t.Fatal(s.Failure().Err)
		}
		next := start(t, copyOf(t, s.dir))
		next.requireEach(2, 4)
		next.Remaining(next.limit("fixed"), "2", 5)
	})
}

func TestChangesThatWaitForTheDiskAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 20_000
		s := start(t, t.TempDir())
		s.takeFromEach(keys)
		nextSave()
		unblock := s.block()
		for range 4 {
			s.takeFromEach(keys)
			nextSave()
			s.counts.mu.Lock()
			waiting := s.counts.unsavedSize
			s.counts.mu.Unlock()
			if waiting > minCompaction {
				t.Fatalf("%d bytes are waiting", waiting)
			}
		}
		unblock()
		check(t, os.RemoveAll(s.counts.path+draftSuffix))
		nextSave()
		start(t, copyOf(t, s.dir)).requireEach(keys, 2)
	})
}

func TestAFileThatIsRemovedOrEmptiedIsWrittenAgain(t *testing.T) {
	for _, lose := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 0) }} {
		synctest.Test(t, func(t *testing.T) {
			s := start(t, t.TempDir())
			s.takeFromEach(2)
			nextSave()
			check(t, lose(s.counts.path))
			s.takeFromEach(1)
			nextSave()
			next := start(t, copyOf(t, s.dir))
			next.requireEach(1, 5)
			next.Remaining(next.limit("fixed"), "1", 6)
		})
	}
}

// The first release checks the checksum at a file's end before it reads the version.
func TestAnOlderReleaseDoesNotTakeAFileForDamaged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, content, _ := twoSaves(t)
		file, err := os.Open(filepath.Join(dir, "counts"))
		check(t, err)
		defer file.Close()
		check(t, verifyWhole(file, int64(len(content))))
	})
}

func TestOutageCountsAreKeptApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, t.TempDir())
		s.World.Store = s.OutageStore()
		s.takeFromEach(1)
		nextSave()
		next := start(t, copyOf(t, s.dir))
		next.requireEach(1, 7)
		next.World.Store = next.OutageStore()
		next.requireEach(1, 6)
	})
}
