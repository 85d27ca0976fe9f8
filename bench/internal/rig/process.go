package rig

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// Cores is a list of processors in taskset's form, such as "0" or "0,1".
type Cores string

// AnyCore leaves a process unpinned.
const AnyCore Cores = ""

// Command returns a program that is confined to cores, and ends with the suite.
func (s *Suite) Command(cores Cores, args ...string) *exec.Cmd {
	if cores != AnyCore {
		args = append([]string{"taskset", "--cpu-list", string(cores)}, args...)
	}
	cmd := exec.CommandContext(s.ctx, args[0], args[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// Process is a server that a suite started.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a server, and returns once it takes TCP connections at addr.
func (s *Suite) Start(cores Cores, addr string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(s.Dir, "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{s.Command(cores, args...), make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	s.started = append(s.started, p)
	go func() {
		_ = p.cmd.Wait() // an early end is reported below, with the log
		close(p.exited)
	}()
	for giveUp := time.After(30 * time.Second); ; {
		if conn, err := net.Dial("tcp", addr); err == nil {
			return p, conn.Close()
		}
		select {
		case <-time.After(2 * time.Millisecond):
			continue
		case <-p.exited:
		case <-giveUp:
		}
		printed, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%s did not listen on %s:\n%s", args[0], addr, printed)
	}
}

// PID returns the server's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends the server a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Stop ends the server and waits for that.
func (p *Process) Stop() {
	_ = p.Signal(syscall.SIGTERM) // fails only if it has ended already
	select {
	case <-p.exited:
	case <-time.After(2 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// CPU returns the processor time that the server has used, in steps of 10 ms. It needs Linux.
func (p *Process) CPU() (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	const userTicksField = 11 // counted from the field after the program's name; system ticks follow
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var ticks int
	for _, field := range fields[userTicksField : userTicksField+2] {
		n, err := strconv.Atoi(field)
		if err != nil {
			return 0, err
		}
		ticks += n
	}
	return time.Duration(ticks) * 10 * time.Millisecond, nil
}

// Weir returns the binary that -weir names, or else builds one.
func (s *Suite) Weir() (string, error) {
	if s.weir != "" {
		return s.weir, nil
	}
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/weir/weir").Output()
	if err != nil {
		return "", fmt.Errorf("finding Weir's source (run this from the bench folder): %w", err)
	}
	path := filepath.Join(s.Dir, "weir")
	build := exec.Command("go", "build", "-o", path, "./cmd/weir")
	build.Dir = strings.TrimSpace(string(root))
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building weir: %w\n%s", err, output)
	}
	s.weir = path
	return path, nil
}

// File writes a file in Dir and returns its path. It panics if the disk fails.
func (s *Suite) File(name, text string) string {
	path := filepath.Join(s.Dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		panic(err)
	}
	return path
}

var givenAddrs sync.Map

// FreeAddr returns a new loopback address that nothing listens on. It panics if there is none.
func FreeAddr() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	if _, given := givenAddrs.LoadOrStore(listener.Addr().String(), true); given {
		return FreeAddr()
	}
	return listener.Addr().String()
}
