package lab

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// Bounds on what the page draws.
const (
	maxRequests = 500
	maxEdges    = 100
)

// comparison is the same requests under each algorithm. It has each time that the
// page shows as text too, so that the page and the sentences write times alike.
type comparison struct {
	timeline
	WindowText string `json:"window_text"`
	Lanes      []lane `json:"lanes"`
}

// timeline is the axis that the lanes share. It holds every request.
type timeline struct {
	Length     Seconds `json:"length"`
	LengthText string  `json:"length_text"`
	// TooShort means that the length in the settings was set aside for a longer one.
	TooShort  bool     `json:"too_short"`
	TimeTexts []string `json:"time_texts"`
}

type lane struct {
	*Run
	Algorithm string `json:"algorithm"`
	Limit     int64  `json:"limit"`
	Capacity  int64  `json:"capacity"`
	// PeakText is the time from the first to the last request of the peak.
	PeakText string `json:"peak_text"`
	// Edges is where fixed windows start, unless they are too many to draw.
	Edges   []Seconds `json:"edges,omitempty"`
	Policy  string    `json:"policy"`
	Command string    `json:"command"`
}

func compare(ctx context.Context, settings url.Values) (*comparison, error) {
	times, err := ParseTimes(settings.Get("at"))
	if err != nil {
		return nil, err
	}
	axis, err := newTimeline(times, strings.TrimSpace(settings.Get("length")))
	if err != nil {
		return nil, err
	}
	rules, err := rulesFor(settings.Get("rate"), strings.TrimSpace(settings.Get("burst")))
	if err != nil {
		return nil, err
	}
	c := &comparison{timeline: axis, WindowText: Seconds(rules[0].Rate().Window).String()}
	for _, rule := range rules {
		run, err := Simulate(ctx, rule, times)
		if err != nil {
			return nil, err
		}
		l := lane{
			Run: run, Algorithm: rule.Kind.String(), Limit: rule.Limit, Capacity: rule.Capacity,
			PeakText: (run.Peak.To - run.Peak.From).String(), Edges: edges(rule, time.Duration(axis.Length)),
		}
		l.Policy, l.Command = enforce(rule)
		c.Lanes = append(c.Lanes, l)
	}
	return c, nil
}

func newTimeline(times []time.Duration, wanted string) (t timeline, err error) {
	if len(times) > maxRequests {
		return t, fmt.Errorf("%d requests: the page draws at most %d; for more, use weir simulate", len(times), maxRequests)
	}
	var last, length time.Duration
	t.TimeTexts = make([]string, len(times))
	for i, at := range times {
		t.TimeTexts[i], last = Seconds(at).String(), at
	}
	if wanted != "" {
		if length, err = parseTime(wanted); err != nil {
			return t, fmt.Errorf("the timeline's %w", err)
		}
	}
	if length < max(last, time.Millisecond) {
		length, t.TooShort = min(roundTimeAfter(last), latestSecond*time.Second), wanted != ""
	}
	t.Length, t.LengthText = Seconds(length), Seconds(length).String()
	return t, nil
}

func rulesFor(rate, burst string) (rules [3]algo.Rule, err error) {
	size, ok := parseCount(burst)
	if !ok && burst != "" {
		return rules, fmt.Errorf("burst %.40q: use a whole number from 1, such as 10", burst)
	}
	for i, kind := range []algo.Kind{algo.Fixed, algo.Sliding} {
		if rules[i], err = algo.ParseRule(kind.String(), rate, 0); err != nil {
			return rules, err
		}
	}
	rules[2], err = algo.ParseRule(algo.Bucket.String(), rate, size)
	return rules, err
}

func edges(rule algo.Rule, length time.Duration) (edges []Seconds) {
	if rule.Kind != algo.Fixed || length/rule.Rate().Window > maxEdges {
		return nil
	}
	for at := int64(0); at <= length.Microseconds(); at = rule.WindowEnd(at) {
		edges = append(edges, Seconds(store.Micros(at)))
	}
	return edges
}

// enforce returns the lines of a policy file, and the command, that apply a rule to each address.
func enforce(rule algo.Rule) (policy, command string) {
	policy = fmt.Sprintf("limits:\n  - name: per-address\n    key: ip\n    rate: %s\n    algorithm: %s\n", rule.Rate(), rule.Kind)
	command = fmt.Sprintf("weir serve --upstream http://127.0.0.1:3000 --limit %s --algorithm %s", rule.Rate(), rule.Kind)
	if rule.Kind == algo.Bucket {
		policy += fmt.Sprintf("    burst: %d\n", rule.Capacity)
		command += fmt.Sprintf(" --burst %d", rule.Capacity)
	}
	return policy, command
}
