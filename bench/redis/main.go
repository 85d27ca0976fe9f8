// Command redis measures Weir's Redis store beside go-redis/redis_rate and
// ulule/limiter, on one redis-server, near or behind a delay, and on a cluster of three.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"sync"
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
	where         place
}

// place is where Redis is.
type place int

const (
	loopback place = iota
	distant        // behind a relay that adds the delay
	clustered
)

const briefly = 50 * time.Millisecond

// ordinary is callers who stay within 100/min.
func ordinary(name string, callers int, where place) scenario {
	return scenario{name: name, callers: callers, keys: 30_000, limit: 100, window: time.Minute, warmUp: briefly, where: where}
}

var scenarios = []scenario{
	ordinary("distant, 1 caller", 1, distant),
	ordinary("distant, 8 callers", 8, distant),
	ordinary("distant, 64 callers", 64, distant),
	ordinary("distant, 256 callers", 256, distant),
	ordinary("distant, 1,024 callers", 1024, distant),
	{name: "distant, blocked key", callers: 64, keys: 1, limit: 5, window: time.Minute, warmUp: briefly, where: distant},
	ordinary("loopback, 1 caller", 1, loopback),
	ordinary("loopback, 64 callers", 64, loopback),
	ordinary("loopback, 256 callers", 256, loopback),
	{name: "new keys", callers: 256, keys: 1_000_000, limit: 1000, window: time.Hour, warmUp: briefly},
	{name: "two limits", callers: 256, keys: 30_000, limit: 100, window: time.Minute, twoLimits: true, warmUp: briefly},
	// Each key is asked for more than its limit, so its log stays full while hits expire.
	{name: "full log", callers: 256, keys: 1000, limit: 100, window: time.Second, warmUp: time.Second},
	ordinary("cluster", 256, clustered),
	{name: "cluster, two limits", callers: 256, keys: 30_000, limit: 100, window: time.Minute, twoLimits: true, warmUp: briefly, where: clustered},
}

var delay = flag.Duration("delay", time.Millisecond, "what the relay adds to a round trip in the distant cases")

func main() {
	if len(os.Args) > 1 && os.Args[1] == relayCommand {
		log.Fatal(relay(os.Args[2:]))
	}
	rig.Main(time.Second, run)
}

func run(s *rig.Suite) error {
	node, err := startNode(s)
	if err != nil {
		return err
	}
	start := map[place]func() (servers, error){
		loopback:  func() (servers, error) { return servers{node}, nil }, //nolint:unparam // the other places can fail
		distant:   sync.OnceValues(func() (servers, error) { return startRelay(s, node, *delay) }),
		clustered: sync.OnceValues(func() (servers, error) { return startCluster(s) }),
	}
	rig.Header("Case", "Limiter", "Decisions/s", "vs fastest peer", "vs callers ÷ round trip", "p99", "Redis CPU each", "Caller CPU each", "Admitted")
	for _, c := range scenarios {
		if !s.Wants(c.name) {
			continue
		}
		on, err := start[c.where]()
		if err == nil {
			err = compare(s, c, on)
		}
		if err != nil {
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
	roundTrip, err := on[0].roundTrip()
	if err != nil {
		return err
	}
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
		ofIdeal := ""
		if c.where == distant {
			ofIdeal = fmt.Sprintf("%s at %v", rig.Ratio(r.perSecond, float64(c.callers)/roundTrip.Seconds()), roundTrip.Round(10*time.Microsecond))
		}
		rig.Row(c.name, contestants[i].name, rig.Thousands(r.perSecond), rig.Ratio(r.perSecond, fastestPeer), ofIdeal,
			r.p99.Round(time.Microsecond), micros(r.redisMicros), micros(r.callerMicros), fmt.Sprintf("%.0f%%", 100*r.admitted))
	}
	return nil
}

func micros(n float64) string {
	if n < 1 {
		return fmt.Sprintf("%.1f ns", 1000*n)
	}
	return fmt.Sprintf("%.1f µs", n)
}

func keyNames(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255)
	}
	return keys
}
