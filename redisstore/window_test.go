package redisstore

import (
	"testing"
	"time"
)

func TestTheWindowIsWideOnlyWhileTheNetworkTakesTheTime(t *testing.T) {
	var w window
	for _, c := range []struct {
		roundTrip time.Duration
		want      int
	}{{time.Millisecond, 20}, {5 * time.Millisecond, minInFlight}, {1200 * time.Microsecond, 20}, {60 * time.Microsecond, minInFlight}} {
		for range maxInFlight {
			w.observe(c.roundTrip)
		}
		if w.size() != c.want {
			t.Errorf("at %v the window is %d, want %d", c.roundTrip, w.size(), c.want)
		}
	}
}
