package weir

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store/lease"
)

// Policy is an algorithm with its numbers. [New] checks them: a limit or a burst is
// from 1 to 10^12, and a window is from a millisecond to ten years.
type Policy struct {
	kind   algo.Kind
	places bool // the count is of requests in flight, and there is no window
	rate   algo.Rate
	burst  int64
	zone   string
}

// SlidingWindow admits at most limit in any span of one window. It is the policy to
// choose unless there is a reason for another. Above a limit of 1,000, hits may be
// remembered for up to a thousandth of the window too long, which bounds their memory.
func SlidingWindow(limit int, window time.Duration) Policy {
	return Policy{kind: algo.Sliding, rate: algo.Rate{Count: int64(limit), Window: window}}
}

// FixedWindow admits limit in each window, counted from the Unix epoch: a window of
// one minute starts on the minute. Around that edge, twice the limit can pass.
func FixedWindow(limit int, window time.Duration) Policy {
	return Policy{kind: algo.Fixed, rate: algo.Rate{Count: int64(limit), Window: window}}
}

// CalendarMonth is a fixed window that starts on the first of each month, in UTC unless [Policy.In] says otherwise.
func CalendarMonth(limit int) Policy {
	return Policy{kind: algo.Fixed, rate: algo.PerMonth(int64(limit))}
}

// TokenBucket admits burst at once, and regains limit in each window, continuously.
// A burst of 0 means limit.
func TokenBucket(limit int, window time.Duration, burst int) Policy {
	return Policy{kind: algo.Bucket, rate: algo.Rate{Count: int64(limit), Window: window}, burst: int64(burst)}
}

// InFlight admits at most places requests at a time, however long they take. A request takes its place
// with [Reserve] or [ReserveWait], and gives it back with [Reservation.Release]; the middleware does both.
// In a shared store, Weir renews held places in the background, and those of a process that dies come
// back within 30 seconds. Nobody knows when a place will be free, so a refusal's RetryAfter is one second.
func InFlight(places int) Policy {
	return Policy{kind: algo.Sliding, places: true, rate: algo.Rate{Count: int64(places)}}
}

const placeRetryAfter = time.Second

// In returns a fixed window of a day or more, or a calendar month, that starts at midnight in a time zone
// such as "Europe/Berlin". Where the system has no zone database, import time/tzdata.
func (p Policy) In(zone string) Policy {
	p.zone = zone
	return p
}

func (p *Policy) isZero() bool { return *p == Policy{} }

func (p *Policy) rule(inMemory bool) (algo.Rule, error) {
	switch {
	case !p.places:
		rule, err := algo.NewRule(p.kind, p.rate, p.burst)
		if err != nil {
			return rule, err
		}
		return rule.In(p.zone)
	case p.rate.Count < 1 || p.rate.Count > algo.MaxCount || p.zone != "":
		return algo.Rule{}, fmt.Errorf("%s: use from 1 to %d places, and no time zone", *p, algo.MaxCount)
	case inMemory:
		return lease.LocalRule(p.rate.Count)
	}
	return lease.Rule(p.rate.Count)
}

// Limit returns the count per window, or the number of places.
func (p Policy) Limit() int { return int(p.rate.Count) }

// Window returns the length of the window, which for a calendar month is 30 days, and for [InFlight] is 0.
func (p Policy) Window() time.Duration { return p.rate.Window }

// Burst returns the most that can be admitted at once.
func (p Policy) Burst() int {
	if p.burst != 0 {
		return int(p.burst)
	}
	return p.Limit()
}

// String describes the policy, as in "5/min sliding".
func (p Policy) String() string {
	switch {
	case p.places:
		return fmt.Sprintf("%d in flight", p.rate.Count)
	case p.zone != "":
		return fmt.Sprintf("%s %s, in %s", p.rate, p.kind, p.zone)
	case p.kind == algo.Bucket:
		return fmt.Sprintf("%s %s, burst %d", p.rate, p.kind, p.Burst())
	}
	return fmt.Sprintf("%s %s", p.rate, p.kind)
}
