// Package lab shows what a limit does before it is enforced. It runs the real
// limiter and the real login guard on a fake clock, and explains their decisions
// in a terminal or on a page. Time 0 is the Unix epoch, where a fixed window starts.
package lab

import (
	"context"
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// Run is what one limit made of one caller's requests.
type Run struct {
	Steps    []Step `json:"steps"`
	Admitted int    `json:"admitted"`
	Refused  int    `json:"refused"`
	Peak     Peak   `json:"peak"`
	// Room is the corners of the curve of the allowance left: a bucket's tokens.
	Room []Point `json:"room"`

	rule algo.Rule
}

// Verdict is the decision on one request.
type Verdict struct {
	At         Seconds `json:"at"`
	Allowed    bool    `json:"allowed"`
	Remaining  int64   `json:"remaining"`
	RetryAfter int64   `json:"retry_after"` // whole seconds, rounded up
}

// Step is a verdict with its reason.
type Step struct {
	Verdict
	Reason string `json:"reason"`
	// Window is the span whose count decided. A bucket has none.
	Window *Span `json:"window,omitempty"`
	// Expired is how many of the run's first requests lie before that window.
	Expired int `json:"expired"`
}

// Span is a stretch of the timeline.
type Span struct {
	From Seconds `json:"from"`
	To   Seconds `json:"to"`
}

// Peak is the most admitted in any span as long as the window, from the first of
// them to the last.
type Peak struct {
	Count int `json:"count"`
	Span
}

// Point is the allowance left at a time.
type Point struct {
	At   Seconds `json:"at"`
	Room float64 `json:"room"`
}

// Simulate sends a request at each of the times, which are in order.
func Simulate(ctx context.Context, rule algo.Rule, times []time.Duration) (*Run, error) {
	subject, err := newSubject(rule)
	if err != nil {
		return nil, err
	}
	s := simulation{Run: &Run{Steps: []Step{}, rule: rule}, subject: subject}
	if err := s.peek(ctx, 0); err != nil {
		return nil, err
	}
	for _, at := range times {
		if err := s.request(ctx, at); err != nil {
			return nil, err
		}
	}
	s.Peak = peakOf(s.Steps, rule.Rate().Window)
	return s.Run, s.idle(ctx, math.MaxInt64)
}

// simulation fills in a Run from nothing but the limiter's own answers.
type simulation struct {
	*Run
	*subject
}

func (s *simulation) request(ctx context.Context, at time.Duration) error {
	if err := s.idle(ctx, at); err != nil {
		return err
	}
	if err := s.peek(ctx, at); err != nil {
		return err
	}
	if err := s.ask(ctx, store.Take, at); err != nil {
		return err
	}
	s.plot()
	if s.last.Allowed {
		s.Admitted++
	} else {
		s.Refused++
	}
	step := Step{Verdict: Verdict{Seconds(at), s.last.Allowed, s.last.Remaining, store.Seconds(s.last.RetryAfter())}, Window: s.window()}
	step.Reason, step.Expired = s.reason(step.Window), s.expired(step.Window)
	s.Steps = append(s.Steps, step)
	return nil
}

// idle follows the allowance as it comes back, up to a time or until it is whole.
func (s *simulation) idle(ctx context.Context, until time.Duration) error {
	for s.last.ResetAfter > 0 {
		corner := s.now + s.last.Wait
		if s.rule.Kind == algo.Bucket {
			corner = s.now + s.last.ResetAfter
		}
		if corner >= until {
			break
		}
		if err := s.peek(ctx, corner); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) peek(ctx context.Context, at time.Duration) error {
	if s.rule.Kind != algo.Bucket && at > s.now {
		s.Room = append(s.Room, Point{Seconds(at), s.room()}) // a window's allowance stays level, and then jumps
	}
	err := s.ask(ctx, store.Peek, at)
	s.plot()
	return err
}

func (s *simulation) plot() { s.Room = append(s.Room, Point{Seconds(s.now), s.room()}) }

// room is what remains after the last decision. For a bucket it adds, in
// hundredths, the part of the next token that has come in.
func (s *simulation) room() float64 {
	hundredths := 0.0
	if s.rule.Kind == algo.Bucket && s.last.Wait > 0 {
		missing := float64(s.last.Wait.Microseconds()) * float64(s.rule.Limit) / float64(s.rule.Window)
		hundredths = min(max(math.Round(100*(1-missing)), 0), 99)
	}
	return (100*float64(s.last.Remaining) + hundredths) / 100
}

func (s *simulation) window() *Span {
	length := s.rule.Rate().Window
	if s.rule.Kind == algo.Bucket {
		return nil
	}
	if s.rule.Kind == algo.Sliding {
		return &Span{Seconds(s.now - length), Seconds(s.now)}
	}
	end := s.now + s.last.ResetAfter
	if s.rule.Monthly {
		length = end - store.Micros(time.UnixMicro(end.Microseconds()).UTC().AddDate(0, -1, 0).UnixMicro())
	}
	return &Span{Seconds(end - length), Seconds(end)}
}

// expired counts the requests before a window. One at the very start of a fixed window
// is in it, whereas one at the very start of a sliding window has just left.
func (s *simulation) expired(window *Span) int {
	if window == nil {
		return 0
	}
	return sort.Search(len(s.Steps), func(i int) bool {
		at := s.Steps[i].At
		return at > window.From || at == window.From && s.rule.Kind == algo.Fixed
	})
}

func (s *simulation) reason(window *Span) string {
	limit, used, wait := s.rule.Limit, s.rule.Limit-s.last.Remaining, Seconds(s.last.RetryAfter())
	switch kind, allowed := s.rule.Kind, s.last.Allowed; {
	case kind == algo.Fixed && allowed:
		return fmt.Sprintf("The counter for the window from %s to %s is now %d of %d.", window.From, window.To, used, limit)
	case kind == algo.Fixed:
		return fmt.Sprintf("The counter for the window from %s to %s is full at %d; the next window opens in %s.", window.From, window.To, limit, wait)
	case kind == algo.Sliding && allowed:
		return fmt.Sprintf("With this one, the last %s holds %d of %d hits.", window.To-window.From, used, limit)
	case kind == algo.Sliding:
		return fmt.Sprintf("The last %s already holds %d of %d hits; the oldest expires in %s.", window.To-window.From, used, limit, wait)
	case allowed:
		return fmt.Sprintf("It takes a token, which leaves %.15g of %d.", s.room(), s.rule.Capacity)
	}
	return fmt.Sprintf("The bucket holds %.15g of a token; it will hold a whole one in %s.", s.room(), wait)
}

// peakOf finds the busiest span. Requests exactly a window apart do not share one.
func peakOf(steps []Step, window time.Duration) (peak Peak) {
	var inSpan []Seconds
	for _, step := range steps {
		if !step.Allowed {
			continue
		}
		for inSpan = append(inSpan, step.At); inSpan[0] <= step.At-Seconds(window); {
			inSpan = inSpan[1:]
		}
		if len(inSpan) > peak.Count {
			peak = Peak{len(inSpan), Span{inSpan[0], step.At}}
		}
	}
	return peak
}
