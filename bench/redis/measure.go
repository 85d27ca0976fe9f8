package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/bench/internal/rig"
)

type result struct {
	perSecond, redisMicros, callerMicros, admitted float64
	p99                                            time.Duration
}

// tally is what one caller saw.
type tally struct {
	next, decisions, admitted int
	latencies                 []time.Duration // of every eighth decision
}

func measure(who contestant, c scenario, on servers, keys []string, length time.Duration) (result, error) {
	if err := on.flush(); err != nil {
		return result{}, err
	}
	decide, closer, err := who.open(c, on)
	if err != nil {
		return result{}, err
	}
	defer closer.Close()
	tallies := make([]tally, c.callers)
	for i := range tallies {
		tallies[i].next = i * len(keys) / c.callers
	}
	if err := drive(decide, keys, tallies, c.warmUp); err != nil {
		return result{}, err
	}
	cpuBefore, errBefore := on.cpuSeconds()
	start, ownBefore := time.Now(), ownCPU()
	err = drive(decide, keys, tallies, length)
	elapsed, own := time.Since(start), ownCPU()-ownBefore
	cpuAfter, errAfter := on.cpuSeconds()
	if err = errors.Join(err, errBefore, errAfter); err != nil {
		return result{}, err
	}

	var decisions, admitted float64
	var latencies []time.Duration
	for _, t := range tallies {
		decisions, admitted, latencies = decisions+float64(t.decisions), admitted+float64(t.admitted), append(latencies, t.latencies...)
	}
	slices.Sort(latencies)
	return result{
		perSecond:    decisions / elapsed.Seconds(),
		redisMicros:  (cpuAfter - cpuBefore) * 1e6 / decisions,
		callerMicros: own.Seconds() * 1e6 / decisions,
		admitted:     admitted / decisions,
		p99:          latencies[len(latencies)*99/100],
	}, nil
}

// ownCPU is the processor time of this process.
func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// drive runs a caller for each tally. Each has a context that can be cancelled, as a request has.
func drive(decide decider, keys []string, tallies []tally, length time.Duration) error {
	var stop atomic.Bool
	time.AfterFunc(length, func() { stop.Store(true) })
	var callers errgroup.Group
	for i := range tallies {
		callers.Go(func() error {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			t := tally{next: tallies[i].next}
			for ; t.decisions == 0 || !stop.Load(); t.decisions, t.next = t.decisions+1, t.next+1 {
				var start time.Time
				if t.decisions%8 == 0 {
					start = time.Now()
				}
				allowed, err := decide(ctx, keys[t.next%len(keys)], keys[(t.next+len(keys)/2)%len(keys)])
				if err != nil {
					return err
				}
				if allowed {
					t.admitted++
				}
				if !start.IsZero() {
					t.latencies = append(t.latencies, time.Since(start))
				}
			}
			tallies[i] = t
			return nil
		})
	}
	return callers.Wait()
}

// compareSizes prints what Redis's memory grows by, with keys that hold some hits each.
func compareSizes(node server) error {
	rig.Header("Limiter", "Bytes per key: 1 hit", "5 hits", "100 hits", "1,000 hits")
	for _, who := range contestants {
		row := []any{who.name}
		for _, size := range []struct{ keys, hits int }{{20_000, 1}, {10_000, 5}, {1000, 100}, {128, 1000}} {
			if size.hits > 5 && who.name != "Weir sliding" { // a count's size does not depend on it
				row = append(row, "")
				continue
			}
			bytes, err := bytesPerKey(who, servers{node}, keyNames(size.keys), size.hits)
			if err != nil {
				return err
			}
			row = append(row, fmt.Sprintf("%.0f", bytes))
		}
		rig.Row(row...)
	}
	return nil
}

// bytesPerKey is the memory that a flush frees.
func bytesPerKey(who contestant, on servers, keys []string, hits int) (float64, error) {
	const callers = 64
	if err := on.flush(); err != nil {
		return 0, err
	}
	decide, closer, err := who.open(scenario{callers: callers, limit: hits, window: 24 * time.Hour}, on)
	if err != nil {
		return 0, err
	}
	defer closer.Close()
	var group errgroup.Group
	for share := range slices.Chunk(keys, len(keys)/callers) {
		group.Go(func() (err error) {
			for i := 0; i < hits*len(share) && err == nil; i++ {
				_, err = decide(context.Background(), share[i%len(share)], "")
			}
			return err
		})
	}
	err = group.Wait()
	full, errFull := on.sum("Memory", "used_memory")
	errFlush := on.flush()
	empty, errEmpty := on.sum("Memory", "used_memory")
	return (full - empty) / float64(len(keys)), errors.Join(err, errFull, errFlush, errEmpty)
}
