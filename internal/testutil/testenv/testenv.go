// Package testenv finds and starts the real programs that tests need.
package testenv

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"
)

// Missing skips the test, saying what to install. In CI it fails instead.
func Missing(t testing.TB, what, install string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing, and CI may not skip: %s", what, install)
	}
	t.Skipf("%s is missing: %s", what, install)
}

// Program returns the path of a program on PATH, or calls Missing.
func Program(t testing.TB, name, install string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, install)
	}
	return path
}

// FreeAddr returns a loopback address that nothing listens on. It leaves the port in
// TIME_WAIT, so that for a minute the system hands it to nobody else, while a server
// that asks for it by number gets it.
func FreeAddr(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	addr := listener.Addr().String()
	client, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	server.Close() // the side that closes first is the one that waits
	client.Close()
	listener.Close()
	// A process that another test is just starting holds a copy of the socket for a moment.
	Eventually(t, addr+" to be free", func() bool { return !listening(addr) })
	return addr
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// Eventually polls until done reports true, and fails the test after a minute.
// It is for real processes, which no fake clock can drive.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// Process is a running program whose output is kept.
type Process struct {
	Cmd *exec.Cmd
	// Exited is closed when the program has ended, and Cmd.ProcessState is set.
	Exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// Start runs cmd until the test ends, and logs its output if the test failed.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, Exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p, p, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // callers read ProcessState
		close(p.Exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			output := p.Output()
			t.Logf("%s printed:\n%s", cmd, output[max(0, len(output)-8000):])
		}
	})
	return p
}

// Kill ends the program at once, and waits for that.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // fails only if it has ended already
	<-p.Exited
}

// WaitListening waits until addr takes connections, and fails if the program ends first.
func (p *Process) WaitListening(t testing.TB, addr string) {
	t.Helper()
	Eventually(t, p.Cmd.Path+" to listen on "+addr, func() bool {
		select {
		case <-p.Exited:
			t.Fatalf("%s ended before it listened on %s", p.Cmd.Path, addr)
		default:
		}
		return listening(addr)
	})
}

// Write collects the program's output.
func (p *Process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

// Output returns what the program has printed so far, on both streams.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}
