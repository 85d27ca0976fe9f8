package server

import (
	"os"
	"sync"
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
	}
})
