package render

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/tools/replay"
)

func TestATimeAxisHasTwoToFourLabels(t *testing.T) {
	for _, seconds := range []int64{1, 5, 30, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400} {
		for slots := 2; slots <= 120; slots++ {
			for offset := range int64(7) {
				var p plot
				p.addTimes(replay.Timeline{Start: time.Unix((1772366400/seconds+offset)*seconds, 0), Seconds: seconds, Requests: make([]int64, slots)})
				if len(p.Ticks) < 2 || len(p.Ticks) > 4 {
					t.Fatalf("%d slots of %d s: %v", slots, seconds, p.Ticks)
				}
			}
		}
	}
}
