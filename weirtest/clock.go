// Package weirtest helps to test code that uses Weir, without sleeping.
package weirtest

import (
	"slices"
	"sync"
	"time"
)

// Clock is a weir.Clock that moves only when told to. It is safe for concurrent use.
type Clock struct {
	mu     sync.Mutex
	now    time.Time
	timers []timer
}

type timer struct {
	due  time.Time
	fire chan time.Time
}

// NewClock returns a clock that stands at start.
func NewClock(start time.Time) *Clock { return &Clock{now: start} }

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// After returns a channel that gets the time once the clock has moved on by d.
func (c *Clock) After(d time.Duration) <-chan time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	fire := make(chan time.Time, 1)
	c.timers = append(c.timers, timer{c.now.Add(d), fire})
	c.set(c.now)
	return fire
}

// Advance moves the clock on by d.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set(c.now.Add(d))
}

// Set moves the clock to t, which may be in its past.
func (c *Clock) Set(t time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set(t)
}

func (c *Clock) set(now time.Time) {
	c.now = now
	c.timers = slices.DeleteFunc(c.timers, func(t timer) bool {
		if t.due.After(now) {
			return false
		}
		t.fire <- now
		return true
	})
}
