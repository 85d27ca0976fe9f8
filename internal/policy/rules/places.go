package rules

import (
	"context"

	"github.com/weir/weir/internal/store"
)

func (c *Check) placeStep(verb store.Verb) store.Op {
	return store.Op{Limit: c.Places, Key: c.Key, Verb: verb, Cost: 1}
}

// holdPlaces keeps the places that an admitted request has taken.
func (t *Ticket) holdPlaces() {
	for i := range t.Checks {
		c := &t.Checks[i]
		if op := t.PlaceOf(c); op != nil && op.Receipt.Cost > 0 {
			c.held = t.engine.leases.Hold(op)
			c.Limit.inFlight.Add(1)
			if c.Limit.FairBy != nil {
				c.Limit.queue.Hold(c.Key, c.caller)
			}
		}
	}
}

func (t *Ticket) releasePlaces() {
	t.places = false
	for i := range t.Checks {
		if c := &t.Checks[i]; c.held != nil {
			_ = c.held.Release(context.Background()) // a place that cannot be given back lapses
			c.held = nil
			c.Limit.inFlight.Add(-1)
			c.Limit.queue.Release(c.Key, c.caller)
		}
	}
}
