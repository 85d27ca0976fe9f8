package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// H2load sends GET requests over HTTP/2 for Time, with some streams at once on each
// connection. A request that breaks off is an error.
func (s *Suite) H2load(cores Cores, url string, connections, streams int) (Served, error) {
	log := filepath.Join(s.Dir, "h2load.log")
	defer os.Remove(log) // h2load appends
	output, err := s.Command(cores, "h2load", fmt.Sprint("-c", connections), fmt.Sprint("-m", streams),
		fmt.Sprintf("-D%dms", s.Time.Milliseconds()), "--log-file", log, url).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "protocol: h2") || !strings.Contains(string(output), " 0 errored") {
		return Served{}, fmt.Errorf("h2load had trouble with %s (%w):\n%s", url, err, output)
	}
	text, err := os.ReadFile(log)
	if err != nil {
		return Served{}, err
	}
	var served Served
	var times []time.Duration
	for line := range strings.Lines(string(text)) {
		var start, status, micros int64
		if _, err := fmt.Sscan(line, &start, &status, &micros); err != nil {
			return Served{}, fmt.Errorf("h2load logged %q: %w", line, err)
		}
		if times = append(times, time.Duration(micros)*time.Microsecond); status >= 400 {
			served.Refused++
		}
	}
	if len(times) == 0 {
		return Served{}, fmt.Errorf("%s answered nothing", url)
	}
	slices.Sort(times)
	served.Requests, served.PerSecond, served.P99 = int64(len(times)), float64(len(times))/s.Time.Seconds(), times[len(times)*99/100]
	return served, nil
}
