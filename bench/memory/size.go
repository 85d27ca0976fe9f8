package main

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func footprint(s *rig.Suite) {
	if !s.Wants("footprint") {
		return
	}
	const keys = 1_000_000
	rig.Header("A million new keys", "bytes a key", "ns a key", "ns for its second request")
	for _, c := range field {
		before, decide := liveHeap(), c.open(tight, week)
		askAll := func() (nanosEach int64) {
			start := time.Now()
			for i := range keys {
				decide(strconv.Itoa(1e9 + i))
			}
			return time.Since(start).Nanoseconds() / keys
		}
		first := askAll()
		rig.Row(c.name, fmt.Sprintf("%.1f", (liveHeap()-before)/keys), first, askAll())
	}
}

// flood times every decision while a table grows to its cap and then evicts.
func flood(s *rig.Suite) {
	if !s.Wants("flood") {
		return
	}
	const keys = 10_000_000
	rig.Header("Ten million new keys", "ns a key", "heap, MiB", "100th-longest stall", "longest stall")
	for _, c := range algorithms {
		before, decide := liveHeap(), c.open(tight, week)
		stalls := make([]time.Duration, 0, 1<<16)
		key := make([]byte, 0, 32)
		start, last := time.Now(), time.Duration(0)
		for i := range int64(keys) {
			decide(string(strconv.AppendInt(key, i, 10)))
			now := time.Since(start)
			if now-last > 20*time.Microsecond {
				stalls = append(stalls, now-last)
			}
			last = now
		}
		slices.Sort(stalls)
		rig.Row(c.name, last.Nanoseconds()/keys, fmt.Sprintf("%.0f", (liveHeap()-before)/(1<<20)),
			stalls[max(len(stalls)-100, 0)].Round(time.Microsecond), stalls[len(stalls)-1].Round(time.Microsecond))
		runtime.KeepAlive(decide)
	}
}
