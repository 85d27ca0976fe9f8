package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir"
	"github.com/weir/weir/bench/internal/rig"
	"github.com/weir/weir/weirtest"
)

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func footprint(s *rig.Suite) error {
	if !s.Wants("footprint") {
		return nil
	}
	const keys = 1_000_000
	rig.Header("A million new keys", "bytes a key", "ns a key", "ns for its second request")
	for _, c := range slices.Concat(peers, counters, []contestant{sliding}) {
		before, decide := liveHeap(), c.open(5, time.Hour)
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
	return nil
}

// capacity finds the most keys whose logs all stay exact as they fill together. Shards have
// one size under any cap, so a small cap stands for the default, which is 32 times as large.
func capacity(s *rig.Suite) error {
	if !s.Wants("capacity") {
		return nil
	}
	const memoryCap, step = 4 << 20, 8
	rig.Header("Hits in each sliding log", "bytes a key", "Keys in 128 MiB")
	for _, hits := range []int{1, 5, 100, 1000} {
		unit := memoryCap / (24 + 4*hits) >> step
		keys := unit * sort.Search(1<<step, func(n int) bool { return !holdsExactly(memoryCap, (n+1)*unit, hits) })
		rig.Row(hits, memoryCap/keys, humanize.Comma(int64(32*keys)))
	}
	return nil
}

// holdsExactly has every key spend its limit, a hit each second, and then sees the hits expire one
// by one. They do not if a key was evicted, or a log ran out of room and merged some.
func holdsExactly(memoryCap int64, keys, hits int) bool {
	start := time.Now()
	clock := weirtest.NewClock(start)
	limiter := must(weir.New("bench", weir.SlidingWindow(hits, time.Hour), weir.WithClock(clock), weir.WithMemoryCap(memoryCap)))
	eachSecond := func(from time.Time, ask func(context.Context, string) (weir.Decision, error), left func(second int) int) bool {
		for second := range hits {
			clock.Set(from.Add(time.Duration(second) * time.Second))
			for key := range keys {
				if d, err := ask(ctx, strconv.Itoa(key)); err != nil || d.Remaining != left(second) {
					return false
				}
			}
		}
		return true
	}
	return eachSecond(start, limiter.Allow, func(second int) int { return hits - 1 - second }) &&
		eachSecond(start.Add(time.Hour-time.Second), limiter.Peek, func(second int) int { return second })
}

// flood times every decision while a table grows to its cap and then evicts.
func flood(s *rig.Suite) error {
	if !s.Wants("flood") || !*long {
		return nil
	}
	const keys = 10_000_000
	rig.Header("Ten million new keys", "ns a key", "heap, MiB", "100th-longest stall", "longest stall")
	for _, c := range append(slices.Clone(counters), sliding) {
		before, decide := liveHeap(), c.open(5, time.Hour)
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
	return nil
}
