package weir

import (
	"context"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
)

// Store is where counts live: the result of [NewMemoryStore] or of redisstore.Open.
// Other packages cannot implement it or call its methods, which may change in any release.
//
// Counts belong to a limiter's name. Limiters with one name, algorithm and window in one store
// share them, each applying its own limit. One with another window starts from what a key has
// used, and then keeps a count of its own, so that neither switches the other off.
type Store = store.Store

// Clock replaces the system's clock. Package weirtest has one for tests. Where a
// clock steps back, a store's time stands still until the clock has caught up.
type Clock interface {
	Now() time.Time
	After(d time.Duration) <-chan time.Time
}

// NewMemoryStore returns a store in this process, for limiters that share a name.
// A nil clock is the system's. The store needs no closing.
func NewMemoryStore(clock Clock) Store {
	return memory.New(memory.Options{Clock: clock})
}

// Option is a setting for [New].
type Option func(*settings)

type settings struct {
	spec     store.Spec
	store    Store
	hasStore bool
	clock    Clock
	observer func(context.Context, Event)
}

// WithStore keeps the counts in s. By default a limiter has a memory store of its own.
func WithStore(s Store) Option {
	return func(to *settings) { to.store, to.hasStore = s, true }
}

// WithClock sets the clock of the limiter's own memory store. A store given by
// [WithStore] has its own clock, so the two do not go together.
func WithClock(clock Clock) Option {
	return func(to *settings) { to.clock = clock }
}

// WithMemoryCap bounds the memory that the limiter grows into. The default, 128 MiB,
// holds about four million keys, or fewer sliding logs of several hits; the least is
// 64 KiB. At the cap, expired keys go first, then the least used. A key with nothing
// left is never forgotten: when only those remain, a new key gets [ErrFull].
// Limiters that share their counts share a cap: that of the latest [New] that sets one.
func WithMemoryCap(bytes int64) Option {
	return func(to *settings) { to.spec.MaxBytes = bytes }
}

// RefuseNewKeysWhenFull never forgets a partly used key at the memory cap, and gives
// new keys [ErrFull] instead.
func RefuseNewKeysWhenFull() Option {
	return func(to *settings) { to.spec.KeepAll = true }
}

// WithObserver calls observe for each of the limiter's checks in every decision on a request, such
// as to keep metrics. A wait is reported once, when it ends; Peek, Charge, Reset and Refund are not
// reported. The function runs on the caller's goroutine, so it must be quick and safe for concurrent use.
func WithObserver(observe func(context.Context, Event)) Option {
	return func(to *settings) { to.observer = observe }
}
