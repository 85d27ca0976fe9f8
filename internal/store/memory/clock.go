package memory

import (
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/algo"
)

// Clock tells the time.
type Clock interface {
	Now() time.Time
}

// latestTime leaves room for the longest window below algo.MaxTime.
var latestTime = algo.MaxTime - 2*algo.MaxWindow.Microseconds()

// A fake clock that starts at the zero time would stand still before the Unix epoch, so
// readings up to zeroClockEnd are moved into range.
var zeroClockEnd = time.Time{}.AddDate(90, 0, 0)

// timeline gives microseconds since the Unix epoch, and never moves backwards.
type timeline struct {
	// anchor ties the monotonic clock to wall time: time.Since reads one clock
	// where time.Now reads two.
	anchor      time.Time
	anchorNanos uint64

	clock  Clock
	latest atomic.Int64
}

func (t *timeline) start(clock Clock) {
	t.clock, t.anchor = clock, time.Now()
	t.anchorNanos = uint64(t.anchor.UnixNano())
}

func (t *timeline) now() int64 {
	if t.clock != nil {
		return t.replaced()
	}
	return t.system()
}

func (t *timeline) system() int64 { return t.after(time.Since(t.anchor)) }

func (t *timeline) after(sinceAnchor time.Duration) int64 {
	return int64((t.anchorNanos + uint64(sinceAnchor)) / 1000)
}

// reading is one look at the system's clock, which every timeline of a batch can share.
type reading struct {
	anchor time.Time
	since  time.Duration
}

// nowBy is now, given a reading that it takes if it is the first to need one.
func (t *timeline) nowBy(r *reading) int64 {
	switch {
	case t.clock != nil:
		return t.replaced()
	case r.anchor.IsZero():
		*r = reading{t.anchor, time.Since(t.anchor)}
		return t.after(r.since)
	}
	return t.after(r.since + r.anchor.Sub(t.anchor))
}

func (t *timeline) replaced() int64 {
	reading := t.clock.Now()
	if reading.Before(zeroClockEnd) {
		reading = reading.UTC().AddDate(2000, 0, 0) // the calendar repeats every 400 years
	}
	now := min(reading.UnixMicro(), latestTime)
	for {
		latest := t.latest.Load()
		if now <= latest || t.latest.CompareAndSwap(latest, now) {
			return max(now, latest)
		}
	}
}
