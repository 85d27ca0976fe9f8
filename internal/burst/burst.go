// Package burst makes a busy server's packets leave together.
package burst

import "runtime"

var oneProcessor = runtime.GOMAXPROCS(0) == 1

// Gather lets the other ready requests catch up, if there is one processor. Called just
// before a write, it has the reader woken once for all of them. With more processors,
// yielding would only wake an idle one.
func Gather() {
	if oneProcessor {
		runtime.Gosched()
	}
}
