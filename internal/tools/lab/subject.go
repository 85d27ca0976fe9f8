package lab

import (
	"context"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/weirtest"
)

// subject is one caller of one limit, in the memory store that the gateway uses,
// on a fake clock.
type subject struct {
	clock *weirtest.Clock
	limit *store.Limit
	now   time.Duration
	last  store.Result // the answer given at now
}

func newSubject(rule algo.Rule) (*subject, error) {
	clock := weirtest.NewClock(time.Unix(0, 0))
	limit, err := weir.NewMemoryStore(clock).Bind(store.Spec{Name: "lab", Rule: rule})
	return &subject{clock: clock, limit: limit}, err
}

// ask moves the clock on to a time, and applies a verb with a cost of 1.
func (s *subject) ask(ctx context.Context, verb store.Verb, at time.Duration) error {
	s.clock.Advance(at - s.now)
	ops := []store.Op{{Limit: s.limit, Key: "caller", Verb: verb, Cost: 1}}
	if _, err := store.Apply(ctx, ops); err != nil {
		return err
	}
	s.now, s.last = at, ops[0].Result
	return ctx.Err()
}
