package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// H2load sends GET requests over HTTP/2 for Time, with some streams at once on each
// connection. A request that breaks off is an error.
func (s *Suite) H2load(cores Cores, url string, connections, streams int, headers ...string) (Served, error) {
	log := filepath.Join(s.Dir, "h2load.log")
	defer os.Remove(log) // h2load appends
	args := []string{"h2load", fmt.Sprint("-c", connections), fmt.Sprint("-m", streams), fmt.Sprintf("-D%dms", s.Time.Milliseconds()), "--log-file", log, url}
	for _, header := range headers {
		args = append(args, "-H", header)
	}
	output, err := s.Command(cores, args...).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "protocol: h2") || !strings.Contains(string(output), " 0 errored") {
		return Served{}, fmt.Errorf("h2load had trouble with %s (%w):\n%s", url, err, output)
	}
	text, err := os.ReadFile(log)
	if err != nil {
		return Served{}, err
	}
	var refused int64
	var times []time.Duration
	for line := range strings.Lines(string(text)) {
		var start, status, micros int64
		if _, err := fmt.Sscan(line, &start, &status, &micros); err != nil {
			return Served{}, fmt.Errorf("h2load logged %q: %w", line, err)
		}
		if times = append(times, time.Duration(micros)*time.Microsecond); status >= 400 {
			refused++
		}
	}
	return s.Summarize(times, refused)
}

// Summarize returns what was served in Time, given how long each answer took.
func (s *Suite) Summarize(times []time.Duration, refused int64) (Served, error) {
	if len(times) == 0 {
		return Served{}, errors.New("nothing was answered")
	}
	slices.Sort(times)
	return Served{Requests: int64(len(times)), Refused: refused, PerSecond: float64(len(times)) / s.Time.Seconds(), P99: times[len(times)*99/100]}, nil
}
