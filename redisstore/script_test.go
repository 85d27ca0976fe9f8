package redisstore_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/internal/testutil/redistest"
)

// An instance of the first release restates a key's value under its own window, and neither
// reads nor writes the annex. While one runs beside us, its requests and ours share one count.
func TestAWindowChangesWhileTheFirstReleaseStillRuns(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	for _, algorithm := range storetest.Algorithms {
		node.Do("FLUSHALL")
		w := storetest.NewWorld(t, at(node.URL()))
		before, after := w.Bind("a", algorithm, "10/hour"), w.Bind("a", algorithm, "10/day")
		w.Passes(before, "k", 9)
		annex := node.Keys()[0] + ":x"
		for left := int64(8); left > 0; left -= 2 {
			w.Clock.Advance(time.Second)
			w.Passes(after, "k", left)
			node.Do("RENAME", annex, "hidden")
			w.Passes(before, "k", left-1)
			node.Do("RENAME", "hidden", annex)
		}
		for _, key := range node.Keys() {
			if ttl := node.Do("TTL", key).(int64); ttl < 0 || !strings.HasPrefix(annex, key) {
				t.Errorf("%s: %q has a TTL of %d", algorithm, key, ttl)
			}
		}
	}
}
