package server

import (
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/server/budget"
)

// ballastSize is the least that the heap may grow between collections. A server's live
// heap is a few megabytes, so by default it would collect dozens of times a second.
const ballastSize = 16 << 20

var ballast []byte //nolint:unused // only the collector sees it; untouched, it takes no memory

// RelaxCollector trades a fixed amount of memory for far fewer collections, unless the
// environment has its own settings. Unlike a higher GOGC, it adds no more to a large heap.
var RelaxCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, ballastSize)
		tuned.Store(true)
	}
})

// The heap's growth between collections, in percent: as usual, and while clients hold much
// of their memory budget. At the usual rate, garbage would double what the budget allows.
const usualGrowth, tightGrowth = 100, 15

var (
	tuned     atomic.Bool // the collector is this package's to set
	switching sync.Mutex
	tight     bool // guarded by switching
)

// tuneCollector follows the clients' use of their budget. It is called when that passes
// half, and several times a second.
func tuneCollector(clients *budget.Budget) {
	if !tuned.Load() {
		return
	}
	switching.Lock()
	defer switching.Unlock()
	switch used, limit := clients.Used(), clients.Limit(); {
	case used >= limit/2 || tight && used >= limit/4:
		if !tight {
			debug.SetGCPercent(tightGrowth)
		}
		tight = true
		// Only a memory limit makes the runtime give freed pages back as fast as a flood frees
		// them. It stays above what is in use, so that large tables do not keep the collector busy.
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
		metrics.Read(live)
		heap, stacks := int64(live[0].Value.Uint64()), int64(live[1].Value.Uint64())
		debug.SetMemoryLimit(max(limit*3/2, (heap+stacks)*5/4))
	case tight:
		tight = false
		debug.SetGCPercent(usualGrowth)
		debug.SetMemoryLimit(math.MaxInt64)
	}
}
