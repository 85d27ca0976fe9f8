// Package binarytest builds the weir binary for end-to-end tests, and runs it.
package binarytest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/weir/weir/internal/testutil/testenv"
)

// Path returns the binary, built from the working tree. It has the race detector
// if the test has.
func Path(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build keeps one binary per working tree, so that test packages link it once between them.
var build = sync.OnceValues(func() (string, error) {
	found, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root := strings.TrimSpace(string(found))
	info, _ := debug.ReadBuildInfo()
	race := fmt.Sprint("-race=", slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
	id := sha256.Sum256(fmt.Append(nil, root, race, os.Getuid()))
	path := filepath.Join(os.TempDir(), fmt.Sprintf("weir-test-%x.exe", id[:6]))

	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", race, "-buildvcs=false", "-o", path, "./cmd/weir")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building weir: %w\n%s", err, output)
	}
	return path, dependOn(root)
})

// dependOn lists the source folders, so that go test drops a cached pass when they change.
func dependOn(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return nil
	})
}

// Command returns `weir args...` with a default state folder of its own.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Path(t), args...)
	home := t.TempDir()
	cmd.Env = append(os.Environ(), "HOME="+home, "XDG_STATE_HOME="+home, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs `weir args...` to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := Command(t, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Start runs `weir args...` until the test ends, and returns once it serves addr.
func Start(t testing.TB, addr string, args ...string) *testenv.Process {
	t.Helper()
	process := testenv.Start(t, Command(t, args...))
	t.Cleanup(func() {
		if strings.Contains(process.Output(), "WARNING: DATA RACE") {
			t.Error("weir has a data race")
		}
	})
	process.WaitListening(t, addr)
	awaitServing(t, addr)
	return process
}

// awaitServing waits for the server to hang up on a client that has nothing to say.
// A port takes connections earlier than that, while the store is still being opened.
func awaitServing(t testing.TB, addr string) {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_ = conn.(*net.TCPConn).CloseWrite()
	if _, err := io.Copy(io.Discard, conn); err != nil {
		t.Fatalf("weir does not serve %s: %v", addr, err)
	}
}
