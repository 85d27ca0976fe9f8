// Package storeclock carries a test's clock to redisstore.Open, which has no option
// for one: instances that share a Redis must all go by its time.
package storeclock

import (
	"context"
	"time"
)

// Clock tells the time.
type Clock interface{ Now() time.Time }

type key struct{}

// With returns a context that makes a store opened with it follow clock.
func With(ctx context.Context, clock Clock) context.Context {
	return context.WithValue(ctx, key{}, clock)
}

// From returns the clock that With gave, or nil.
func From(ctx context.Context) Clock {
	clock, _ := ctx.Value(key{}).(Clock)
	return clock
}
