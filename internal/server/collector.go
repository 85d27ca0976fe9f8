package server

import (
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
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
	tight     atomic.Bool
	switching sync.Mutex
)

func collectSooner()  { setCollector(true, tightGrowth) }
func collectAsUsual() { setCollector(false, usualGrowth) }

func setCollector(isTight bool, growth int) {
	if !tuned.Load() || tight.Load() == isTight {
		return
	}
	switching.Lock()
	defer switching.Unlock()
	tight.Store(isTight)
	debug.SetGCPercent(growth)
}
