package redisstore

import "time"

const (
	// With two calls in flight, Redis works on one while the other's callers are served.
	minInFlight, maxInFlight = 2, 32
	// callSpacing is about twice what a call costs Redis and this process before it decides
	// anything. Calls that are closer together than that are better sent as one.
	callSpacing = 50 * time.Microsecond
	// distantCalls is how many calls share the steps that wait for a distant Redis. With fewer,
	// Redis and this process take turns to idle; with more, the calls' own cost slows both.
	distantCalls = 5
)

// window is how many calls may be in flight before decisions wait to share one. Waiting
// saves work but costs time, so the window is wide while a round trip is spent on the
// network, and narrow once it is spent in a queue.
type window struct {
	fastest time.Duration // of the round trips seen
	extra   int           // calls beyond minInFlight
}

func (w *window) size() int { return minInFlight + w.extra }

// distant reports whether a round trip is spent mostly on the network.
func (w *window) distant() bool { return w.size() > distantCalls }

// observe moves the window by one call, given a round trip.
func (w *window) observe(roundTrip time.Duration) {
	if w.fastest == 0 || roundTrip < w.fastest {
		w.fastest = roundTrip
	}
	if roundTrip < 2*w.fastest {
		w.extra++
	} else {
		w.extra--
	}
	w.extra = max(0, min(w.extra, int(min(w.fastest/callSpacing, maxInFlight))-minInFlight))
}
