package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/rueidis"
)

// The pause before each probe doubles between these.
const firstPause, longestPause = 10 * time.Millisecond, 500 * time.Millisecond

// start connects for the first time. It waits for two timeouts at most, and then leaves the
// attempt to go on in the background, so that a frozen Redis does not hold up a program's start.
func (s *Store) start(ctx context.Context) (*Store, error) {
	first := (*s.batchers.Load())[0]
	var result error
	finished := make(chan struct{})
	s.background.Go(func() {
		defer close(finished)
		result = s.reconnect(first, max(connectTimeout, s.timeout))
	})
	err := s.awaitFirstAttempt(ctx, finished)
	if err == nil {
		if err = result; err == nil {
			return s, nil
		}
	}
	if fatal := misconfiguration(err); fatal != nil || errors.Is(ctx.Err(), context.Canceled) {
		s.Close()
		return nil, fmt.Errorf("store at %s: %w", s.address, errors.Join(fatal, ctx.Err()))
	}
	s.markDown(err, func() {
		if <-finished; result != nil {
			s.reconnectLoop(first)
		}
	})
	return s, nil
}

// awaitFirstAttempt returns nil once finished is closed, or else why it waits no longer.
// Silence may mean TLS on one side only, so the second half of the wait checks for that.
func (s *Store) awaitFirstAttempt(ctx context.Context, finished <-chan struct{}) error {
	half := max(s.timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, 2*half, fmt.Errorf("no answer within %s", 2*half))
	defer cancel()
	mismatch := make(chan error, 1)
	check := time.AfterFunc(min(half, connectTimeout), func() {
		if err := wrongScheme(ctx, s.option); err != nil {
			mismatch <- err
		}
	})
	defer check.Stop()
	select {
	case <-finished:
		return nil
	case err := <-mismatch:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// reconnectLoop probes until Redis answers in time, or the store is closed.
func (s *Store) reconnectLoop(b *batcher) {
	explained := false
	for pause := firstPause; s.sleep(pause); pause = min(2*pause, longestPause) {
		err := s.reconnect(b, s.timeout)
		if err == nil {
			return
		}
		if cause := misconfiguration(err); cause != nil && !explained {
			explained = true
			s.markMisconfigured(cause)
		}
	}
}

// sleep returns false as soon as the store is closed.
func (s *Store) sleep(pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-s.running.Done():
		return false
	}
}

// reconnect closes a batcher's breaker if a probe passes. Where it can, it connects afresh:
// the old socket may be half open, or lead to a master that has been demoted. A cluster's
// client follows its nodes by itself. One that other batchers share is tried first.
func (s *Store) reconnect(b *batcher, timeout time.Duration) error {
	old := s.currentClient()
	redials := s.option != nil && (old == nil || old.Mode() != rueidis.ClientModeCluster)
	if !redials || s.isSplit() {
		if err := s.adopt(b, old, timeout); err == nil || !redials || !s.redialing.TryLock() {
			return err
		}
		defer s.redialing.Unlock()
	}
	client, err := dial(s.running, *s.option)
	if err != nil {
		if old == nil && misconfiguration(err) == nil && !unreachable(err) {
			ctx, cancel := context.WithTimeout(s.running, timeout)
			defer cancel()
			err = cmp.Or(wrongScheme(ctx, s.option), err)
		}
		return err
	}
	if err = s.adopt(b, client, timeout); err != nil {
		s.background.Go(client.Close)
	}
	return err
}

// adopt probes through a client, and on success makes it the store's and closes a batcher's
// breaker. The first time that it finds shards, it gives each tag a batcher instead.
func (s *Store) adopt(b *batcher, client rueidis.Client, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(s.running, timeout)
	defer cancel()
	wasSplit, isNew := s.isSplit(), client != s.currentClient()
	sharded := wasSplit || client.Mode() == rueidis.ClientModeCluster
	var err error
	if sharded {
		err = probe(ctx, client, s.probeKey(b.tag))
	} else if err = probe(ctx, client, s.probeKeys()...); isCrossSlot(err) {
		sharded, err = true, s.probeEachTag(ctx, client)
	}
	// One shard's trouble must not keep the other tags from starting.
	splits := sharded && !wasSplit
	if err != nil && (!splits || misconfiguration(err) != nil) {
		return err
	}
	if isNew {
		s.replaceClient(client)
	}
	if splits {
		s.splitByTag(err)
	} else {
		b.setUp(true)
	}
	s.checkEviction.Do(func() { s.background.Go(func() { s.warnOfEviction(client) }) })
	return nil
}

// probeEachTag tells an endpoint that hides its shards, which serves every tag, from a
// cluster's node, which redirects some. Short of that, it returns the first tag's error.
func (s *Store) probeEachTag(ctx context.Context, client rueidis.Client) error {
	errs := make([]error, len(tags))
	var probes sync.WaitGroup
	for tag := range errs {
		probes.Go(func() { errs[tag] = probe(ctx, client, s.probeKey(tag)) })
	}
	probes.Wait()
	for _, err := range errs {
		if err != nil && misconfiguration(err) != nil {
			return err
		}
	}
	return errs[0]
}

func (s *Store) currentClient() rueidis.Client {
	if client := s.client.Load(); client != nil {
		return *client
	}
	return nil
}

// replaceClient closes the old client, once other batchers' calls have had time to end.
func (s *Store) replaceClient(client rueidis.Client) {
	old, shared := s.client.Swap(&client), s.isSplit()
	if old == nil {
		return
	}
	s.background.Go(func() {
		if shared {
			s.sleep(s.timeout)
		}
		(*old).Close()
	})
}

func (s *Store) isSplit() bool { return len(*s.batchers.Load()) > 1 }

// splitByTag replaces the one batcher with one for each tag, given how the first tag's probe
// went. The old one stays down, since whoever still holds it would mix slots in it.
func (s *Store) splitByTag(probed error) {
	batchers := make([]*batcher, len(tags))
	for tag := range batchers {
		batchers[tag] = newBatcher(s, tag)
		batchers[tag].setUp(tag > 0 || probed == nil)
	}
	s.batchers.Store(&batchers)
	if probed != nil {
		s.markDown(probed, func() { s.reconnectLoop(batchers[0]) })
	}
}
