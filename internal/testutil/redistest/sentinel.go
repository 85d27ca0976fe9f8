package redistest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/testutil/testenv"
)

// MasterSet is the name under which the sentinels know their master.
const MasterSet = "main"

// SentinelSet is a master, its replica and three sentinels.
type SentinelSet struct {
	Master, Replica *Node
	Sentinels       []*Node
}

// StartSentinel runs a set, and waits until the replica is in step.
func StartSentinel(t testing.TB) *SentinelSet {
	t.Helper()
	s := &SentinelSet{Master: Start(t, "--repl-diskless-sync-delay", "0")}
	s.Replica = Start(t, "--repl-diskless-sync-delay", "0", "--replicaof", "127.0.0.1", s.Master.Port())
	s.Replica.await("master_link_status:up", "INFO", "replication")
	for range 3 {
		s.Sentinels = append(s.Sentinels, StartSentinelOf(t, s.Master.Port()))
	}
	return s
}

// StartSentinelOf runs one sentinel, with extra arguments, for the master at a port.
func StartSentinelOf(t testing.TB, port string, args ...string) *Node {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sentinel.conf")
	config := fmt.Sprintf("sentinel monitor %s 127.0.0.1 %s 2\n", MasterSet, port)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return start(t, []string{redisServer(t), path, "--sentinel"}, args)
}

// URL names the set for redisstore.Open.
func (s *SentinelSet) URL() string {
	return fmt.Sprintf("%s?addr=%s&addr=%s&master_set=%s", s.Sentinels[0].URL(), s.Sentinels[1].Addr, s.Sentinels[2].Addr, MasterSet)
}

// Failover has the sentinels promote the replica, and swaps Master and Replica.
func (s *SentinelSet) Failover() {
	first := s.Sentinels[0]
	testenv.Eventually(first.t, "a failover to start", func() bool {
		_, err := first.Try("SENTINEL", "FAILOVER", MasterSet)
		return err == nil
	})
	for _, sentinel := range s.Sentinels {
		testenv.Eventually(first.t, "the sentinels to name the new master", func() bool {
			return texts(sentinel.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", MasterSet))[1] == s.Replica.Port()
		})
	}
	s.Master, s.Replica = s.Replica, s.Master
}
