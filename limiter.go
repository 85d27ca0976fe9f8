package weir

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/store/waitqueue"
)

// Limiter applies one policy to each key separately. It is safe for concurrent use, and needs no closing.
//
// In memory a decision never blocks, and does not look at its context.
type Limiter struct {
	local    *memory.Handle // nil where decisions must go through a batch
	limit    *store.Limit
	name     string
	policy   Policy
	inMemory bool
	observer func(context.Context, Event)
	queue    waitqueue.Queue
	pauses   func() (*store.Limit, error)
}

// New returns a limiter. Its name identifies its counts in a store, and is shown to
// refused clients.
func New(name string, policy Policy, options ...Option) (*Limiter, error) {
	s := settings{spec: store.Spec{Name: name}}
	for _, option := range options {
		option(&s)
	}
	switch {
	case !s.hasStore:
		s.store = NewMemoryStore(s.clock)
	case s.store == nil:
		return nil, &LimitError{Name: name, Err: errors.New("WithStore was given nil: leave it out to count in memory")}
	case s.clock != nil:
		return nil, &LimitError{Name: name, Err: errors.New("a store owns its clock: in place of WithClock, use WithStore(NewMemoryStore(clock))")}
	}
	local, inMemory := s.store.(*memory.Store)
	l := &Limiter{name: name, policy: policy, observer: s.observer, inMemory: inMemory}
	l.pauses = sync.OnceValues(l.bindPauses)
	if err := l.bind(s.store, s.spec); err != nil {
		return nil, err
	}
	if inMemory {
		l.queue.Clock, _ = local.Clock().(Clock)
		if l.observer == nil && !policy.places {
			l.local, _ = l.limit.Handle.(*memory.Handle)
		}
	}
	return l, nil
}

func (l *Limiter) bind(to Store, spec store.Spec) (err error) {
	if spec.Rule, err = l.policy.rule(l.inMemory); err != nil {
		return &LimitError{Name: l.name, Err: err}
	}
	if err := spec.Validate(); err != nil {
		return err
	}
	hasOptions := spec.MaxBytes != 0 || spec.KeepAll
	if l.policy.places {
		places := keeper.Spec(l.name, spec.Rule)
		places.MaxBytes = spec.MaxBytes
		spec = places
	}
	if l.limit, err = to.Bind(spec); err == nil && l.inMemory && hasOptions {
		// Settings take effect at a limit's first step, and others of its name must see them now.
		_, err = store.Apply(context.Background(), []store.Op{{Limit: l.limit, Verb: store.Peek}})
	}
	return err
}

// limitFor returns the limit with a check's own numbers, if it has any.
func (l *Limiter) limitFor(policy *Policy) (*store.Limit, error) {
	if policy.isZero() || *policy == l.policy {
		return l.limit, nil
	}
	if policy.kind != l.policy.kind || policy.places != l.policy.places {
		return nil, fmt.Errorf("the policy %s has another algorithm than the limiter's %s: only the numbers can change from call to call", *policy, l.policy)
	}
	rule, err := policy.rule(l.inMemory)
	if err != nil {
		return nil, err
	}
	return l.limit.WithRule(rule)
}

// Name returns the name given to [New].
func (l *Limiter) Name() string { return l.name }

// Policy returns the policy given to [New].
func (l *Limiter) Policy() Policy { return l.policy }

// Allow counts one request for key, if it fits.
func (l *Limiter) Allow(ctx context.Context, key string) (Decision, error) {
	return l.AllowN(ctx, key, 1)
}

// AllowN counts a request of the given cost, if all of it fits. A cost of 0 passes
// unless the key is in debt.
func (l *Limiter) AllowN(ctx context.Context, key string, cost int) (Decision, error) {
	if l.local != nil && cost > 0 && int64(cost) <= l.limit.Rule.Capacity {
		switch verdict, remaining, wait, now, state := l.local.Allow(key, int64(cost)); verdict {
		case memory.Admitted:
			return Decision{Verdict{Allowed: true}, int(remaining), 0, store.Micros(state.Until - now)}, nil
		case memory.Refused:
			return Decision{Verdict{}, int(remaining), store.Micros(wait), store.Micros(state.Until - now)}, nil
		}
	}
	return decide(ctx, store.Take, nil, l.Check(key).Cost(cost))
}

// allowLocally is the same shortcut for a check. It leaves out a bucket whose result is
// wanted, since the shortcut does not work out when an admitting bucket has more.
func (c *Check) allowLocally() (d Decision, decided bool) {
	l := c.limiter
	if l == nil || l.local == nil || c.shadow || c.pausable || !c.policy.isZero() ||
		c.cost <= 0 || int64(c.cost) > l.limit.Rule.Capacity || c.result != nil && l.policy.kind == algo.Bucket {
		return d, false
	}
	verdict, remaining, wait, now, state := l.local.Allow(c.key, int64(c.cost))
	if verdict == memory.Declined {
		return d, false
	}
	found := store.Result{Allowed: verdict == memory.Admitted, Remaining: remaining, Wait: store.Micros(wait), ResetAfter: store.Micros(state.Until - now)}
	if c.result != nil {
		c.describe(c.result, &found, store.Outcome{Now: now})
	}
	return Decision{Verdict{Allowed: found.Allowed}, int(remaining), found.RetryAfter(), found.ResetAfter}, true
}

// Peek says whether one request for key would pass, and how much remains, without counting it.
func (l *Limiter) Peek(ctx context.Context, key string) (Decision, error) {
	return decide(ctx, store.Peek, nil, l.Check(key))
}

// Charge records a cost that was known only afterwards, such as the size of an answer.
// It is recorded even if it does not fit: the decision is then not allowed, and the key
// is refused until the debt has passed.
func (l *Limiter) Charge(ctx context.Context, key string, cost int) (Decision, error) {
	return decide(ctx, store.Charge, nil, l.Check(key).Cost(cost))
}

// Reset gives key its whole allowance back. While Redis is out, it fails with [ErrUnavailable].
func (l *Limiter) Reset(ctx context.Context, key string) error {
	_, err := decide(ctx, store.Reset, nil, l.Check(key))
	l.queue.Wake(key)
	return err
}
