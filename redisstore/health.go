package redisstore

import (
	"cmp"
	"context"
	"time"

	"github.com/redis/rueidis"
)

// The pause before each probe doubles between these.
const firstPause, longestPause = 10 * time.Millisecond, 500 * time.Millisecond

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

// fail notes that a batcher's breaker has opened, and starts to reconnect.
func (s *Store) fail(l *batcher, cause error) {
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
	s.background.Go(func() { s.reconnectLoop(l) })
}

// reconnectLoop probes until Redis answers in time, or the store is closed.
func (s *Store) reconnectLoop(l *batcher) {
	explained := false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		select {
		case <-time.After(pause):
		case <-s.running.Done():
			return
		}
		err := s.reconnect(s.running, l, s.timeout)
		s.mu.Lock()
		if err == nil {
			if s.batchersDown--; s.batchersDown == 0 {
				s.logger.Info("Redis is back, and limits are shared again", "address", s.address, "after", time.Since(s.since).Round(time.Millisecond))
				s.since, s.cause = time.Now(), nil
			}
			s.mu.Unlock()
			return
		}
		if cause := misconfiguration(err); cause != nil && !explained {
			s.cause, explained = cause, true
			s.logger.Error("Redis answers, but cannot be used", "address", s.address, "error", cause)
		}
		s.mu.Unlock()
	}
}

// reconnect closes a batcher's breaker if a probe passes. Where it can, it connects afresh:
// the old socket may be half open, or lead to a master that has been demoted. A
// cluster's client follows its nodes by itself, and other batchers are using it.
func (s *Store) reconnect(ctx context.Context, l *batcher, timeout time.Duration) (err error) {
	s.mu.Lock()
	old := s.client
	s.mu.Unlock()
	client := old
	if s.option != nil && (old == nil || old.Mode() != rueidis.ClientModeCluster) {
		if client, err = dial(ctx, *s.option); err != nil {
			if old == nil && misconfiguration(err) == nil && !unreachable(err) {
				err = cmp.Or(wrongScheme(ctx, s.option, min(max(time.Second, s.timeout), connectTimeout)), err)
			}
			return err
		}
	}
	err = s.probe(ctx, client, l.tag, timeout)
	// One master's trouble must not keep a cluster's other batchers from starting.
	startsCluster := client.Mode() == rueidis.ClientModeCluster && len(*s.batchers.Load()) == 1
	if err != nil && (!startsCluster || misconfiguration(err) != nil) {
		if client != old {
			s.background.Go(client.Close)
		}
		return err
	}
	s.mu.Lock()
	s.client = client
	s.mu.Unlock()
	if old != nil && old != client {
		s.background.Go(old.Close)
	}
	if startsCluster {
		s.splitByTag(client, err)
	} else {
		l.use(client)
	}
	s.checkEviction.Do(func() { s.warnOfEviction(ctx, client) })
	return nil
}

// splitByTag replaces the one batcher with a cluster's, given how the probe of the first went.
// The old batcher stays out, since whoever still holds it would mix slots in it.
func (s *Store) splitByTag(client rueidis.Client, probed error) {
	batchers := make([]*batcher, len(tags))
	for tag := range batchers {
		batchers[tag] = newBatcher(s, tag, client)
	}
	if probed != nil {
		batchers[0].client = nil
		defer s.fail(batchers[0], probed)
	}
	s.batchers.Store(&batchers)
}
