package redisstore

import "time"

// Health is the state of a store, and its totals since it was opened.
type Health struct {
	// Address lists the URL's hosts, without credentials.
	Address string
	Outage  Outage
	// Up is false while any part of Redis is out; Err is then the latest cause.
	// Since is when Up last changed.
	Up    bool
	Err   error
	Since time.Time
	// Outages counts the times that Up became false, and Degraded the decisions
	// left to the outage policy.
	Outages, Degraded uint64
	// Calls counts the script calls answered, and Decisions the decisions in them.
	Calls, Decisions uint64
}

// Health describes the store without asking Redis.
func (s *Store) Health() Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Health{
		Address: s.address, Outage: s.outage,
		Up: s.batchersDown == 0, Err: s.cause, Since: s.since,
		Outages: s.outages, Degraded: s.degraded.Load(),
		Calls: s.calls.Load(), Decisions: s.decisions.Load(),
	}
}

// markDown notes that a batcher's breaker has opened, and runs in the background a function
// that returns when the breaker has closed, or the store has.
func (s *Store) markDown(cause error, reconnect func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running.Err() != nil {
		return
	}
	s.cause = withoutArguments(cause)
	if s.batchersDown++; s.batchersDown == 1 {
		s.since = time.Now()
		s.outages++
		s.logger.Error("Redis is out, so the outage policy decides", "address", s.address, "policy", s.outage.String(), "error", s.cause)
	}
	s.background.Go(func() {
		reconnect()
		s.markUp()
	})
}

func (s *Store) markUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running.Err() != nil {
		return
	}
	if s.batchersDown--; s.batchersDown == 0 {
		s.logger.Info("Redis is back, and limits are shared again", "address", s.address, "after", time.Since(s.since).Round(time.Millisecond))
		s.since, s.cause = time.Now(), nil
	}
}

// markMisconfigured notes that an outage will not end by itself.
func (s *Store) markMisconfigured(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cause = cause
	s.logger.Error("Redis answers, but cannot be used", "address", s.address, "error", cause)
}
