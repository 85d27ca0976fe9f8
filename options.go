package weir

import (
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
)

// Store is where counts live: the result of [NewMemoryStore] or of redisstore.Open.
// Its methods are for Weir's own packages.
//
// Counts belong to a limiter's name. Limiters with one name and algorithm in one store
// share them, each applying its own numbers; that is how to give a caller another
// tier, or to change a limit without forgetting what was spent.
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
// Limiters that share their counts share a cap, which is that of the latest [New].
func WithMemoryCap(bytes int64) Option {
	return func(to *settings) { to.spec.MaxBytes = bytes }
}

// RefuseNewKeysWhenFull never forgets a partly used key at the memory cap, and gives
// new keys [ErrFull] instead.
func RefuseNewKeysWhenFull() Option {
	return func(to *settings) { to.spec.KeepAll = true }
}
