package lab

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/internal/algo"
)

// latestSecond leaves room for Unix timestamps, and for the longest window to pass
// after them before a store's clock stops.
const latestSecond = 3_000_000_000

// ParseTimes reads a list such as "0.8, 0.84, 1500ms" and puts it in order.
func ParseTimes(text string) ([]time.Duration, error) {
	var times []time.Duration
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		at, err := parseTime(field)
		if err != nil {
			return nil, fmt.Errorf("%w; a list looks like 0.8,0.84,1.02", err)
		}
		times = append(times, at)
	}
	slices.Sort(times)
	return times, nil
}

// parseTime reads seconds, or a number with a unit, to the nearest microsecond.
func parseTime(text string) (time.Duration, error) {
	seconds, err := strconv.ParseFloat(text, 64)
	// ParseSpan would take a bare unit for one of it, and so "0.8 s" for two times.
	if err != nil && strings.ContainsAny(text, "0123456789") {
		var span time.Duration
		span, err = algo.ParseSpan(text)
		seconds = span.Seconds()
	}
	if err != nil || math.IsNaN(seconds) || seconds < 0 || seconds > latestSecond {
		return 0, fmt.Errorf("time %.40q: use seconds from 0 to %d, such as 1.5, or a number with a unit, such as 90ms", text, int64(latestSecond))
	}
	return time.Duration(math.Round(seconds*1e6)) * time.Microsecond, nil
}

// Seconds is a time, or a length of time, that text and JSON show in seconds.
type Seconds time.Duration

func (s Seconds) number() string {
	return strconv.FormatFloat(float64(time.Duration(s).Microseconds())/1e6, 'f', -1, 64)
}

func (s Seconds) String() string { return s.number() + " s" }

// MarshalJSON writes a number.
func (s Seconds) MarshalJSON() ([]byte, error) { return []byte(s.number()), nil }
