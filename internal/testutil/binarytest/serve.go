package binarytest

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/testutil/testenv"
)

// Server is a running `weir serve --config`.
type Server struct {
	*testenv.Process
	// The addresses, as host:port, that stand for $LISTEN, $API, $ADMIN and $ENVOY in the policy.
	Listen, API, Admin, Envoy string
	// URL is http://Listen.
	URL string
	// The policy file and the state folder.
	Config, StateDir string

	named string // any one of the addresses: all are open before one is served
	flags []string
}

// Serve runs a policy until the test ends. The policy names its listeners by
// placeholders, as in "listen: $LISTEN" and "admin: {listen: $ADMIN}".
func Serve(t testing.TB, policy string, flags ...string) *Server {
	t.Helper()
	s := &Server{Config: filepath.Join(t.TempDir(), "weir.yaml"), StateDir: filepath.Join(t.TempDir(), "state"), flags: flags}
	for placeholder, addr := range s.placeholders() {
		if strings.Contains(policy, placeholder) {
			*addr = testenv.FreeAddr(t)
			s.named = *addr
		}
	}
	if s.named == "" {
		t.Fatal("the policy has none of $LISTEN, $API, $ADMIN and $ENVOY")
	}
	s.URL = "http://" + s.Listen
	s.Write(t, policy)
	s.Start(t)
	return s
}

func (s *Server) placeholders() map[string]*string {
	return map[string]*string{"$LISTEN": &s.Listen, "$API": &s.API, "$ADMIN": &s.Admin, "$ENVOY": &s.Envoy}
}

// Start runs the server again after Stop or Kill.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	s.Process = Start(t, s.named, append([]string{"serve", "--config", s.Config, "--state-dir", s.StateDir}, s.flags...)...)
}

// Write replaces the policy file in one step.
func (s *Server) Write(t testing.TB, policy string) {
	t.Helper()
	for placeholder, addr := range s.placeholders() {
		policy = strings.ReplaceAll(policy, placeholder, *addr)
	}
	if err := os.WriteFile(s.Config+".new", []byte(policy), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(s.Config+".new", s.Config); err != nil {
		t.Fatal(err)
	}
}

// Reload writes a changed, valid policy and waits until it is in force.
func (s *Server) Reload(t testing.TB, policy string) {
	t.Helper()
	s.AwaitLog(t, "policy reloaded", func() { s.Write(t, policy) })
}

// AwaitLog calls act, and waits until the server has logged text once more than before.
func (s *Server) AwaitLog(t testing.TB, text string, act func()) {
	t.Helper()
	before := strings.Count(s.Output(), text)
	act()
	testenv.Eventually(t, "the log to say "+text, func() bool { return strings.Count(s.Output(), text) > before })
}

// Signal sends the server a signal.
func (s *Server) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	if err := s.Cmd.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

// Stop ends the server gracefully, and fails the test unless it exits with status 0.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	s.Signal(t, syscall.SIGTERM)
	<-s.Exited
	if !s.Cmd.ProcessState.Success() {
		t.Fatalf("weir stopped with %s", s.Cmd.ProcessState)
	}
}
