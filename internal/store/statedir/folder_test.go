package statedir

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/weirtest"
)

var record = flag.String("record", "", "write a sample of the current format to this folder")

// server is a folder in use. Tests run in a synctest bubble, whose clock starts in 2000.
type server struct {
	*Folder
	*storetest.World
	log strings.Builder
}

func start(t *testing.T, dir string) *server {
	t.Helper()
	s := new(server)
	var err error
	if s.Folder, err = Open(dir, slog.New(slog.NewTextHandler(&s.log, nil))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	s.World = &storetest.World{T: t, Store: s.Folder.Store(), Clock: weirtest.NewClock(storetest.Start)}
	return s
}

func (s *server) limit(algorithm string) *store.Limit {
	return s.BindSpec(store.Spec{Name: algorithm, Rule: storetest.Rule(s.T, algorithm, "7/day", 0)})
}

func (s *server) revocations() *store.Limit {
	return s.BindSpec(store.Spec{Name: "revoked", Rule: algo.RecordRule, Durable: true})
}

func (s *server) spend() {
	for range 3 {
		time.Sleep(time.Millisecond)
		for _, algorithm := range storetest.Algorithms {
			s.Take(s.limit(algorithm), "k")
		}
	}
	s.Do(store.Op{Limit: s.revocations(), Key: "k", Verb: store.Put, Value: "yes", TTL: time.Hour})
}

func (s *server) requireHeld(remaining int64) {
	s.T.Helper()
	for _, algorithm := range storetest.Algorithms {
		if got := s.Do(store.Op{Limit: s.limit(algorithm), Key: "k", Verb: store.Peek}).Remaining; got != remaining {
			s.T.Errorf("%s has %d remaining, want %d", algorithm, got, remaining)
		}
	}
	if got := s.Do(store.Op{Limit: s.revocations(), Key: "k", Verb: store.Get}).Found; got != "yes" {
		s.T.Errorf("the revocation is %q", got)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// copyOf is a folder as a kill would leave it.
func copyOf(t *testing.T, dir string) string {
	t.Helper()
	to := t.TempDir()
	check(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}

func used(t *testing.T) string {
	s := start(t, t.TempDir())
	s.spend()
	check(t, s.Close())
	return s.dir
}

func TestARestartForgetsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := start(t, filepath.Join(t.TempDir(), "new", "folder"))
		first.spend()
		check(t, first.Close())
		second := start(t, first.dir)
		second.requireHeld(4)
		token, err := ReadAdminToken(first.dir)
		if err != nil || token != first.AdminToken() || token != second.AdminToken() || !bytes.Equal(first.Secret(), second.Secret()) || token == string(first.Secret()) {
			t.Errorf("the credentials changed or are one: %v", err)
		}
		if *record != "" {
			check(t, os.CopyFS(*record, os.DirFS(first.dir)))
		}
	})
}

func TestAKillLosesNoRevocationAndAtMostFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, t.TempDir())
		s.spend()
		start(t, copyOf(t, s.dir)).requireHeld(7)
		time.Sleep(5 * time.Second)
		start(t, copyOf(t, s.dir)).requireHeld(4)
	})
}

func TestAResetThatWasSavedOnDemandSurvivesAKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, used(t))
		for _, algorithm := range storetest.Algorithms {
			s.Do(store.Op{Limit: s.limit(algorithm), Key: "k", Verb: store.Reset})
		}
		check(t, s.SaveCounts())
		start(t, copyOf(t, s.dir)).requireHeld(7)
	})
}

func TestEveryReleasedFormatOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Second)
		converted := start(t, copyOf(t, "testdata/v1"))
		converted.requireHeld(4)
		converted.spend()
		nextSave()
		start(t, copyOf(t, converted.dir)).requireHeld(1)
	})
}

func TestADamagedFileIsSetAsideAndNamed(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"empty":       func([]byte) []byte { return nil },
		"cut short":   func(file []byte) []byte { return file[:len(file)/2] },
		"one bit off": func(file []byte) []byte { file[len(file)-9] ^= 1; return file },
		"other text":  func([]byte) []byte { return []byte("hello, world\n") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path := filepath.Join(used(t), "counts")
				file, err := os.ReadFile(path)
				check(t, err)
				file = damage(file)
				check(t, os.WriteFile(path, file, 0o600))

				s := start(t, filepath.Dir(path))
				s.requireHeld(7)
				aside, _ := filepath.Glob(path + ".damaged-*")
				if len(aside) != 1 || !strings.Contains(s.log.String(), filepath.Base(aside[0])) {
					t.Fatalf("set aside as %v; logged %q", aside, s.log.String())
				}
				if kept, err := os.ReadFile(aside[0]); err != nil || !bytes.Equal(kept, file) {
					t.Fatalf("the damaged file was not kept whole: %v", err)
				}
			})
		})
	}
}

func TestADamagedSecretTakesItsCountsAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := used(t)
		check(t, os.WriteFile(filepath.Join(dir, secretFile), []byte("short"), 0o600))
		s := start(t, dir)
		if aside, _ := filepath.Glob(filepath.Join(dir, "*.damaged-*")); len(aside) != 3 || strings.Contains(s.log.String(), "short") {
			t.Fatalf("set aside %v; logged %q", aside, s.log.String())
		}
	})
}

func TestANewerFormatIsLeftAlone(t *testing.T) {
	dir, file := t.TempDir(), []byte("weir state 3\nwhatever comes")
	check(t, os.WriteFile(filepath.Join(dir, "counts"), binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(file)), 0o600))
	if _, err := Open(dir, slog.Default()); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Fatal(err)
	}
}

func TestAFolderHasOneOwner(t *testing.T) {
	s := start(t, t.TempDir())
	if _, err := Open(s.dir, slog.Default()); err == nil || !strings.Contains(err.Error(), "another weir") {
		t.Fatal(err)
	}
	s.spend()
	check(t, s.Close())
	files, _ := filepath.Glob(filepath.Join(s.dir, "*"))
	for _, path := range append(files, s.dir) {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
}

func TestAFailedSaveIsReportedAndTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, t.TempDir())
		obstacle := filepath.Join(s.dir, "durable.new")
		check(t, os.Mkdir(obstacle, 0o700))
		revoke := []store.Op{{Limit: s.revocations(), Key: "k", Verb: store.Put, Value: "yes", TTL: time.Hour}}
		if _, err := store.Apply(t.Context(), revoke); !errors.Is(err, store.ErrUnavailable) {
			t.Fatalf("a revocation that was not saved ended with %v", err)
		}
		check(t, os.Remove(obstacle))
		time.Sleep(5 * time.Second)
		start(t, copyOf(t, s.dir)).requireHeld(7)
	})
}

func TestAClosedFolderIsNotWrittenTo(t *testing.T) {
	old := start(t, t.TempDir())
	check(t, old.Close())
	late := []store.Op{{Limit: old.revocations(), Key: "k", Verb: store.Put, Value: "yes", TTL: time.Hour}}
	_, err := store.Apply(t.Context(), late)
	if _, statErr := os.Stat(old.durable.path); !errors.Is(err, store.ErrUnavailable) || statErr == nil {
		t.Fatalf("a late revocation ended with %v, and its file with %v", err, statErr)
	}
}

func TestARevocationDuringASaveIsOnDiskWhenAcknowledged(t *testing.T) {
	s := start(t, t.TempDir())
	var callers sync.WaitGroup
	for caller := range 4 {
		callers.Go(func() {
			for i := range 8 {
				key := strconv.Itoa(100*caller + i)
				s.Do(store.Op{Limit: s.revocations(), Key: key, Verb: store.Put, Value: "yes", TTL: time.Hour})
				killed := t.TempDir()
				for _, name := range []string{secretFile, "durable"} {
					file, err := os.ReadFile(filepath.Join(s.dir, name))
					check(t, errors.Join(err, os.WriteFile(filepath.Join(killed, name), file, 0o600)))
				}
				if next := start(t, killed); next.Do(store.Op{Limit: next.revocations(), Key: key, Verb: store.Get}).Found != "yes" {
					t.Errorf("revocation %s was lost", key)
				}
			}
		})
	}
	callers.Wait()
}

func TestACredentialSavedOnWindowsReadsTheSame(t *testing.T) {
	token := strings.Repeat("token", 8)
	for _, saved := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		dir := t.TempDir()
		file, err := saved.NewEncoder().Bytes([]byte(token + "\r\n"))
		check(t, errors.Join(err, os.WriteFile(filepath.Join(dir, adminTokenFile), file, 0o600)))
		if s := start(t, dir); s.AdminToken() != token {
			t.Errorf("%v: %s", saved, &s.log)
		}
	}
}
