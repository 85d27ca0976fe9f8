package lab

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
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

// comparison is the same requests under each algorithm.
type comparison struct {
	// Length is that of the timeline, which holds every request.
	Length Seconds `json:"length"`
	Lanes  []lane  `json:"lanes"`
}

type lane struct {
	*Run
	Algorithm string  `json:"algorithm"`
	Limit     int64   `json:"limit"`
	Capacity  int64   `json:"capacity"`
	Window    Seconds `json:"window"`
	// Edges is where fixed windows start, unless they are too many to draw.
	Edges   []Seconds `json:"edges,omitempty"`
	Policy  string    `json:"policy"`
	Command string    `json:"command"`
}

func compare(ctx context.Context, settings url.Values) (*comparison, error) {
	times, length, err := timeline(settings.Get("at"), strings.TrimSpace(settings.Get("length")))
	if err != nil {
		return nil, err
	}
	rules, err := rulesFor(settings.Get("rate"), strings.TrimSpace(settings.Get("burst")))
	if err != nil {
		return nil, err
	}
	c := &comparison{Length: Seconds(length)}
	for _, rule := range rules {
		run, err := Simulate(ctx, rule, times)
		if err != nil {
			return nil, err
		}
		l := lane{
			Run: run, Algorithm: rule.Kind.String(), Limit: rule.Limit, Capacity: rule.Capacity,
			Window: Seconds(rule.Rate().Window), Edges: edges(rule, length),
		}
		l.Policy, l.Command = enforce(rule)
		c.Lanes = append(c.Lanes, l)
	}
	return c, nil
}

// timeline reads the requests' times, and a length that is stretched to hold them.
func timeline(at, wanted string) (times []time.Duration, length time.Duration, err error) {
	if times, err = ParseTimes(at); err != nil {
		return nil, 0, err
	}
	if len(times) > maxRequests {
		return nil, 0, fmt.Errorf("%d requests: the page draws at most %d; for more, use weir simulate", len(times), maxRequests)
	}
	var last time.Duration
	if len(times) > 0 {
		last = times[len(times)-1]
	}
	if wanted == "" {
		return times, last.Truncate(time.Second) + time.Second, nil
	}
	length, err = parseTime(wanted)
	return times, max(length, last, time.Millisecond), err
}

func rulesFor(rate, burst string) (rules [3]algo.Rule, err error) {
	size, err := strconv.ParseInt(cmp.Or(burst, "0"), 10, 64)
	if err != nil || burst != "" && size == 0 {
		return rules, fmt.Errorf("burst %q: use a whole number from 1, such as 10", burst)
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
