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

// ParseTimes reads a list such as "0.8, 0.84 s, 1500ms" and puts it in order.
func ParseTimes(text string) ([]time.Duration, error) {
	var times []time.Duration
	for _, field := range splitTimes(text) {
		at, err := parseTime(field)
		if err != nil {
			return nil, fmt.Errorf("%w; a list looks like 0.8,0.84,1.02", err)
		}
		times = append(times, at)
	}
	slices.Sort(times)
	return times, nil
}

// splitTimes splits a list at commas, semicolons and spaces, except within a time as the lab
// writes it: a unit stays with its number, and smaller units follow, as in "1 h 30 min".
func splitTimes(text string) (fields []string) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		var lastUnit time.Duration
		for words := strings.Fields(part); len(words) > 0; words = words[1:] {
			field, unit := words[0], time.Duration(0)
			if len(words) > 1 && unicode.IsDigit(rune(field[len(field)-1])) {
				unit = unitOf(words[1])
			}
			if unit > 0 {
				field, words = field+" "+words[1], words[1:]
			}
			if unit > 0 && unit < lastUnit {
				fields[len(fields)-1] += " " + field
			} else {
				fields = append(fields, field)
			}
			lastUnit = unit
		}
	}
	return fields
}

// unitOf returns the length of a unit such as "min", or 0 for any other word.
func unitOf(word string) time.Duration {
	if strings.ContainsFunc(word, unicode.IsDigit) {
		return 0
	}
	length, err := algo.ParseSpan(word)
	if err != nil {
		return 0
	}
	return length
}

// parseTime reads seconds, or a number with a unit, to the nearest microsecond.
func parseTime(text string) (time.Duration, error) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil && unitOf(text) == 0 { // ParseSpan would take a bare unit for one of it
		var span time.Duration
		span, err = algo.ParseSpan(text)
		seconds = span.Seconds()
	}
	if err != nil || math.IsNaN(seconds) || seconds < 0 || seconds > latestSecond {
		return 0, fmt.Errorf("time %.40q: use seconds from 0 to %d, such as 1.5, or a number with a unit, such as 90ms", text, int64(latestSecond))
	}
	return time.Duration(math.Round(seconds*1e6)) * time.Microsecond, nil
}

// parseCount reads a whole number from 1. It is read as the count of a rate, so that
// both take the same spellings: 1,000 is a thousand, and 1,5 is a mistake.
func parseCount(text string) (count int64, ok bool) {
	rate, err := algo.ParseRate(text + "/s")
	return rate.Count, err == nil
}
