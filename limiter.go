package weir

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/bridge"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
)

// Limiter applies one policy to each key separately. It is safe for concurrent use,
// starts no goroutine, and needs no closing.
//
// In memory a decision never blocks, and does not look at its context.
type Limiter struct {
	local  *memory.Handle // nil on a shared store
	limit  *store.Limit
	policy Policy
}

func init() {
	bridge.LimitOf = func(limiter any) *store.Limit { return limiter.(*Limiter).limit }
}

// New returns a limiter. Its name identifies its counts in a store, and is shown to
// refused clients.
func New(name string, policy Policy, options ...Option) (*Limiter, error) {
	rule, err := algo.NewRule(policy.kind, policy.rate, policy.burst)
	if err != nil {
		return nil, &store.LimitError{Name: name, Err: err}
	}
	s := settings{spec: store.Spec{Name: name, Rule: rule}}
	for _, option := range options {
		option(&s)
	}
	switch {
	case !s.hasStore:
		s.store = NewMemoryStore(s.clock)
	case s.store == nil:
		return nil, &store.LimitError{Name: name, Err: errors.New("WithStore was given nil: leave it out to count in memory")}
	case s.clock != nil:
		return nil, &store.LimitError{Name: name, Err: errors.New("a store owns its clock: in place of WithClock, use WithStore(NewMemoryStore(clock))")}
	}
	limit, err := s.store.Bind(s.spec)
	if err != nil {
		return nil, err
	}
	local, _ := limit.Handle.(*memory.Handle)
	return &Limiter{local, limit, policy}, nil
}

// Name returns the name given to [New].
func (l *Limiter) Name() string { return l.limit.Name }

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
	return decide(ctx, store.Take, nil, Check{l, key, cost})
}

// Peek says whether one request for key would pass, and how much remains, without counting it.
func (l *Limiter) Peek(ctx context.Context, key string) (Decision, error) {
	return decide(ctx, store.Peek, nil, l.Check(key))
}

// Charge records a cost that was known only afterwards, such as the size of an answer.
// It is recorded even if it does not fit: the decision is then not allowed, and the key
// is refused until the debt has passed.
func (l *Limiter) Charge(ctx context.Context, key string, cost int) (Decision, error) {
	return decide(ctx, store.Charge, nil, Check{l, key, cost})
}

// Reset gives key its whole allowance back.
func (l *Limiter) Reset(ctx context.Context, key string) error {
	_, err := decide(ctx, store.Reset, nil, l.Check(key))
	return err
}

// Wait blocks until one request for key is allowed, and counts it. See [WaitAll].
func (l *Limiter) Wait(ctx context.Context, key string) error {
	return WaitAll(ctx, l.Check(key))
}
