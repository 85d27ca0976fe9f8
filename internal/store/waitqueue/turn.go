package waitqueue

import (
	"time"

	"github.com/weir/weir/internal/algo"
)

// earliestTurn is the least time until w is admitted, if the cost ahead of it stays in the line.
func (l *line) earliestTurn(w *waiter, ahead int64, now time.Time) time.Duration {
	rule, total := &w.Rule, ahead+w.Cost
	if rule.Limit == 0 {
		return 0
	}
	// At start, no more than room fits.
	start, room := time.Duration(0), rule.Capacity
	paused := l.pause.until.After(now) && !l.pause.guess && l.pause.rule == *rule && total >= l.pause.cost
	if paused {
		start = l.pause.until.Sub(now)
	}
	if rule.Kind == algo.Bucket {
		if paused {
			room = l.pause.cost
		}
		return start + span(float64(max(0, total-room))/float64(rule.Limit), rule)
	}
	windows := max(0, total-1) / room
	if rule.Kind == algo.Fixed && !paused {
		windows = max(0, windows-1) // the present one may be about to end
	}
	return start + span(float64(windows), rule)
}

// peekTurn sharpens least, the earliest turn in a sliding window, if that can decide
// whether it comes within patience. The log repeats itself a window later for as long as the line lasts.
func (w *waiter) peekTurn(ahead int64, least, patience time.Duration) time.Duration {
	rule := &w.Rule
	if w.Peek == nil || ahead == 0 || rule.Limit == 0 || rule.Kind != algo.Sliding || least+span(1, rule) <= patience {
		return least
	}
	before := ahead + w.Cost - 1
	return w.Peek(before%rule.Limit+1) + span(float64(before/rule.Limit), rule)
}

// span is the length of so many windows, up to a century.
func span(windows float64, rule *algo.Rule) time.Duration {
	return time.Duration(min(windows*float64(rule.Window)*float64(time.Microsecond), float64(10*algo.MaxWindow)))
}
