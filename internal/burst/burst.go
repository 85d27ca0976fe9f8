// Package burst makes a busy server's packets leave together.
package burst

import "runtime"

var oneProcessor = runtime.GOMAXPROCS(0) == 1

// Gather is called just before a write. On one processor, it lets the other ready
// requests reach their own writes first, so that the reader is woken once for all of
// them. With more processors, yielding would only wake an idle one.
func Gather() {
	if oneProcessor {
		runtime.Gosched()
	}
}
