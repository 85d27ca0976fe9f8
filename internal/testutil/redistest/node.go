// Package redistest starts real Redis and Valkey servers on loopback, for one test.
package redistest

import (
	"context"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/weir/weir/internal/testutil/testenv"
)

// Node is one server, which ends with the test.
type Node struct {
	Addr string

	t       testing.TB
	command []string
	process *testenv.Process
}

// Start runs redis-server with extra arguments, such as "--maxmemory", "1mb".
func Start(t testing.TB, args ...string) *Node {
	t.Helper()
	return start(t, []string{redisServer(t), "--save", ""}, args)
}

// StartValkey is Start for valkey-server.
func StartValkey(t testing.TB, args ...string) *Node {
	t.Helper()
	program := testenv.Program(t, "valkey-server", "install valkey-server from conda-forge, or your system's Valkey package")
	return start(t, []string{program, "--save", ""}, args)
}

func redisServer(t testing.TB) string {
	t.Helper()
	return testenv.Program(t, "redis-server", "install Redis 7 or later: apt-get install redis-server")
}

func start(t testing.TB, command, args []string) *Node {
	t.Helper()
	n := &Node{Addr: testenv.FreeAddr(t), t: t}
	n.command = slices.Concat(command, []string{"--bind", "127.0.0.1", "--port", n.Port(), "--dir", t.TempDir()}, args)
	n.Restart()
	return n
}

// URL names the node for redisstore.Open.
func (n *Node) URL() string { return "redis://" + n.Addr }

// Port returns the port of Addr.
func (n *Node) Port() string { return Port(n.Addr) }

// Port returns the port of an address.
func Port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// Kill ends the server at once. Its keys are lost.
func (n *Node) Kill() { n.process.Kill() }

// Restart runs a killed server again, on the same address.
func (n *Node) Restart() {
	n.t.Helper()
	cmd := exec.Command(n.command[0], n.command[1:]...)
	n.process = testenv.Start(n.t, cmd)
	n.process.WaitListening(n.t, n.Addr)
}

// Do runs one command as the default user, and fails the test on an error.
func (n *Node) Do(command ...string) any {
	n.t.Helper()
	reply, err := n.Try(command...)
	if err != nil {
		n.t.Fatalf("%s: %v", strings.Join(command, " "), err)
	}
	return reply
}

// Try runs one command, on a connection of its own. The reply is a string, an
// int64, a []any, a map[string]any or nil.
func (n *Node) Try(command ...string) (any, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{n.Addr}, ForceSingleClient: true, DisableCache: true, PipelineMultiplex: -1,
		RingScaleEachConn: 1, ReadBufferEachConn: 4096, WriteBufferEachConn: 4096, Dialer: net.Dialer{Timeout: time.Minute},
	})
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return nil, err
	}
	reply, err := client.Do(context.Background(), client.B().Arbitrary(command...).Build()).ToAny()
	if rueidis.IsRedisNil(err) {
		return nil, nil
	}
	return reply, err
}

// Keys returns the names of all the node's keys.
func (n *Node) Keys() []string {
	n.t.Helper()
	return texts(n.Do("KEYS", "*"))
}

func texts(reply any) []string {
	var all []string
	for _, item := range reply.([]any) {
		all = append(all, item.(string))
	}
	return all
}

// await polls a command until its reply holds want.
func (n *Node) await(want string, command ...string) {
	n.t.Helper()
	testenv.Eventually(n.t, strings.Join(command, " ")+" to say "+want, func() bool {
		return strings.Contains(n.Do(command...).(string), want)
	})
}
