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
	orders [2][]string
}

func address(i int) string { return fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255) }

// stride is the number of decisions between looks at the time.
const stride = 1000

// newTraffic has each core go through all the keys in passes, each shuffled anew, so that no
// prefetcher can guess the next key. Each request has its own copy of it, as it would from a socket.
func newTraffic(keys int) traffic {
	t := traffic{keys: make([]string, keys)}
	for i := range t.keys {
		t.keys[i] = address(i)
	}
	for core := range t.orders {
		random := rand.New(rand.NewPCG(uint64(core), 1))
		for len(t.orders[core]) < max(min(4*keys, 2_000_000), stride) {
			for _, i := range random.Perm(keys) {
				t.orders[core] = append(t.orders[core], strings.Clone(t.keys[i]))
			}
		}
	}
	return t
}

// open returns a limiter to which each key has made one request.
func (t traffic) open(c contestant, l limit) allow {
	decide := c.open(l.count, l.window)
	for _, key := range t.keys {
		decide(key)
	}
	return decide
}

type timing struct {
	nanos    float64 // wall time per decision, over all cores
	admitted float64 // as a share
}

// runWarm times decisions for some length of time, after a warm-up.
func (t traffic) runWarm(decide allow, cores int, warmUp, length time.Duration) timing {
	start, timed := time.Now(), sync.OnceValue(time.Now)
	return t.measure(decide, cores, rand.IntN(len(t.orders[0])/stride)*stride, timed, func(int, int) (goesOn, counts bool) {
		if time.Since(start) < warmUp {
			return true, false
		}
		return time.Since(timed()) < length, true
	})
}

// runPasses asks for every key some number of times in all.
func (t traffic) runPasses(decide allow, cores, passes int) timing {
	timed := sync.OnceValue(time.Now)
	return t.measure(decide, cores, 0, timed, func(core, done int) (goesOn, counts bool) {
		timed()
		return done < (passes+core)/cores*len(t.keys), true
	})
}

// measure has each core go round its order from some place. Before each stride, next is told how
// many decisions the core has made, and says whether it goes on and whether the timing has started.
func (t traffic) measure(decide allow, cores, first int, started func() time.Time, next func(core, done int) (goesOn, counts bool)) timing {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	var decisions, admitted atomic.Int64
	var callers sync.WaitGroup
	for core, order := range t.orders[:cores] {
		callers.Go(func() {
			for done := 0; ; done += stride {
				goesOn, counts := next(core, done)
				if !goesOn {
					return
				}
				var passed int64
				for _, key := range order[(first+done)%len(order):][:stride] {
					if decide(key) {
						passed++
					}
				}
				if counts {
					decisions.Add(stride)
					admitted.Add(passed)
				}
			}
		})
	}
	callers.Wait()
	return timing{float64(time.Since(started())) / float64(decisions.Load()), float64(admitted.Load()) / float64(decisions.Load())}
}
