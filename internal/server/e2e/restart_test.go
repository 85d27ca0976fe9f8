package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestCountsSurviveAStopAndAKill(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, limited(echo(t, "app"), 5))
	equal(t, "passes at first", passes(t, 2, s.URL), 2)
	s.Stop(t)
	s.Start(t)
	counts := filepath.Join(s.StateDir, "counts")
	equal(t, "what is left after a stop", get(t, s.URL).header.Get("X-RateLimit-Remaining"), "2")

	// The first save from now on may have begun before that request, hence the second's margin.
	spent := time.Now()
	testenv.Eventually(t, "a save", func() bool {
		info, err := os.Stat(counts)
		return err == nil && info.ModTime().After(spent.Add(time.Second)) || time.Since(spent) > 5*time.Second
	})
	s.Kill()
	s.Start(t)
	equal(t, "passes after a kill", passes(t, 5, s.URL), 2)

	s.Stop(t)
	must(t, os.WriteFile(counts, []byte("damaged"), 0o600))
	s.Start(t)
	equal(t, "passes after damage", passes(t, 6, s.URL), 5)
	aside, _ := filepath.Glob(counts + "*damaged*")
	if len(aside) != 1 {
		t.Fatalf("the files set aside are %v, want one", aside)
	}
	contains(t, s.Output(), aside[0])
}

func TestServersOnAnyPortShareNoStateFolder(t *testing.T) {
	t.Parallel()
	home, app := t.TempDir(), echo(t, "app")
	inHome := func(args ...string) *exec.Cmd {
		cmd := binarytest.Command(t, args...)
		cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+home)
		return cmd
	}
	var servers []*binarytest.Server
	for range 2 {
		file, admin := filepath.Join(t.TempDir(), "weir.yaml"), testenv.FreeAddr(t)
		must(t, os.WriteFile(file, []byte(strings.Replace(limited(app, 1), "$LISTEN", "127.0.0.1:0", 1)+"admin: {listen: "+admin+"}"), 0o600))
		s := &binarytest.Server{Process: testenv.Start(t, inHome("serve", "--config", file))}
		s.WaitListening(t, admin)
		equal(t, "the health", get(t, "http://"+admin+"/healthz").status, http.StatusOK)
		if output, err := inHome("status", "--config", file).CombinedOutput(); err != nil {
			t.Errorf("weir status gave %v: %s", err, output)
		}
		servers = append(servers, s)
	}
	for _, s := range servers {
		s.Stop(t)
	}
	left, err := os.ReadDir(filepath.Join(home, "weir"))
	must(t, err)
	equal(t, "folders left", len(left), 0)
}

func TestAStopLetsRequestsFinish(t *testing.T) {
	t.Parallel()
	asked, finish := make(chan bool), make(chan bool)
	s := binarytest.Serve(t, before(upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		close(asked)
		<-finish
		fmt.Fprint(w, "finished")
	}), "admin: {listen: $ADMIN}\nserver: {shutdown_timeout: 2m}"))
	health := "http://" + s.Admin + "/healthz"
	equal(t, "the health", get(t, health).status, http.StatusOK)
	c := dial(t, s.Listen, requestFor("/"))
	<-asked
	began := time.Now()
	s.AwaitLog(t, "stopping", func() { s.Signal(t, syscall.SIGTERM) })
	if time.Since(began) < 200*time.Millisecond { // an echo, as from timeout; a late one would be a second signal
		s.Signal(t, syscall.SIGTERM)
	}
	testenv.Eventually(t, "the listener to close", func() bool {
		conn, err := net.Dial("tcp", s.Listen)
		return err != nil || conn.Close() != nil
	})
	equal(t, "the health while stopping", get(t, health).status, http.StatusServiceUnavailable)
	close(finish)
	equal(t, "the answer", c.answer().body, "finished")
	<-s.Exited
	equal(t, "the exit status", s.Cmd.ProcessState.ExitCode(), 0)
}

func TestAStopDoesNotWaitForEver(t *testing.T) {
	t.Parallel()
	asked := make(chan bool)
	s := binarytest.Serve(t, before(upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	}), "server: {shutdown_timeout: 100ms, upstream_timeout: 1h}"))
	dial(t, s.Listen, requestFor("/"))
	<-asked
	s.Stop(t)
	contains(t, s.Output(), "shutdown_timeout")
}

func TestALaterSignalCutsAStopShort(t *testing.T) {
	t.Parallel()
	asked := make(chan bool)
	s := binarytest.Serve(t, before(upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	}), "server: {shutdown_timeout: 1h, upstream_timeout: 1h}"))
	dial(t, s.Listen, requestFor("/"))
	<-asked
	testenv.Eventually(t, "the program to end", func() bool { return s.Cmd.Process.Signal(syscall.SIGTERM) != nil })
}

func TestAPolicyMustNameAListener(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "weir.yaml")
	must(t, os.WriteFile(file, []byte("limits: [{name: all, rate: 1/s}]"), 0o600))
	result := binarytest.Run(t, "serve", "--config", file)
	equal(t, "the exit status", result.Status, 1)
	contains(t, result.Stderr, "listen: 127.0.0.1:8080")
}
