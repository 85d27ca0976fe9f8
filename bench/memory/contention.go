package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

// latencies sums up the times of single decisions, each of which includes a reading of the clock.
type latencies struct {
	nanos            float64 // wall time per decision
	p99, p999, p9999 time.Duration
}

// contention has 64 goroutines on two cores ask for one key, as fast as they can.
func contention(s *rig.Suite) error {
	if !s.Wants("contention") {
		return nil
	}
	rig.Header("64 goroutines on one key", "ns per decision", "p99", "p99.9", "p99.99")
	all := slices.Concat(peers, counters, []contestant{sliding})
	for _, c := range []struct {
		name string
		limit
	}{{"admitting", limit{count: 1e9, window: time.Hour}}, {"refusing", ordinaryLimits[1]}} {
		results, err := rig.Alternate(s, len(all), func(i int) (latencies, error) {
			return contend(all[i].open(c.count, c.window)), nil
		}, func(l latencies) float64 { return float64(l.p99) })
		if err != nil {
			return err
		}
		for i, l := range results {
			rig.Row(all[i].name+", "+c.name, fmt.Sprintf("%.0f", l.nanos), l.p99, l.p999, l.p9999)
		}
	}
	return nil
}

func contend(decide allow) latencies {
	const goroutines, each = 64, 8000
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	times := slices.Repeat([]time.Duration{-1}, goroutines*each) // written once, so that no page is new
	var callers sync.WaitGroup
	start := time.Now()
	for own := range slices.Chunk(times, each) {
		callers.Go(func() {
			last := time.Since(start)
			for i := range own {
				decide("key")
				now := time.Since(start)
				own[i], last = now-last, now
			}
		})
	}
	callers.Wait()
	nanos := float64(time.Since(start)) / float64(len(times))
	slices.Sort(times)
	n := len(times)
	return latencies{nanos, times[n-n/100], times[n-n/1000], times[n-n/10_000]}
}
