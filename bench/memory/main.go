// Command memory times single decisions in memory, beside the fastest Go limiters.
package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/bench/internal/rig"
)

func main() {
	rig.Main(100*time.Millisecond, func(s *rig.Suite) error {
		if err := decisions(s); err != nil {
			return err
		}
		if err := largeLimits(s); err != nil {
			return err
		}
		footprint(s)
		flood(s)
		return nil
	})
}

const (
	roomy = 1_000_000_000 // per hour: never reached
	tight = 5             // per week: spent before the timing starts
	week  = 7 * 24 * time.Hour
)

var field = slices.Concat(peers, algorithms)

func decisions(s *rig.Suite) error {
	columns := []string{"ns per decision"}
	for _, c := range field {
		columns = append(columns, c.name)
	}
	rig.Header(columns...)
	for _, c := range []struct {
		name    string
		traffic func() traffic
	}{
		{"one key", func() traffic { return newTraffic(1, address, uniform) }},
		{"10,000 keys", func() traffic { return newTraffic(10_000, address, uniform) }},
		{"1,000,000 keys", func() traffic { return newTraffic(1_000_000, address, uniform) }},
		{"300,000 skewed", func() traffic { return newTraffic(300_000, address, skewed) }},
		{"30,000 long", func() traffic { return newTraffic(30_000, longKey, uniform) }},
	} {
		if !s.Wants(c.name) {
			continue
		}
		t := c.traffic()
		for _, admitting := range []bool{true, false} {
			if err := race(s, c.name, t, admitting); err != nil {
				return err
			}
		}
	}
	return nil
}

// race prints the rows of one kind of traffic, on one core and on two.
func race(s *rig.Suite, name string, t traffic, admitting bool) error {
	limit, window, warmUps, verb, want := roomy, time.Hour, 2, "admitting", 1.0
	if !admitting {
		limit, window, warmUps, verb, want = tight, week, tight, "refusing", 0.0
	}
	limiters := make([]allow, len(field))
	for i, c := range field {
		limiters[i] = c.open(limit, window)
		for _, key := range t.keys {
			for range warmUps {
				limiters[i](key)
			}
		}
	}
	runtime.GC()
	for i, label := range []string{"one core", "two cores"} {
		timings, err := rig.Alternate(s, len(field), func(c int) (timing, error) {
			result := t.run(limiters[c], i+1, s.Time)
			if result.admitted != want {
				return result, fmt.Errorf("%s admitted %.4f%% while %s", field[c].name, 100*result.admitted, verb)
			}
			return result, nil
		}, func(t timing) float64 { return t.nanos })
		if err != nil {
			return err
		}
		row, fastestPeer := []any{fmt.Sprintf("%s, %s, %s", name, verb, label)}, timings[0].nanos
		for c, result := range timings {
			if c < len(peers) {
				fastestPeer = min(fastestPeer, result.nanos)
				row = append(row, fmt.Sprintf("%.0f", result.nanos))
			} else {
				row = append(row, fmt.Sprintf("%.0f (%s)", result.nanos, rig.Ratio(fastestPeer, result.nanos)))
			}
		}
		rig.Row(row...)
	}
	return nil
}

// largeLimits keeps one sliding log full, with hits expiring as fast as they come.
func largeLimits(s *rig.Suite) error {
	if !s.Wants("large limits") {
		return nil
	}
	limits, t := []int{1000, 1_000_000, roomy}, newTraffic(1, address, uniform)
	timings, err := rig.Alternate(s, len(limits), func(i int) (timing, error) {
		return t.run(sliding.open(limits[i], 20*time.Millisecond), 1, s.Time), nil
	}, func(t timing) float64 { return t.nanos })
	rig.Header("Sliding limit per 20 ms", "ns per decision", "admitted")
	for i, result := range timings {
		rig.Row(humanize.Comma(int64(limits[i])), fmt.Sprintf("%.0f", result.nanos), fmt.Sprintf("%.1f%%", 100*result.admitted))
	}
	return err
}
