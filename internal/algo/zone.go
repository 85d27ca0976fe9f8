package algo

import (
	"fmt"
	"hash/crc32"
	"sync"
	"time"
)

// Zone is a time zone. There is one for each name, so that rules stay comparable.
type Zone struct {
	location *time.Location
	id       int64 // stands for the name in stored state, and is never 0
}

var zones sync.Map // from name to *Zone

// In returns a fixed window of a day or more with its days beginning at midnight in a
// time zone, such as "Europe/Berlin". The empty name is UTC.
func (r Rule) In(zone string) (Rule, error) {
	switch {
	case zone == "":
		r.Zone = nil
		return r, nil
	case r.Kind != Fixed:
		return Rule{}, fmt.Errorf("time zone %q: only the fixed algorithm resets by the clock, and this limit is %s", zone, r.Kind)
	case r.Window < day.Microseconds():
		return Rule{}, fmt.Errorf("time zone %q: it applies to windows of a day or more, and this limit is %s", zone, r.Rate())
	}
	var err error
	r.Zone, err = loadZone(zone)
	return r, err
}

func loadZone(name string) (*Zone, error) {
	if known, found := zones.Load(name); found {
		return known.(*Zone), nil
	}
	location, err := time.LoadLocation(name)
	if err != nil || location == time.Local { // "Local" could differ between servers that share a count
		return nil, fmt.Errorf("unknown time zone %q: use a name from the IANA database, such as Europe/Berlin", name)
	}
	if location == time.UTC {
		return nil, nil
	}
	zone, _ := zones.LoadOrStore(name, &Zone{location, 1 + int64(crc32.ChecksumIEEE([]byte(name)))})
	return zone.(*Zone), nil
}

// String returns the zone's name, which for nil is "UTC".
func (z *Zone) String() string {
	if z == nil {
		return "UTC"
	}
	return z.location.String()
}

// Changes yields the zone's offset from UTC in 1970, and each later one up to MaxTime,
// with the time at which it ends.
func (z *Zone) Changes(yield func(offset, until int64) bool) {
	offset, until := z.offset(0)
	for until < MaxTime {
		next, nextUntil := z.offset(until)
		if next != offset && !yield(offset, until) {
			return
		}
		offset, until = next, nextUntil
	}
	yield(offset, MaxTime)
}

// offset returns how far the zone's clocks are ahead of UTC at a time, and a later time
// before which that does not change.
func (z *Zone) offset(at int64) (offset, until int64) {
	local := time.UnixMicro(at).In(z.location)
	_, seconds := local.Zone()
	_, end := local.ZoneBounds()
	switch until = end.UnixMicro(); {
	case end.IsZero():
		until = MaxTime
	case until <= at: // on the last day of some leap years, ZoneBounds ends the year early
		until += day.Microseconds()
	}
	return int64(seconds) * 1e6, until
}

// wall returns what the zone's clocks read at a time.
func (z *Zone) wall(at int64) int64 {
	offset, _ := z.offset(at)
	return at + offset
}

// reaches returns the first time, from a given one on, at which the zone's clocks read wall
// or later. Daylight saving can skip a midnight, or repeat one.
func (z *Zone) reaches(wall, from int64) int64 {
	for {
		offset, until := z.offset(from)
		if wall-offset < until || until == MaxTime {
			return max(wall-offset, from)
		}
		from = until
	}
}
