package lab

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// firstTimestamp is in the year 2001. A later time is taken for a Unix timestamp.
const firstTimestamp = 1_000_000_000 * time.Second

// largeUnits are the units above a second, longest first.
var largeUnits = []struct {
	name   string
	length time.Duration
}{{"d", day}, {"h", time.Hour}, {"min", time.Minute}}

// Seconds is a time, or a length of time. JSON shows it in seconds.
type Seconds time.Duration

func (s Seconds) number() string {
	return strconv.FormatFloat(float64(time.Duration(s).Microseconds())/1e6, 'f', -1, 64)
}

// String writes the exact time as people say it, such as "61.5 s" or "1 h 30 min".
// Times under two minutes, and Unix timestamps, stay in seconds.
func (s Seconds) String() string {
	rest := time.Duration(s)
	if rest < 2*time.Minute || rest >= firstTimestamp {
		return s.number() + " s"
	}
	var parts []string
	for _, unit := range largeUnits {
		if rest >= unit.length {
			parts = append(parts, fmt.Sprintf("%d %s", rest/unit.length, unit.name))
			rest %= unit.length
		}
	}
	if rest > 0 {
		parts = append(parts, Seconds(rest).String())
	}
	return strings.Join(parts, " ")
}

// MarshalJSON writes a number.
func (s Seconds) MarshalJSON() ([]byte, error) { return []byte(s.number()), nil }

// roundTimeAfter returns the next whole second, or for a later time the next minute, hour or day.
func roundTimeAfter(at time.Duration) time.Duration {
	for _, unit := range largeUnits {
		if at >= 3*unit.length {
			return at.Truncate(unit.length) + unit.length
		}
	}
	return at.Truncate(time.Second) + time.Second
}
