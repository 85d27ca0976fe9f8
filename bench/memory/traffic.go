package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// traffic is the keys of a case, and for each core the order in which it asks for them.
type traffic struct {
	keys   []string
	orders [][]string
}

func address(i int) string { return fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255) }

func longKey(i int) string { return fmt.Sprintf("%s%0.12d", strings.Repeat("tenant/region/", 14), i) }

func uniform(random *rand.Rand, n int) func() int { return func() int { return random.IntN(n) } }

func skewed(random *rand.Rand, n int) func() int {
	zipf := rand.NewZipf(random, 1.1, 1, uint64(n-1))
	return func() int { return int(zipf.Uint64()) }
}

// newTraffic draws keys at random, so that no prefetcher can guess the next. Each
// request has its own copy of its key, as it would from a socket.
func newTraffic(n int, name func(int) string, draw func(*rand.Rand, int) func() int) traffic {
	t := traffic{keys: make([]string, n)}
	for i := range t.keys {
		t.keys[i] = name(i)
	}
	for core := range 2 {
		next, order := draw(rand.New(rand.NewPCG(uint64(core), 1)), n), make([]string, max(min(4*n, 2<<20), stride)/stride*stride)
		for i := range order {
			order[i] = strings.Clone(t.keys[next()])
		}
		t.orders = append(t.orders, order)
	}
	return t
}

// stride is the number of decisions between looks at the stop signal.
const stride = 1024

type timing struct {
	nanos    float64 // wall time per decision, over all cores
	admitted float64 // as a share
}

func (t traffic) run(decide allow, cores int, length time.Duration) timing {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	var decisions, admitted atomic.Int64
	var callers sync.WaitGroup
	start := time.Now()
	for _, order := range t.orders[:cores] {
		callers.Go(func() {
			var done, passed int64
			for at := rand.IntN(len(order)/stride) * stride; time.Since(start) < length; at = (at + stride) % len(order) {
				for _, key := range order[at : at+stride] {
					if decide(key) {
						passed++
					}
				}
				done += stride
			}
			decisions.Add(done)
			admitted.Add(passed)
		})
	}
	callers.Wait()
	return timing{float64(time.Since(start)) / float64(decisions.Load()), float64(admitted.Load()) / float64(decisions.Load())}
}
