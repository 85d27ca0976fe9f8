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
	runtime.GC() // empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// The flood is five times what the cap holds. The memory benchmark does the same to the default cap.
func TestMemoryUnderAFloodOfNewKeys(t *testing.T) {
	const memoryCap, keys = 4 << 20, 640_000
	before := liveHeap()
	limiter := must(weir.New("a", weir.SlidingWindow(5, time.Hour), weir.WithMemoryCap(memoryCap)))
	admitted := func(key string, tries int) (n int) {
		for range tries {
			if must(limiter.Allow(t.Context(), key)).Allowed {
				n++
			}
		}
		return n
	}
	admitted("blocked", 5)
	for i := range keys {
		if admitted(strconv.Itoa(i), 1) != 1 {
			t.Fatalf("key %d was refused", i)
		}
	}
	if heap := liveHeap() - before; heap > 1.15*memoryCap {
		t.Errorf("the heap has grown by %.2f times the cap", heap/memoryCap)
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

// A bucket's state means nothing without its rate, so each key of a rate of its own holds 16 bytes more.
func TestMemoryOfTenantsWithDifferentNumbers(t *testing.T) {
	const tenants = 200_000
	for _, c := range []struct {
		plan func(tenant int) weir.Policy
		most float64
	}{
		{func(i int) weir.Policy { return weir.SlidingWindow(2+i, time.Hour) }, 40},
		{func(i int) weir.Policy { return weir.FixedWindow(2+i, time.Hour) }, 40},
		{func(i int) weir.Policy { return weir.TokenBucket(2+i, time.Hour, 0) }, 64},
	} {
		before := liveHeap()
		limiter := must(weir.New("a", c.plan(0), weir.WithClock(weirtest.NewClock(midnight))))
		left := func(tenant int) int {
			return must(weir.AllowAll(t.Context(), limiter.Check(strconv.Itoa(tenant)).WithPolicy(c.plan(tenant)))).Remaining
		}
		for i := range tenants {
			left(i)
		}
		if each := (liveHeap() - before) / tenants; each > c.most {
			t.Errorf("%s: %.1f bytes a tenant", c.plan(0), each)
		}
		for i := 0; i < tenants; i += 97 {
			if got := left(i); got != i {
				t.Fatalf("%s has %d left after two requests", c.plan(i), got)
			}
		}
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
