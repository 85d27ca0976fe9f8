package algo

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day   = 24 * time.Hour
	month = 30 * day
)

// Rate is a count per window, such as 100/min.
type Rate struct {
	Count   int64
	Window  time.Duration
	Monthly bool // the window is the calendar month
}

// PerMonth returns the rate of count per calendar month.
func PerMonth(count int64) Rate { return Rate{Count: count, Window: month, Monthly: true} }

// units lists the spellings of each length of time, longest time first. String
// writes the first spelling alone and the second after a number.
var units = []struct {
	length time.Duration
	names  []string
}{
	{7 * day, []string{"week", "w", "wk", "weeks", "weekly"}},
	{day, []string{"day", "d", "days", "daily"}},
	{time.Hour, []string{"hour", "h", "hr", "hrs", "hours", "hourly"}},
	{time.Minute, []string{"min", "min", "m", "mins", "minute", "minutes"}},
	{time.Second, []string{"s", "s", "sec", "secs", "second", "seconds"}},
	{time.Millisecond, []string{"ms", "ms", "msec", "millisecond", "milliseconds"}},
}

var (
	ratePattern = regexp.MustCompile(`^([-+]?[\d.,_ ]*\d) ?(?:r|reqs?|requests?|hits?|calls?|times?|tries|attempts?)? ?(?:/|per\b|every\b|each\b|in\b|an?\b|[rq]p) ?(.+)$`)
	// A comma or a space groups digits only in threes: 1,5 is a decimal in much of the world.
	countPattern = regexp.MustCompile(`^[-+]?(\d+|\d{1,3}([, _]\d{3})+)$`)
	spanPattern  = regexp.MustCompile(`^([-+]?\d+(?:\.\d+)?)? ?([a-z]+) ?`)
)

// ParseRate reads a rate such as "100/min", "10/30s", "5 per minute" or "10r/s".
func ParseRate(text string) (Rate, error) {
	rate, err := parseRate(strings.Join(strings.Fields(strings.ToLower(text)), " "))
	if err == nil {
		err = rate.validate()
	}
	if err != nil {
		return Rate{}, fmt.Errorf("rate %q: %w", text, err)
	}
	return rate, nil
}

func parseRate(text string) (Rate, error) {
	parts := ratePattern.FindStringSubmatch(text)
	if parts == nil {
		return Rate{}, errors.New("write a count and a time, such as 5/s, 100/min or 10/30s")
	}
	if !countPattern.MatchString(parts[1]) {
		return Rate{}, errors.New("the count must be a whole number, such as 1000/min; for half a request a second, write 1/2s")
	}
	// Out of range, ParseInt returns the nearest int64, which validate refuses.
	count, _ := strconv.ParseInt(strings.NewReplacer(",", "", " ", "", "_", "").Replace(parts[1]), 10, 64)
	switch strings.TrimPrefix(strings.ReplaceAll(parts[2], " ", ""), "1") {
	case "month", "mo":
		return PerMonth(count), nil
	}
	window, err := ParseSpan(parts[2])
	if err != nil {
		return Rate{}, fmt.Errorf("%w; a whole rate looks like 100/min", err)
	}
	return Rate{Count: count, Window: window}, nil
}

// ParseSpan reads a length of time such as "30s", "1h30m", "2 days" or "minute".
// Lengths that overflow saturate.
func ParseSpan(text string) (time.Duration, error) {
	total := new(big.Rat)
	for rest := strings.ToLower(strings.TrimSpace(text)); ; {
		parts := spanPattern.FindStringSubmatch(rest)
		if parts == nil || unitLength(parts[2]) == 0 {
			return 0, fmt.Errorf("%q is not a length of time: use ms, s, min, hour, day or week, such as 30s", text)
		}
		number := big.NewRat(1, 1)
		if parts[1] != "" {
			number.SetString(parts[1])
		}
		total.Add(total, number.Mul(number, big.NewRat(int64(unitLength(parts[2])), 1)))
		if rest = rest[len(parts[0]):]; rest == "" {
			break
		}
	}
	nanos, _ := new(big.Float).SetRat(total).Int64()
	return time.Duration(nanos), nil
}

func unitLength(name string) time.Duration {
	for _, unit := range units {
		for _, spelling := range unit.names {
			if spelling == name {
				return unit.length
			}
		}
	}
	return 0
}

func (r Rate) validate() error {
	switch {
	case r.Count < 1 || r.Count > MaxCount:
		return fmt.Errorf("the count must be from 1 to %d, such as 100/min", MaxCount)
	case r.Window < MinWindow || r.Window > MaxWindow:
		return errors.New("the window must be from a millisecond to ten years, such as 100/min")
	case r.Window%time.Microsecond != 0:
		return errors.New("the window must be whole microseconds; for one request each third of a second, use 3/s")
	}
	return nil
}

// String writes the rate so that ParseRate reads it back.
func (r Rate) String() string {
	if r.Monthly {
		return fmt.Sprintf("%d/month", r.Count)
	}
	for _, unit := range units {
		switch {
		case r.Window == unit.length:
			return fmt.Sprintf("%d/%s", r.Count, unit.names[0])
		case r.Window > 0 && r.Window%unit.length == 0:
			return fmt.Sprintf("%d/%d%s", r.Count, r.Window/unit.length, unit.names[1])
		}
	}
	return fmt.Sprintf("%d/%s", r.Count, r.Window)
}
