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

// splitTimes splits a list at commas, semicolons and spaces, except that a unit stays
// with the number before it.
func splitTimes(text string) (fields []string) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		afterNumber := false
		for word := range strings.FieldsSeq(part) {
			if afterNumber && isUnit(word) {
				fields[len(fields)-1] += " " + word
			} else {
				fields = append(fields, word)
			}
			afterNumber = unicode.IsDigit(rune(word[len(word)-1]))
		}
	}
	return fields
}

func isUnit(word string) bool {
	if strings.ContainsFunc(word, unicode.IsDigit) {
		return false
	}
	_, err := algo.ParseSpan(word)
	return err == nil
}

// parseTime reads seconds, or a number with a unit, to the nearest microsecond.
func parseTime(text string) (time.Duration, error) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil && !isUnit(text) { // ParseSpan would take a bare unit for one of it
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
