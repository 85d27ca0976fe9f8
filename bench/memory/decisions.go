package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/bench/internal/rig"
)

// limit is a count and a window.
type limit struct {
	name   string
	count  int
	window time.Duration
}

var ordinaryLimits = []limit{{"5/min", 5, time.Minute}, {"100/min", 100, time.Minute}, {"1000/hour", 1000, time.Hour}}

// Only a sliding log's work depends on its numbers. The others keep a state of constant size,
// so every row times them on one of these two limits, which hold a live state for each key.
var (
	admitting = limit{count: 1e9, window: 3650 * 24 * time.Hour}
	refusing  = limit{count: 1, window: 3650 * 24 * time.Hour}
)

// Bounds on the hits that all the logs of a case hold: without -long, under the default memory cap, and at all.
const quickHits, defaultCapHits, mostHits = 3_000_000, 20_000_000, 100_000_000

// field is the limiters of constant state, with every key known to them.
type field struct {
	traffic
	admitting, refusing []allow
}

func newField(keys int) field {
	f := field{traffic: newTraffic(keys)}
	for _, c := range slices.Concat(peers, counters) {
		f.admitting, f.refusing = append(f.admitting, f.open(c, admitting)), append(f.refusing, f.open(c, refusing))
	}
	runtime.GC()
	return f
}

func header() {
	columns := []string{"ns per decision"}
	for _, c := range slices.Concat(peers, counters) {
		columns = append(columns, c.name)
	}
	rig.Header(append(columns, "sliding", "sliding admitted")...)
}

// row times the sliding log in turn with the others, which must admit all requests or none.
func (f field) row(s *rig.Suite, name string, cores int, admits bool, log func() timing) error {
	others, want := f.refusing, 0.0
	if admits {
		others, want = f.admitting, 1.0
	}
	timings, err := rig.Alternate(s, len(others)+1, func(i int) (timing, error) {
		if i == len(others) {
			return log(), nil
		}
		result := f.runWarm(others[i], cores, s.Time, s.Time)
		if result.admitted != want {
			return result, fmt.Errorf("%s: contestant %d admitted %.4f%%", name, i, 100*result.admitted)
		}
		return result, nil
	}, func(t timing) float64 { return t.nanos })
	if err != nil {
		return err
	}
	cells, fastestPeer := []any{name}, timings[0].nanos
	for i, result := range timings {
		if i < len(peers) {
			fastestPeer = min(fastestPeer, result.nanos)
			cells = append(cells, fmt.Sprintf("%.0f", result.nanos))
		} else {
			cells = append(cells, fmt.Sprintf("%.0f (%s)", result.nanos, rig.Ratio(fastestPeer, result.nanos)))
		}
	}
	rig.Row(append(cells, fmt.Sprintf("%.0f%%", 100*timings[len(others)].admitted))...)
	return nil
}

var coreNames = map[int]string{1: "one core", 2: "two cores"}

func manyKeys(s *rig.Suite) error {
	for _, keys := range []int{30_000, 100_000, 1_000_000} {
		var f field
		for _, l := range ordinaryLimits {
			for cores := 1; cores <= 2; cores++ {
				name := fmt.Sprintf("%s keys, %s, %s", humanize.Comma(int64(keys)), l.name, coreNames[cores])
				wanted := s.Wants(name+", filling") || s.Wants(name+", expiring")
				if hits := keys * l.count; !wanted || hits > mostHits || hits > quickHits && !*long {
					continue
				}
				if f.keys == nil {
					f = newField(keys)
					header()
				}
				if err := errors.Join(f.fillingAndFull(s, name, l, cores), f.expiring(s, name, l, cores)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (f field) openLogs(l limit) allow {
	if len(f.keys)*l.count > defaultCapHits {
		return f.open(largeSliding, l)
	}
	return f.open(sliding, l)
}

// fillingAndFull times every hit from a key's second to its last, with all the growth that they
// cause, and then the refusals.
func (f field) fillingAndFull(s *rig.Suite, name string, l limit, cores int) error {
	if !s.Wants(name + ", filling") {
		return nil
	}
	var logs allow
	err := f.row(s, name+", filling", cores, true, func() timing {
		logs = f.openLogs(l)
		return f.runPasses(logs, cores, l.count-1)
	})
	if err != nil {
		return err
	}
	return f.row(s, name+", full", cores, false, func() timing { return f.runWarm(logs, cores, s.Time, s.Time) })
}

// expiring times logs whose hits expire as fast as they come. Requests come far faster here than
// the limit lets them pass, so the window is cut to the time in which the keys ask for nine
// tenths of their limits. A trial finds that time, and each timing starts after a whole window.
func (f field) expiring(s *rig.Suite, name string, l limit, cores int) error {
	if !s.Wants(name + ", expiring") {
		return nil
	}
	openAt := func(nanos float64) (measure func() timing) {
		l.window = time.Duration(0.9 * nanos * float64(len(f.keys)*l.count)).Round(time.Millisecond)
		logs := f.openLogs(l)
		f.runPasses(logs, cores, 4)
		return func() timing { return f.runWarm(logs, cores, l.window*9/8, max(s.Time, l.window/8)) }
	}
	trial := openAt(f.runWarm(f.admitting[len(peers)], cores, s.Time, s.Time).nanos)
	// Too long a window would have the logs take turns at filling and refusing, so the quicker trial counts.
	return f.row(s, name+", expiring", cores, true, openAt(min(trial().nanos, trial().nanos)))
}

// oneKey has no row for filling, which one key is done with in microseconds. To go on
// admitting, it needs a limit of millions a second, whose log has a thousand entries.
func oneKey(s *rig.Suite) error {
	if !s.Wants("one key") {
		return nil
	}
	f := newField(1)
	header()
	for cores := 1; cores <= 2; cores++ {
		for _, l := range append(slices.Clone(ordinaryLimits), limit{"1,000,000/20ms", 1e6, 20 * time.Millisecond}) {
			log, state, admits := f.open(sliding, l), "full", l.count == 1e6
			if admits {
				state = "expiring"
			}
			name := fmt.Sprintf("one key, %s, %s, %s", l.name, coreNames[cores], state)
			if err := f.row(s, name, cores, admits, func() timing { return f.runWarm(log, cores, s.Time, s.Time) }); err != nil {
				return err
			}
		}
	}
	return nil
}
