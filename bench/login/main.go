// Command login measures whole attempts through the login guard, in memory and on Redis,
// beside the usual pair of plain limits, and then floods it with invented names.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"runtime"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/rig"
	"github.com/weir/weir/redisstore"
)

var (
	ctx      = context.Background()
	accounts = flag.Int("accounts", 10_000, "accounts that attempts go round, in memory")
)

func main() {
	rig.Main(200*time.Millisecond, func(s *rig.Suite) error {
		for _, part := range []func(*rig.Suite) error{inMemory, onRedis, flood} {
			if err := part(s); err != nil {
				return err
			}
		}
		return nil
	})
}

// cost is the mean of one attempt, begin and report together.
type cost struct {
	micros, allocations, trips float64
}

// compare measures each wanted scenario, and the plain limits first, in alternating rounds.
// open returns an empty store and its count of round trips.
func compare(s *rig.Suite, where string, users int, open func() (weir.Store, func() uint64, error)) error {
	cases := []scenario{plainLimits}
	for _, c := range scenarios {
		if s.Wants(where + ", " + c.name) {
			cases = append(cases, c)
		}
	}
	if len(cases) == 1 {
		return nil
	}
	costs, err := rig.Alternate(s, len(cases), func(i int) (cost, error) {
		st, trips, err := open()
		if err != nil {
			return cost{}, err
		}
		attempt, err := cases[i].prepare(st, users)
		if err != nil {
			return cost{}, fmt.Errorf("%s: %w", cases[i].name, err)
		}
		return measure(s.Time, attempt, trips)
	}, func(c cost) float64 { return c.micros })
	if err != nil {
		return err
	}
	rig.Header(fmt.Sprintf("Attempt (%s, %d accounts)", where, users), "µs", "vs plain limits", "Allocations", "Round trips")
	for i, c := range costs {
		rig.Row(cases[i].name, fmt.Sprintf("%.2f", c.micros), rig.Ratio(c.micros, costs[0].micros),
			fmt.Sprintf("%.1f", c.allocations), fmt.Sprintf("%.2f", c.trips))
	}
	return nil
}

func measure(length time.Duration, attempt func(int) error, trips func() uint64) (cost, error) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	n, tripsBefore, start := 0, trips(), time.Now()
	for ; n%64 != 0 || time.Since(start) < length; n++ {
		if err := attempt(n); err != nil {
			return cost{}, err
		}
	}
	elapsed, count := time.Since(start), float64(n)
	runtime.ReadMemStats(&after)
	return cost{elapsed.Seconds() * 1e6 / count, float64(after.Mallocs-before.Mallocs) / count, float64(trips()-tripsBefore) / count}, nil
}

func inMemory(s *rig.Suite) error {
	return compare(s, "memory", *accounts, func() (weir.Store, func() uint64, error) {
		return weir.NewMemoryStore(nil), func() uint64 { return 0 }, nil
	})
}

func onRedis(s *rig.Suite) error {
	var url string
	var stores []*redisstore.Store
	defer func() {
		for _, st := range stores {
			st.Close()
		}
	}()
	return compare(s, "Redis", 100, func() (_ weir.Store, _ func() uint64, err error) {
		if url == "" {
			if url, err = startRedis(s); err != nil {
				return nil, nil, err
			}
		}
		st, err := redisstore.Open(ctx, url, redisstore.WithPrefix(fmt.Sprint("round", len(stores))), redisstore.WithOutage(redisstore.Deny))
		if err != nil {
			return nil, nil, err
		}
		stores = append(stores, st)
		return st, func() uint64 { return st.Health().Calls }, nil
	})
}

func startRedis(s *rig.Suite) (url string, err error) {
	addr := rig.FreeAddr()
	_, port, _ := net.SplitHostPort(addr)
	_, err = s.Start(rig.AnyCore, addr, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", s.Dir)
	return "redis://" + addr, err
}
