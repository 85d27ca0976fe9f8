//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/bench/internal/rig"
)

var gauges = [...]string{"process_resident_memory_bytes", "go_goroutines", "process_open_fds"}

type sample [len(gauges)]float64

func scrape(admin string) (s sample, err error) {
	response, err := http.Get("http://" + admin + "/metrics")
	if err != nil {
		return s, err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() && err == nil {
		name, value, _ := strings.Cut(lines.Text(), " ")
		if i := slices.Index(gauges[:], name); i >= 0 {
			s[i], err = strconv.ParseFloat(value, 64)
		}
	}
	if slices.Contains(s[:], 0) {
		err = errors.Join(err, fmt.Errorf("the metrics lack one of %v", gauges))
	}
	return s, errors.Join(err, lines.Err())
}

// reportResources compares the last cycle with the third, by when the load has built up.
func reportResources(cycles [][]sample) (err error) {
	rig.Header("Median of a cycle", "third", "last")
	for i, name := range gauges {
		median := func(samples []sample) float64 {
			sorted := slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return int(a[i] - b[i]) })
			return sorted[len(sorted)/2][i]
		}
		early, late := median(cycles[2]), median(cycles[len(cycles)-1])
		if rig.Row(name, int64(early), int64(late)); late > 1.2*early {
			err = errors.Join(err, fmt.Errorf("%s grew by more than a fifth", name))
		}
	}
	return err
}

// reportLoad counts, for each window, the admissions that were both sent and answered
// inside it, and so certainly decided inside it.
func reportLoad(l *load, outages []span) (err error) {
	var mostShared, mostInOutage int
	for _, admitted := range l.admitted {
		slices.SortFunc(admitted, func(a, b span) int { return a.from.Compare(b.from) })
		for i, first := range admitted {
			end, count := first.from.Add(window), 0
			for _, next := range admitted[i:] {
				if next.from.After(end) {
					break
				} else if next.to.Before(end) {
					count++
				}
			}
			if slices.ContainsFunc(outages, func(o span) bool { return o.from.Before(end) && first.from.Before(o.to) }) {
				mostInOutage = max(mostInOutage, count)
			} else {
				mostShared = max(mostShared, count)
			}
		}
	}
	rig.Header("Most admitted in one window", "seen", "promised")
	rig.Row("with Redis", mostShared, limit)
	rig.Row("around a freeze", mostInOutage, 3*limit)
	if mostShared != limit || mostInOutage > 3*limit {
		err = errors.New("the limit was exceeded, or never reached")
	}

	rig.Header("Gateway and status (0 is no answer)", "requests")
	for _, outcome := range slices.Sorted(maps.Keys(l.statuses)) {
		rig.Row(outcome, l.statuses[outcome])
		if !slices.Contains([]string{"steady 200", "steady 429", "restarted 200", "restarted 429", "restarted 0"}, outcome) {
			err = errors.Join(err, fmt.Errorf("unexpected answers: %s", outcome))
		}
	}
	fmt.Printf("\nThe steady gateway's slowest answer took %d ms.\n", l.slowest.Milliseconds())
	return err
}
