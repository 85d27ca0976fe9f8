//go:build !race

// The race detector allocates, and would make these tests take minutes.

package weir_test

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestMemoryUnderTwentyMillionNewKeys(t *testing.T) {
	limiter := must(weir.New("a", weir.SlidingWindow(5, time.Hour)))
	admitted := func(key string, tries int) (n int) {
		for range tries {
			if must(limiter.Allow(t.Context(), key)).Allowed {
				n++
			}
		}
		return n
	}
	admitted("blocked", 5)
	for i := range 20_000_000 {
		if admitted(strconv.Itoa(i), 1) != 1 {
			t.Fatalf("key %d was refused", i)
		}
	}
	if heap := liveHeap() / (1 << 20); heap > 150 {
		t.Errorf("the heap is %.0f MiB", heap)
	}
	if blocked, fresh := admitted("blocked", 9), admitted("new", 9); blocked != 0 || fresh != 5 {
		t.Errorf("the blocked key passed %d times, and a new one %d", blocked, fresh)
	}
}

func TestMemoryOfAMillionKeys(t *testing.T) {
	const keys = 1_000_000
	before := liveHeap()
	limiter := must(weir.New("a", weir.TokenBucket(5, time.Hour, 0), weir.WithClock(weirtest.NewClock(midnight))))
	for i := range keys {
		must(limiter.Allow(t.Context(), strconv.Itoa(i)))
	}
	if each := (liveHeap() - before) / keys; each > 40 {
		t.Errorf("%.1f bytes a key", each)
	}
	if d := must(limiter.Peek(t.Context(), "0")); d.Remaining != 4 {
		t.Errorf("the first key has %d left", d.Remaining)
	}
}

func TestMemoryIsNotAllocatedForAKnownKey(t *testing.T) {
	eachPolicy(t, 150, time.Hour, func(t *testing.T, policy weir.Policy) {
		clock := weir.WithClock(weirtest.NewClock(midnight))
		a, b, ctx := must(weir.New("a", policy, clock)), must(weir.New("b", policy, clock)), t.Context()
		allocations := testing.AllocsPerRun(200, func() {
			must(a.Allow(ctx, "k"))
			must(weir.AllowAll(ctx, a.Check("j"), b.Check("j")))
		})
		if allocations > 0 {
			t.Errorf("%v allocations", allocations)
		}
	})
}
