// Package render writes a replay's report for people: as text, or as one HTML page.
package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/tools/replay"
)

var number = humanize.Comma

// count gives a number with its noun, as in "1 caller" or "1,200 callers".
func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// share never rounds to none or to all unless it is so.
func share(part, whole int64) string {
	percent := 100 * float64(part) / float64(max(whole, 1))
	switch {
	case part == 0 || part == whole:
		return fmt.Sprintf("%.0f%%", percent)
	case percent < 0.1:
		return "<0.1%"
	case percent > 99.9:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", percent)
}

func stamp(at time.Time) string { return at.Format(time.DateTime) }

// policy describes a limit, as in "10/s token-bucket, burst 50, by user".
func policy(l replay.Limit) string {
	var parts []string
	if l.Rate != "" {
		parts = append(parts, withBurst(l.Rate+" "+l.Algorithm, l.Burst))
	}
	return strings.Join(append(parts, "by "+l.Key), ", ")
}

func withBurst(rate string, burst int64) string {
	if burst == 0 {
		return rate
	}
	return fmt.Sprintf("%s, burst %d", rate, burst)
}

// whom names the callers that a rate spares.
func whom(s replay.Sparing) string {
	if s.Percent == 100 {
		return "all callers"
	}
	return fmt.Sprintf("%g%% of callers", s.Percent)
}

func slotLength(t replay.Timeline) string {
	for _, unit := range []struct {
		seconds int64
		name    string
	}{{86400, "day"}, {3600, "hour"}, {60, "minute"}} {
		if t.Seconds%unit.seconds == 0 {
			return strings.TrimPrefix(count(t.Seconds/unit.seconds, unit.name), "1 ")
		}
	}
	return strings.TrimPrefix(count(t.Seconds, "second"), "1 ")
}

// worst says when a limit refused most.
func worst(t replay.Timeline, refused []int64) string {
	slot := slices.Index(refused, slices.Max(refused))
	return fmt.Sprintf("%s in the %s from %s", number(refused[slot]), slotLength(t), stamp(t.Slot(slot)))
}

// onlyShadow reports whether every limit that was judged is in shadow mode. The report then
// leads with what those limits would refuse, since the policy itself refuses nothing.
func onlyShadow(r *replay.Report) bool {
	judged := slices.DeleteFunc(slices.Clone(r.Limits), func(l replay.Limit) bool { return !l.Judged })
	return len(judged) > 0 && !slices.ContainsFunc(judged, func(l replay.Limit) bool { return !l.Shadow })
}

// maxLogs is how many logs are named, since CloudFront writes thousands a day.
const maxLogs = 10

// logs describes each log, as in "access.log: 61 requests (combined)".
func logs(r *replay.Report) (lines []string) {
	for _, log := range r.Logs[:min(len(r.Logs), maxLogs)] {
		line := log.Name + ": " + count(log.Requests, "request")
		if len(log.Formats) > 0 {
			line += " (" + strings.Join(log.Formats, ", ") + ")"
		}
		if log.Skipped > 0 {
			line += ", " + count(log.Skipped, "unreadable line")
		}
		lines = append(lines, line)
	}
	if more := len(r.Logs) - maxLogs; more > 0 {
		lines = append(lines, count(int64(more), "more log"))
	}
	return lines
}

// bans says what a limit's ban_for would have done.
func bans(l replay.Limit) string {
	return "Its ban_for would have started " + count(l.Bans, "ban") + ". The refusals include the requests made during a ban."
}

// undecided tells of the requests that would have been neither admitted nor refused with 429.
func undecided(r *replay.Report) (notes []string) {
	if r.Denied > 0 {
		notes = append(notes, count(r.Denied, "request")+" would have got 403, for the deny list.")
	}
	if r.Malformed > 0 {
		notes = append(notes, count(r.Malformed, "request")+" would have got 400, for an ambiguous key or path.")
	}
	if r.Overflows > 0 {
		notes = append(notes, count(r.Overflows, "request")+" would have got 503, at a limit's memory cap.")
	}
	return notes
}
