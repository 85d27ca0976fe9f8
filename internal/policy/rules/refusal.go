package rules

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/store"
)

// Reason is why a request was not admitted.
type Reason uint8

// The reasons for a refusal.
const (
	OverRate Reason = iota
	TooManyInFlight
)

// Reason says why the first of Refusers refused the request.
func (t *Ticket) Reason() Reason {
	if decider := store.Decider(t.Ops); decider != nil && !decider.Allowed {
		return OverRate
	}
	return TooManyInFlight
}

// Refusers names the limits that refused the request, the deciding one first. The list lasts until Close.
func (t *Ticket) Refusers() []string {
	t.names = t.names[:0]
	add := func(name string) {
		if !slices.Contains(t.names, name) {
			t.names = append(t.names, name)
		}
	}
	if decider := store.Decider(t.Ops); decider != nil && !decider.Allowed {
		add(decider.Limit.Name)
	}
	for i, l := range t.Limits {
		if !l.Shadow && !t.Ops[i].Allowed {
			add(l.Name)
		}
	}
	for _, p := range t.places {
		if p.full && !p.limit.Shadow {
			add(p.limit.Name)
		}
	}
	return t.names
}

// RetryAfter is the time until every limit that refused the request would admit it.
func (t *Ticket) RetryAfter() (wait time.Duration) {
	if decider := store.Decider(t.Ops); decider != nil {
		wait = decider.RetryAfter()
	}
	if slices.ContainsFunc(t.places, func(p place) bool { return p.full && !p.limit.Shadow }) {
		return max(wait, inFlightWait)
	}
	return wait
}
