package accesslog

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

var errTime = errors.New("no readable time")

// Times outside this span are damage, and a store could not hold them.
var earliest, latest = time.Date(1971, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Date(2090, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

const (
	second = int64(time.Second / time.Microsecond)
	// maxSeconds is more than any Unix time in seconds, and less than any in milliseconds.
	maxSeconds = 1e10
)

// startTime works out from the line's values when the request began.
func (p *lineParser) startTime() (int64, error) {
	v := p.values
	at, _, ok := p.times.parse(v[fieldStart])
	if !ok {
		logged := cmp.Or(orEmpty(v[fieldExactTime]), v[fieldTime])
		if v[fieldDate] != "" {
			logged = p.scratch.join(v[fieldDate], "T", logged)
		}
		var exact bool
		if at, exact, ok = p.times.parse(logged); ok && v[fieldDuration] != "" {
			took := parseDuration(v[fieldDuration])
			if !exact { // a few milliseconds must not move a request into the second before
				took -= took % second
			}
			at -= took
		}
	}
	if !ok || at < earliest || at > latest {
		return 0, errTime
	}
	return at, nil
}

// parseDuration reads seconds, or a duration with its unit. Anything else counts as none.
func parseDuration(text string) int64 {
	if isDigit(text[len(text)-1]) {
		seconds, _ := strconv.ParseFloat(text, 64)
		return micros(seconds)
	}
	length, _ := time.ParseDuration(text)
	return max(length.Microseconds(), 0)
}

func micros(seconds float64) int64 { return int64(math.Round(min(max(seconds, 0), maxSeconds) * 1e6)) }

// timeParser remembers the last hour that it read. That spares most lines a call of
// time.Parse, which would be a third of their cost.
type timeParser struct {
	hour, zone string
	start      int64
}

// parse reads the common log format's time, ISO 8601 or a Unix time. One without a zone is taken
// for UTC. It is exact if it shows parts of a second.
func (p *timeParser) parse(text string) (micro int64, exact, ok bool) {
	var hourLayout string
	switch {
	case text == "":
		return 0, false, false
	case at(text, 2) == '/':
		hourLayout = "02/Jan/2006:15:"
	case at(text, 4) == '-' && at(text, 10) == ' ':
		hourLayout = "2006-01-02 15:"
	case at(text, 4) == '-':
		hourLayout = "2006-01-02T15:"
	default:
		return parseUnixTime(text)
	}
	if len(text) < len(hourLayout)+len("04:05") {
		return 0, false, false
	}
	hour, rest := text[:len(hourLayout)], text[len(hourLayout):]
	minutes, seconds := sexagesimal(rest), sexagesimal(rest[3:])
	if minutes < 0 || seconds < 0 || rest[2] != ':' {
		return 0, false, false
	}
	micro, zone := (minutes*60+seconds)*second, rest[5:]
	if exact = at(zone, 0) == '.'; exact {
		zone = zone[1:]
		for unit := second / 10; isDigit(at(zone, 0)); unit, zone = unit/10, zone[1:] {
			micro += unit * int64(zone[0]-'0')
		}
	}
	if (hour != p.hour || zone != p.zone) && !p.readHour(hourLayout, hour, zone) {
		return 0, false, false
	}
	return p.start + micro, exact, true
}

func (p *timeParser) readHour(hourLayout, hour, zone string) bool {
	for _, zoneLayout := range []string{" -0700", "Z07:00", "Z0700", ""} {
		if start, err := time.Parse(hourLayout+"04"+zoneLayout, hour+"00"+zone); err == nil {
			*p = timeParser{strings.Clone(hour), strings.Clone(zone), start.UnixMicro()}
			return true
		}
	}
	return false
}

// parseUnixTime reads seconds, milliseconds, microseconds or nanoseconds.
func parseUnixTime(text string) (micro int64, exact, ok bool) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) {
		return 0, false, false
	}
	exact = seconds > maxSeconds || strings.Contains(text, ".")
	for range 3 {
		if seconds > maxSeconds {
			seconds /= 1000
		}
	}
	return micros(seconds), exact, true
}

// sexagesimal reads two digits from 00 to 59, or returns -1.
func sexagesimal(text string) int64 {
	tens, ones := text[0]-'0', text[1]-'0'
	if tens > 5 || ones > 9 {
		return -1
	}
	return int64(tens*10 + ones)
}
