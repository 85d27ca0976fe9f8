package replay

import (
	"strings"
	"time"
)

// Report is the result of a replay. Its texts are safe to print on a terminal.
type Report struct {
	Requests int64 `json:"requests"`
	// Skipped counts unreadable lines.
	Skipped int64 `json:"skipped"`
	// Refused counts the requests that at least one limit, not in shadow, would have refused.
	Refused int64   `json:"refused"`
	Limits  []Limit `json:"limits"`

	// ShadowRefused counts the other requests for which a shadow limit had no room.
	ShadowRefused int64 `json:"shadow_refused"`
	// Denied counts the requests that would have got 403 for the deny list. No limit sees them.
	Denied int64 `json:"denied"`
	// Malformed counts the requests that would have got 400, such as those with two values
	// for a key, and Overflows those that would have got 503 at a limit's memory cap.
	Malformed int64 `json:"malformed"`
	Overflows int64 `json:"overflows"`

	Logs []LogSummary `json:"logs"`
	// Warnings tell of signs that the logs were not read, or their callers not told apart, as the user would want.
	Warnings []string `json:"warnings,omitempty"`

	From         time.Time     `json:"from"`
	To           time.Time     `json:"to"`
	Timeline     Timeline      `json:"timeline"`
	SkippedLines []SkippedLine `json:"skipped_lines,omitempty"` // the first few
}

// LogSummary says what was found in one log.
type LogSummary struct {
	Name     string   `json:"name"`
	Formats  []string `json:"formats"`
	Requests int64    `json:"requests"`
	Skipped  int64    `json:"skipped"`
}

// Timeline counts requests in slots of equal length.
type Timeline struct {
	Start         time.Time `json:"start"`
	Seconds       int64     `json:"slot_seconds"`
	Requests      []int64   `json:"requests"`
	Refused       []int64   `json:"refused"`
	ShadowRefused []int64   `json:"shadow_refused"`
}

// Slot returns the time at which a slot starts.
func (t Timeline) Slot(i int) time.Time {
	return t.Start.Add(time.Duration(int64(i)*t.Seconds) * time.Second)
}

// SkippedLine is a line that could not be read.
type SkippedLine struct {
	File   string `json:"file"`
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
	Text   string `json:"text"` // its beginning
}

// Cause gives the reason with the text, if there is any to show.
func (l SkippedLine) Cause() string { return strings.TrimSuffix(l.Reason+": "+l.Text, ": ") }

// Limit is what one limit would have done.
type Limit struct {
	Name string `json:"name"`
	// Refused counts the requests for which this limit had no room, even in shadow.
	Refused int64 `json:"refused"`
	Judged  bool  `json:"judged"`
	// Reason says why the limit was not judged, and Notes what a judgement leaves out.
	Reason string   `json:"reason,omitempty"`
	Notes  []string `json:"notes,omitempty"`

	Rate      string `json:"rate,omitempty"`
	Count     int64  `json:"-"` // of Rate
	Algorithm string `json:"algorithm,omitempty"`
	Burst     int64  `json:"burst,omitempty"`
	Key       string `json:"key"`
	Shadow    bool   `json:"shadow,omitempty"`

	Requests       int64 `json:"requests"`
	Callers        int64 `json:"callers"`
	CallersRefused int64 `json:"callers_refused"`
	// Bans counts the bans that ban_for would have started. Refused includes the requests that they refuse.
	Bans int64 `json:"bans,omitempty"`

	Peak       *Peak     `json:"peak,omitempty"`
	Sparing    []Sparing `json:"sparing,omitempty"`
	TopCallers []Caller  `json:"top_callers,omitempty"`
	TopPaths   []Path    `json:"top_paths,omitempty"`
	// Timeline counts the limit's refusals in the slots of the report's.
	Timeline []int64 `json:"timeline,omitempty"`
}

// Peak describes the most that each caller asked for within one window. Callers with an
// override are left out.
type Peak struct {
	Median  int64 `json:"median"`
	P99     int64 `json:"p99"`
	Highest int64 `json:"highest"`
	// Callers[i] counts those whose peak is above 2^(i-1) and at most 2^i.
	Callers []int64 `json:"callers_by_power_of_two"`
}

// Sparing is the smallest rate at which a share of the callers is never refused.
type Sparing struct {
	Percent float64 `json:"percent"`
	Rate    string  `json:"rate"`
	Burst   int64   `json:"burst,omitempty"`
}

// Caller is one of those most refused.
type Caller struct {
	Caller       string    `json:"caller"`
	Requests     int64     `json:"requests"`
	Refused      int64     `json:"refused"`
	Peak         int64     `json:"peak"`
	FirstRefused time.Time `json:"first_refused"`
	LastRefused  time.Time `json:"last_refused"`
}

// Path is one of those most refused, without its query.
type Path struct {
	Path    string `json:"path"`
	Refused int64  `json:"refused"`
}
