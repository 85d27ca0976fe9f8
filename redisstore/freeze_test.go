//go:build unix

package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestFreeze(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	l := startLoad(t, open(t.Context(), t, node.URL()))
	node.Freeze()
	l.awaitOutage()
	if health := l.store.Health(); health.Up || !strings.Contains(fmt.Sprint(health.Err), "within 250ms") {
		t.Errorf("%+v", health)
	}
	node.Thaw()
	l.awaitRecovery()
	l.finish(false)
}

func TestClusterPromotesAReplica(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*redistest.Node){"killed": (*redistest.Node).Kill, "frozen": (*redistest.Node).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := redistest.StartCluster(t)
			seed := cluster.Nodes[0]
			replica := cluster.StartReplica(seed)
			l := startLoad(t, open(t.Context(), t, seed.URL()))
			testenv.Eventually(t, "keys on the replica", func() bool { return len(replica.Keys()) > 0 })
			fault(seed)
			l.awaitOutage()
			replica.Do("CLUSTER", "FAILOVER", "TAKEOVER")
			l.awaitRecovery()
			if stats := replica.Do("INFO", "commandstats").(string); !strings.Contains(stats, "cmdstat_evalsha") {
				t.Errorf("the new master ran no script:\n%s", stats)
			}
		})
	}
}

func TestCancelledCallersLeaveAndOpenNoBreaker(t *testing.T) {
	t.Parallel()
	node, s := nodeAndStore(t)
	limit := bind(t, s, "a", "fixed", "100/day")
	node.Freeze()
	for range 20 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		if _, err := store.Apply(ctx, []store.Op{take(limit, "k")}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
	node.Thaw()
	if outcome, _ := apply(t, take(limit, "k")); outcome.Degraded || s.Health().Outages != 0 {
		t.Errorf("%+v, %+v", outcome, s.Health())
	}
}

func TestFullQueueIsAnOutage(t *testing.T) {
	t.Parallel()
	node, s := nodeAndStore(t)
	node.Freeze()
	defer node.Kill()
	if degraded := flood(t, s, 1100); degraded != 1100 || !strings.Contains(fmt.Sprint(s.Health().Err), "too many decisions") {
		t.Errorf("%d were degraded: %+v", degraded, s.Health())
	}
}

func TestAFrozenRedisDoesNotHoldUpTheStart(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	node.Freeze()
	s := open(t.Context(), t, node.URL())
	if health := s.Health(); health.Up || fmt.Sprint(health.Err) != "no answer within 500ms" {
		t.Errorf("%+v", health)
	}
	node.Thaw()
	awaitUp(t, s)
}
