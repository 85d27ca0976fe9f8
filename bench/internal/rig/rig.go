// Package rig holds what the benchmark suites share: their flags, alternating
// rounds, pinned processes, wrk and Markdown tables.
package rig

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// Suite is one run of a benchmark program.
type Suite struct {
	// Time is the length of each measurement, and Rounds how often each is made.
	Time   time.Duration
	Rounds int
	// Dir is a folder for the run's files, removed at its end.
	Dir string

	ctx     context.Context
	only    *regexp.Regexp
	weir    string
	profile string
	started []*Process
}

// Main parses the flags, the suite's own too, and calls run. It then stops every
// process that the suite started, and exits with status 1 if run failed.
func Main(each time.Duration, run func(*Suite) error) {
	s := &Suite{only: regexp.MustCompile("")}
	flag.DurationVar(&s.Time, "time", each, "length of each measurement")
	flag.IntVar(&s.Rounds, "rounds", 3, "measurements of each contestant; the median is reported")
	flag.StringVar(&s.weir, "weir", "", "a weir binary to use instead of building one")
	flag.StringVar(&s.profile, "cpuprofile", "", "write this program's CPU profile to a file")
	flag.Func("only", "run only the cases that match this regular expression", func(pattern string) (err error) {
		s.only, err = regexp.Compile(pattern)
		return err
	})
	flag.Parse()
	if err := s.run(run); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (s *Suite) run(run func(*Suite) error) (err error) {
	if s.Rounds < 1 || s.Time <= 0 {
		return fmt.Errorf("-rounds %d -time %s: both must be positive", s.Rounds, s.Time)
	}
	if s.Dir, err = os.MkdirTemp("", "weir-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(s.Dir)
	if s.profile != "" {
		file, err := os.Create(s.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals...)
	defer stop()
	s.ctx = ctx
	defer func() {
		for _, process := range slices.Backward(s.started) {
			process.Stop()
		}
	}()
	return run(s)
}

// Wants reports whether -only lets a case run.
func (s *Suite) Wants(name string) bool { return s.only.MatchString(name) }

// Alternate measures n contestants in turn, Rounds times over, so that a slow spell
// of the machine falls on all of them. It returns each one's round of median score.
func Alternate[R any](s *Suite, n int, measure func(contestant int) (R, error), score func(R) float64) ([]R, error) {
	rounds := make([][]R, n)
	for range s.Rounds {
		for i := range n {
			result, err := measure(i)
			if err = cmp.Or(s.ctx.Err(), err); err != nil {
				return nil, err
			}
			rounds[i] = append(rounds[i], result)
		}
	}
	medians := make([]R, n)
	for i, results := range rounds {
		slices.SortFunc(results, func(a, b R) int { return cmp.Compare(score(a), score(b)) })
		medians[i] = results[len(results)/2]
	}
	return medians, nil
}

// Header begins a Markdown table on standard output.
func Header(columns ...string) {
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

// Row prints a row of the table.
func Row(cells ...any) {
	for _, cell := range cells {
		fmt.Print("| ", cell, " ")
	}
	fmt.Println("|")
}

// Ratio formats a/b, as in "2.31x".
func Ratio(a, b float64) string { return fmt.Sprintf("%.2fx", a/b) }

// Thousands formats a rate, as in "48.2k".
func Thousands(n float64) string { return fmt.Sprintf("%.1fk", n/1000) }
