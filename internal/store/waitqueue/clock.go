package waitqueue

import "time"

// Clock replaces the system's clock.
type Clock interface {
	Now() time.Time
	After(d time.Duration) <-chan time.Time
}

// Now returns the time on the queue's clock.
func (q *Queue) Now() time.Time {
	if q.Clock != nil {
		return q.Clock.Now()
	}
	return time.Now()
}

// at calls f on another goroutine at the given time, unless stop is called first. Call stop at most once.
func (q *Queue) at(when time.Time, f func()) (stop func()) {
	if q.Clock == nil {
		timer := time.AfterFunc(time.Until(when), f)
		return func() { timer.Stop() }
	}
	var due <-chan time.Time
	for leapt := true; leapt; { // a leap between Now and After would make the timer late
		now := q.Clock.Now()
		due = q.Clock.After(when.Sub(now))
		leapt = when.After(now) && q.Clock.Now().Sub(now) >= time.Millisecond
	}
	stopped := make(chan struct{})
	go func() {
		select {
		case <-due:
			f()
		case <-stopped:
		}
	}()
	return func() { close(stopped) }
}
