package weir

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/algo"
)

// Policy is an algorithm with its numbers. [New] checks them: a limit or a burst is
// from 1 to 10^12, and a window is from a millisecond to ten years.
type Policy struct {
	kind  algo.Kind
	rate  algo.Rate
	burst int64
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

// CalendarMonth is a fixed window that starts on the first of each month, in UTC.
func CalendarMonth(limit int) Policy {
	return Policy{kind: algo.Fixed, rate: algo.PerMonth(int64(limit))}
}

// TokenBucket admits burst at once, and regains limit in each window, continuously.
// A burst of 0 means limit.
func TokenBucket(limit int, window time.Duration, burst int) Policy {
	return Policy{algo.Bucket, algo.Rate{Count: int64(limit), Window: window}, int64(burst)}
}

// Limit returns the count per window.
func (p Policy) Limit() int { return int(p.rate.Count) }

// Window returns the length of the window, which for a calendar month is 30 days.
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
	if p.kind == algo.Bucket {
		return fmt.Sprintf("%s %s, burst %d", p.rate, p.kind, p.Burst())
	}
	return fmt.Sprintf("%s %s", p.rate, p.kind)
}
