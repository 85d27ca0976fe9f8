package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir/internal/tools/replay"
)

// Text writes the report as tables for a terminal.
func Text(out io.Writer, r *replay.Report) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, log := range logs(r) {
		fmt.Fprintln(w, "Read", log)
	}
	fmt.Fprintf(w, "\n%s from %s to %s UTC.\n", count(r.Requests, "request"), stamp(r.From), stamp(r.To))
	writeTotals(w, r)
	for _, note := range undecided(r) {
		fmt.Fprintln(w, note)
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(w, "\nWarning: %s\n", warning)
	}

	fmt.Fprint(w, "\nLIMIT\tPOLICY\tREQUESTS\tREFUSED\tCALLERS\tCALLERS REFUSED\n")
	for _, l := range r.Limits {
		name := l.Name
		if l.Shadow {
			name += " (shadow)"
		}
		if !l.Judged {
			fmt.Fprintf(w, "%s\t%s\t-\tnot judged\t-\t-\n", name, policy(l))
			continue
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s (%s)\t%s\t%s (%s)\n", name, policy(l), number(l.Requests), number(l.Refused), share(l.Refused, l.Requests),
			number(l.Callers), number(l.CallersRefused), share(l.CallersRefused, l.Callers))
	}
	for _, l := range r.Limits {
		writeLimit(w, r.Timeline, l)
	}

	if r.Skipped > 0 {
		fmt.Fprintf(w, "\n%s skipped:\n", count(r.Skipped, "unreadable line"))
		for _, line := range r.SkippedLines {
			fmt.Fprintf(w, "  %s:%d: %s\n", line.File, line.Line, line.Cause())
		}
		if more := r.Skipped - int64(len(r.SkippedLines)); more > 0 {
			fmt.Fprintf(w, "  and %s more\n", number(more))
		}
	}
	return w.Flush()
}

func writeTotals(w io.Writer, r *replay.Report) {
	shadowed, shadowedShare := number(r.ShadowRefused), share(r.ShadowRefused, r.Requests)
	if onlyShadow(r) {
		fmt.Fprintf(w, "%s (%s) would have been over a shadow limit, which only reports them.\n", shadowed, shadowedShare)
		return
	}
	fmt.Fprintf(w, "%s (%s) would have been refused.\n", number(r.Refused), share(r.Refused, r.Requests))
	if r.ShadowRefused > 0 {
		fmt.Fprintf(w, "%s more (%s) would have been over a shadow limit, which only reports them.\n", shadowed, shadowedShare)
	}
}

func writeLimit(w io.Writer, timeline replay.Timeline, l replay.Limit) {
	fmt.Fprintf(w, "\n%s\n", l.Name)
	switch {
	case !l.Judged:
		fmt.Fprintf(w, "  Not judged: %s.\n", l.Reason)
	case l.Requests == 0:
		fmt.Fprintln(w, "  No request matched.")
	}
	for _, note := range l.Notes {
		fmt.Fprintf(w, "  %s\n", note)
	}
	if l.Bans > 0 {
		fmt.Fprintf(w, "  %s\n", bans(l))
	}
	if p := l.Peak; p != nil {
		fmt.Fprintf(w, "  Peak use per caller in one window\tmedian %s, p99 %s, highest %s\n", number(p.Median), number(p.P99), number(p.Highest))
	}
	for _, s := range l.Sparing {
		fmt.Fprintf(w, "  Smallest rate to spare %s\t%s\n", whom(s), withBurst(s.Rate, s.Burst))
	}
	if l.Refused == 0 {
		return
	}
	fmt.Fprintf(w, "\n  Refusals over time; the most is %s\n  |%s|\n", worst(timeline, l.Timeline), sparkline(l.Timeline))
	fmt.Fprint(w, "\n  REFUSED\tREQUESTS\tPEAK\tFIRST REFUSED\tLAST REFUSED\tCALLER\n")
	for _, c := range l.TopCallers {
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\t%s\t%s\n", number(c.Refused), number(c.Requests), peak(c), stamp(c.FirstRefused), stamp(c.LastRefused), c.Caller)
	}
	fmt.Fprint(w, "\n  REFUSED\tPATH\n")
	for _, p := range l.TopPaths {
		fmt.Fprintf(w, "  %s\t%s\n", number(p.Refused), p.Path)
	}
}

// peak is not measured for a caller with an override.
func peak(c replay.Caller) string {
	if c.Peak == 0 {
		return "-"
	}
	return number(c.Peak)
}

func sparkline(counts []int64) string {
	const width = 60
	levels, most := []rune(" ▁▂▃▄▅▆▇█"), slices.Max(counts)
	var line strings.Builder
	for column := range slices.Chunk(counts, (len(counts)+width-1)/width) {
		line.WriteRune(levels[(slices.Max(column)*int64(len(levels)-1)+most-1)/most])
	}
	return line.String()
}
