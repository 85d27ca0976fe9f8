package rig

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Load is the traffic that wrk sends, from one thread.
type Load struct {
	URL         string
	Connections int
	// Lua is wrk script, such as `wrk.method = "POST"`. It must not define done.
	Lua string
}

// Served is what wrk saw.
type Served struct {
	Requests int64
	// Refused counts the answers with a status of 400 or more.
	Refused   int64
	PerSecond float64
	P99       time.Duration
}

// Rate is the score by which Alternate picks the median.
func (s Served) Rate() float64 { return s.PerSecond }

const report = `
done = function(summary, latency)
  local e = summary.errors
  io.write(string.format("result %d %d %d %d %d\n", summary.requests, e.status,
    e.connect + e.read + e.write + e.timeout, summary.duration, latency:percentile(99)))
end`

// Wrk sends load for Time, rounded up to whole seconds. A broken connection is an error.
func (s *Suite) Wrk(cores Cores, load Load) (Served, error) {
	output, err := s.Command(cores, "wrk", "-t1", fmt.Sprint("-c", load.Connections), fmt.Sprint("-d", math.Ceil(s.Time.Seconds())),
		"-s", s.File("wrk.lua", load.Lua+report), load.URL).CombinedOutput()
	if err != nil {
		return Served{}, fmt.Errorf("wrk: %w\n%s", err, output)
	}
	var served Served
	var broken, micros, p99 int64
	_, result, _ := strings.Cut(string(output), "\nresult ")
	if _, err := fmt.Sscan(result, &served.Requests, &served.Refused, &broken, &micros, &p99); err != nil || broken > 0 {
		return Served{}, fmt.Errorf("wrk had trouble with %s:\n%s", load.URL, output)
	}
	served.PerSecond = float64(served.Requests) / float64(micros) * 1e6
	served.P99 = time.Duration(p99) * time.Microsecond
	return served, nil
}
