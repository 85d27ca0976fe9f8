package rules

import (
	"slices"
	"time"
)

// Reason is why a check failed.
type Reason uint8

// The reasons for a refusal.
const (
	Passed Reason = iota
	OverRate
	BannedByLimit // by ban_for
	TooManyInFlight
	QueueFull
)

func (c *Check) refuses() bool { return c.Reason != Passed && !c.Limit.Shadow }

// Decider returns the check that refused with the longest wait, or nil if none refused.
func (b *Batch) Decider() (decider *Check) {
	for i := range b.Checks {
		if c := &b.Checks[i]; c.refuses() && (decider == nil || c.Wait > decider.Wait) {
			decider = c
		}
	}
	return decider
}

// RetryAfter is the time until every limit that refused would admit the request.
func (b *Batch) RetryAfter() time.Duration {
	if decider := b.Decider(); decider != nil {
		return decider.Wait
	}
	return 0
}

// Refusers names the limits that refused the request, the deciding one first. The list lasts until Close.
func (t *Ticket) Refusers() []string {
	t.names = t.names[:0]
	if decider := t.Decider(); decider != nil {
		t.names = append(t.names, decider.Limit.Name)
	}
	for i := range t.Checks {
		if c := &t.Checks[i]; c.refuses() && !slices.Contains(t.names, c.Limit.Name) {
			t.names = append(t.names, c.Limit.Name)
		}
	}
	return t.names
}

// WouldRefuse yields the names of the shadow limits that would have refused the request.
func (b *Batch) WouldRefuse(yield func(limit string) bool) {
	for i := range b.Checks {
		if c := &b.Checks[i]; c.Limit.Shadow && c.Reason != Passed && !yield(c.Limit.Name) {
			return
		}
	}
}
