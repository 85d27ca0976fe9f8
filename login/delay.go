package login

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// Backoff is a wait that doubles: First after failure number After, then twice as
// long after each further one, up to Max. Failures are forgotten together, once
// Forget has passed without one.
type Backoff struct {
	After              int
	First, Max, Forget time.Duration
}

// Wait returns the wait that follows that many failures.
func (b Backoff) Wait(failures int) time.Duration {
	switch doublings := failures - b.After; {
	case doublings < 0:
		return 0
	case b.First > b.Max>>doublings:
		return b.Max
	default:
		return b.First << doublings
	}
}

func (b Backoff) validate() error {
	good := DefaultPolicy().Backoff
	err := cmp.Or(
		checkCount("Backoff.After", b.After, 1, 1_000_000, good.After),
		checkSpan("Backoff.First", b.First, good.First),
		checkSpan("Backoff.Max", b.Max, good.Max),
		checkSpan("Backoff.Forget", b.Forget, good.Forget),
	)
	if err == nil && (b.First > b.Max || b.Max > b.Forget) {
		return fmt.Errorf("Backoff.First, Max and Forget are %s, %s and %s: each must be at least the one before, such as %s, %s and %s",
			b.First, b.Max, b.Forget, good.First, good.Max, good.Forget)
	}
	return err
}

// streak is a run of failures that has not been forgotten.
type streak struct {
	count int64
	began int64 // tells this streak from a later one
	last  int64
	until int64 // the end of the wait; kept, since giving a failure back must not move it
}

func readStreak(r *reader) streak { return streak{r.int(), r.int(), r.int(), r.int()} }

// read gives an empty streak for one that has been forgotten by now.
func (b Backoff) read(r *reader, now int64) streak {
	s := readStreak(r)
	if b.forgottenIn(s, now) <= 0 {
		return streak{}
	}
	return s
}

func (s streak) write(w writer) writer { return w.ints(s.count, s.began, s.last, s.until) }

func (s streak) wait(now int64) time.Duration { return store.Micros(max(s.until-now, 0)) }

func (b Backoff) forgottenIn(s streak, now int64) time.Duration {
	return max(store.Micros(s.last-now)+b.Forget, 0)
}

// extend adds a failure. A new streak begins at stamp.
func (b Backoff) extend(s streak, now, stamp int64) streak {
	s = streak{count: s.count + 1, began: cmp.Or(s.began, stamp), last: now}
	if wait := b.Wait(int(s.count)); wait > 0 {
		s.until = after(now, wait)
	}
	return s
}

// Delay applies a Backoff to keys of your own, without the rest of the guard. It is
// safe for concurrent use.
type Delay struct {
	backoff Backoff
	limit   *store.Limit
}

// NewDelay returns the delay of that name in a store. A nil store is a new one in
// memory, and the zero Backoff is DefaultPolicy's.
func NewDelay(name string, backoff Backoff, st weir.Store) (*Delay, error) {
	d := &Delay{backoff: cmp.Or(backoff, DefaultPolicy().Backoff)}
	if st == nil {
		st = weir.NewMemoryStore(nil)
	}
	err := d.backoff.validate()
	if err == nil {
		d.limit, err = st.Bind(store.Spec{Name: "delay/" + name, Rule: algo.RecordRule, NeverLift: true})
	}
	if err != nil {
		return nil, fmt.Errorf("delay %q: %w", name, err)
	}
	return d, nil
}

// Try returns how long key must still wait. If that is 0, go ahead: the try has been
// counted as a failure, so that parallel tries cannot slip past. Call Clear if it succeeds.
func (d *Delay) Try(ctx context.Context, key string) (time.Duration, error) {
	ops := []store.Op{{Limit: d.limit, Key: key, Verb: store.Get}}
	for {
		outcome, err := store.Apply(ctx, ops)
		if err != nil || ops[0].Verb == store.Swap && outcome.Admitted {
			return 0, err
		}
		r := readRecord(ops[0].Found)
		s := d.backoff.read(&r, outcome.Now)
		if wait := s.wait(outcome.Now); wait > 0 {
			return wait, nil
		}
		next := d.backoff.extend(s, outcome.Now, outcome.Now).write(writer{version})
		ops[0] = store.Op{Limit: d.limit, Key: key, Verb: store.Swap, Old: ops[0].Found, Value: string(next), TTL: d.backoff.Forget}
	}
}

// Clear forgets key's failures and ends its wait.
func (d *Delay) Clear(ctx context.Context, key string) error {
	_, err := store.Apply(ctx, []store.Op{{Limit: d.limit, Key: key, Verb: store.Put}})
	return err
}
