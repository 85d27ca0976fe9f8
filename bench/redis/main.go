// Command redis measures Weir's Redis store beside go-redis/redis_rate and
// ulule/limiter, on one redis-server and on a cluster of three.
package main

import (
	"fmt"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

// scenario is one shape of traffic. Callers walk through the keys without pause.
type scenario struct {
	name          string
	callers, keys int
	limit         int
	window        time.Duration
	twoLimits     bool // each decision asks two limits, on different keys
	warmUp        time.Duration
	cluster       bool
}

const briefly = 50 * time.Millisecond

var scenarios = []scenario{
	{name: "1 caller", callers: 1, keys: 10_000, limit: 100, window: time.Minute, warmUp: briefly},
	{name: "64 callers", callers: 64, keys: 10_000, limit: 100, window: time.Minute, warmUp: briefly},
	{name: "256 callers", callers: 256, keys: 10_000, limit: 100, window: time.Minute, warmUp: briefly},
	{name: "new keys", callers: 256, keys: 1_000_000, limit: 100, window: time.Minute, warmUp: briefly},
	{name: "hot key", callers: 256, keys: 1, limit: 100_000_000, window: time.Minute, warmUp: briefly},
	{name: "two limits", callers: 256, keys: 10_000, limit: 100, window: time.Minute, twoLimits: true, warmUp: briefly},
	// Each key is asked for more than its limit, so its log stays full while hits expire.
	{name: "full log", callers: 256, keys: 100, limit: 1000, window: time.Second, warmUp: time.Second},
	{name: "cluster", callers: 256, keys: 10_000, limit: 100, window: time.Minute, warmUp: briefly, cluster: true},
	{name: "cluster, two limits", callers: 256, keys: 10_000, limit: 100, window: time.Minute, twoLimits: true, warmUp: briefly, cluster: true},
}

func main() {
	rig.Main(time.Second, run)
}

func run(s *rig.Suite) error {
	node, err := startNode(s)
	if err != nil {
		return err
	}
	var cluster servers
	rig.Header("Case", "Limiter", "Decisions/s", "vs fastest peer", "p99", "Redis CPU each", "Caller CPU each", "Admitted")
	for _, c := range scenarios {
		if !s.Wants(c.name) {
			continue
		}
		on := servers{node}
		if c.cluster {
			if cluster == nil {
				if cluster, err = startCluster(s); err != nil {
					return err
				}
			}
			on = cluster
		}
		if err := compare(s, c, on); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	if s.Wants("bytes per key") {
		return compareSizes(node)
	}
	return nil
}

func compare(s *rig.Suite, c scenario, on servers) error {
	keys := keyNames(c.keys)
	results, err := rig.Alternate(s, len(contestants), func(i int) (result, error) {
		return measure(contestants[i], c, on, keys, s.Time)
	}, func(r result) float64 { return r.perSecond })
	if err != nil {
		return err
	}
	var fastestPeer float64
	for i, r := range results {
		if contestants[i].peer {
			fastestPeer = max(fastestPeer, r.perSecond)
		}
	}
	for i, r := range results {
		rig.Row(c.name, contestants[i].name, rig.Thousands(r.perSecond), rig.Ratio(r.perSecond, fastestPeer),
			r.p99.Round(time.Microsecond), fmt.Sprintf("%.1f µs", r.redisMicros), fmt.Sprintf("%.1f µs", r.callerMicros),
			fmt.Sprintf("%.0f%%", 100*r.admitted))
	}
	return nil
}

func keyNames(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255)
	}
	return keys
}
