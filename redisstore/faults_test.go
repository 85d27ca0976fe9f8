package redisstore_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
	"github.com/weir/weir/redisstore"
)

func TestKillAndRestart(t *testing.T) {
	t.Parallel()
	node, log := redistest.Start(t), &journal{}
	l := startLoad(t, open(t.Context(), t, node.URL(), log.option(), patient))
	for range 2 { // the second outage grants no second allowance
		node.Kill()
		l.awaitOutage()
		testenv.Eventually(t, "the process's own allowance to be spent", func() bool { return l.tightInside.Load() >= tightLimit })
		node.Restart()
		l.awaitRecovery()
	}
	l.finish(true)
	if out, back := strings.Count(log.String(), "Redis is out"), strings.Count(log.String(), "Redis is back"); out != 2 || back != 2 {
		t.Errorf("want one line for each change, got:\n%s", log)
	}
	if health := l.store.Health(); health.Outages != 2 || health.Degraded == 0 || health.Err != nil || l.tightInside.Load() != tightLimit {
		t.Errorf("%+v, with %d admitted in the process", health, l.tightInside.Load())
	}
}

func TestFirstDecisionAfterARestartIsShared(t *testing.T) {
	t.Parallel()
	node, s := nodeAndStore(t)
	node.Kill()
	node.Restart()
	node.Do("PING")
	if outcome, _ := apply(t, take(bind(t, s, "a", "fixed", "1/day"), "k")); !outcome.Admitted || outcome.Degraded {
		t.Errorf("%+v, %+v", outcome, s.Health())
	}
}

func TestScriptFlushIsNoOutage(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	l := startLoad(t, open(t.Context(), t, node.URL(), patient))
	for range 3 {
		node.Do("SCRIPT", "FLUSH")
		l.await("shared decisions", &l.shared)
	}
	if l.finish(false); l.degraded.Load() != 0 {
		t.Errorf("%d decisions were degraded", l.degraded.Load())
	}
}

func TestRedisThatRefusesWrites(t *testing.T) {
	t.Parallel()
	for cause, commands := range map[string][2][]string{
		"OOM":      {{"CONFIG", "SET", "maxmemory", "1"}, {"CONFIG", "SET", "maxmemory", "0"}},
		"READONLY": {{"REPLICAOF", "127.0.0.1", redistest.Start(t, "--requirepass", "x").Port()}, {"REPLICAOF", "NO", "ONE"}},
	} {
		t.Run(cause, func(t *testing.T) {
			node := redistest.Start(t)
			l := startLoad(t, open(t.Context(), t, node.URL(), patient))
			node.Do(commands[0]...)
			l.awaitOutage()
			if err := l.store.Health().Err; !strings.Contains(fmt.Sprint(err), cause) {
				t.Errorf("the cause is %v", err)
			}
			if late := open(t.Context(), t, node.URL()); late.Health().Up {
				t.Error("a store opened meanwhile says that it is up")
			}
			node.Do(commands[1]...)
			l.awaitRecovery()
			l.finish(false)
		})
	}
}

func TestCutAfterTheScriptRan(t *testing.T) {
	t.Parallel()
	proxy := redistest.Start(t).StartProxy()
	s := open(t.Context(), t, proxy.URL(), patient)
	awaitUp(t, s)
	limit := bind(t, s, "a", "sliding", "5/day")
	proxy.CutNextReply()
	if outcome, _ := apply(t, take(limit, "k")); !outcome.Admitted || !outcome.Degraded {
		t.Fatalf("%+v", outcome)
	}
	awaitUp(t, s)
	if outcome, ops := apply(t, peek(limit, "k")); outcome.Degraded || ops[0].Remaining != 4 {
		t.Fatalf("want one charge in Redis, got %+v, %+v", outcome, ops[0].Result)
	}

	l := startLoad(t, s)
	for range 3 {
		outages := s.Health().Outages
		proxy.CutNextReply()
		testenv.Eventually(t, "the cut", func() bool { return s.Health().Outages > outages })
		l.awaitRecovery()
	}
	l.finish(false)
}

// flood makes decisions at once, each too large to share a call, and counts the degraded.
func flood(t *testing.T, s *redisstore.Store, decisions int) int {
	limit := bind(t, s, "a", "fixed", "1/day")
	return race(decisions, func(int) bool {
		ops := make([]store.Op, 33)
		for i := range ops {
			ops[i] = take(limit, fmt.Sprint(i))
		}
		outcome, _ := apply(t, ops...)
		return outcome.Degraded
	})
}

// Redis answers each call in time, but the last would be sent only after half a minute.
func TestWaitingToBeSentCountsTowardsTheTimeout(t *testing.T) {
	t.Parallel()
	proxy := redistest.Start(t).StartProxy()
	s := open(t.Context(), t, proxy.URL(), redisstore.WithTimeout(1500*time.Millisecond))
	awaitUp(t, s)
	proxy.DelayReplies(time.Second)
	if flood(t, s, 1000) == 0 {
		t.Errorf("every decision waited for Redis: %+v", s.Health())
	}
}

func TestDemotedMasterWithOpenSockets(t *testing.T) {
	t.Parallel()
	old, promoted := redistest.Start(t), redistest.Start(t)
	proxy := old.StartProxy()
	l := startLoad(t, open(t.Context(), t, proxy.URL(), patient))
	proxy.PointAt(promoted)
	old.Do("REPLICAOF", "127.0.0.1", promoted.Port())
	testenv.Eventually(t, "keys on the new master", func() bool { return len(promoted.Keys()) > 0 })
	l.finish(true)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	set := redistest.StartSentinel(t)
	l := startLoad(t, open(t.Context(), t, set.URL()))
	set.Failover()
	set.Replica.Kill()
	l.awaitRecovery()
	l.finish(true)
	if stats := set.Master.Do("INFO", "commandstats").(string); !strings.Contains(stats, "cmdstat_evalsha") {
		t.Errorf("the new master ran no script:\n%s", stats)
	}
}

func TestStartWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	node.Kill()
	s := open(t.Context(), t, node.URL(), patient)
	limit := bind(t, s, "a", "sliding", "1/day")
	for _, want := range []bool{true, false} {
		if outcome, _ := apply(t, take(limit, "k")); outcome.Admitted != want || !outcome.Degraded {
			t.Fatalf("%+v", outcome)
		}
	}
	node.Restart()
	awaitUp(t, s)
	if outcome, _ := apply(t, take(limit, "k")); outcome.Degraded || len(node.Keys()) != 1 {
		t.Fatalf("%+v, keys %v", outcome, node.Keys())
	}
}
