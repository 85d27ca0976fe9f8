// Package controls holds the bans and overrides that operators make on a running server.
// They live in the store. Each instance keeps a copy, which it refreshes in the background,
// so that a request pays no round trip for them and an outage does not lift them.
package controls

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// Errors that are the operator's to mend. Any other is the store's.
var (
	ErrNotFound = errors.New("none is in force")
	ErrTooLong  = errors.New("too long to store")
	ErrTooMany  = fmt.Errorf("%d bans and overrides are in force, which is the most: put long lists of addresses in a file under deny", MaxEntries)
)

var errInProgress = errors.New("another instance's change is in progress")

const (
	refreshEvery = 250 * time.Millisecond
	retryAfter   = 10 * time.Millisecond
)

// Set is one store's bans and overrides. It is safe for concurrent use, and the
// look-ups of a nil Set find nothing.
type Set struct {
	records records
	now     func() time.Time
	logger  *slog.Logger

	mu      sync.Mutex // held to refresh or to change
	current atomic.Pointer[snapshot]
	saved   *snapshot // what Options.Copy held at the start, if anything
}

// Options are optional.
type Options struct {
	Now    func() time.Time
	Logger *slog.Logger
	// Copy is the Redis store's fallback, which has the records as this instance last read them.
	// If Redis has none at the start, they are restored from there.
	Copy store.Store
	// Source names the Redis and its prefix. A copy from another source is discarded.
	Source string
}

// New returns a set that is empty until Refresh.
func New(st store.Store, options Options) (*Set, error) {
	s, err := newSet(st, true, options)
	if err != nil || options.Copy == nil {
		return s, err
	}
	saved, err := newSet(options.Copy, false, options)
	if err == nil {
		err = saved.records.claimCopy(options.Source)
	}
	if err == nil && saved.Refresh(context.Background()) == nil && saved.current.Load().indexText != "" {
		s.saved = saved.current.Load()
	}
	return s, err
}

func newSet(st store.Store, durable bool, options Options) (*Set, error) {
	bound, err := st.Bind(store.Spec{Name: table, Rule: algo.RecordRule, KeepAll: true, NeverLift: true, Durable: durable})
	s := &Set{records: records{bound}, now: options.Now, logger: cmp.Or(options.Logger, slog.Default())}
	if s.now == nil {
		s.now = time.Now
	}
	s.current.Store(&snapshot{degraded: true})
	return s, err
}

// Ban returns the ban that holds a caller longest, or nil. The user is empty if there is none.
func (s *Set) Ban(addr netip.Addr, user string) (longest *Ban) {
	for _, ban := range s.BansOn(addr, user) {
		if longest == nil || ban.outlasts(&longest.Term) {
			longest = ban
		}
	}
	return longest
}

// BansOn returns every ban that holds a caller.
func (s *Set) BansOn(addr netip.Addr, user string) []*Ban {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(s.current.Load().bansOn(addr, user), func(ban *Ban) bool { return !ban.inForce(s.now()) })
}

// Override returns the override of a limit's stored key, or nil. It returns the same
// pointer until that override changes.
func (s *Set) Override(limit, storedKey string) *Override {
	if s == nil {
		return nil
	}
	if overrides := s.current.Load().overrides[limit]; overrides != nil {
		digest := digestOf(storedKey)
		if o := overrides[string(digest[:])]; o != nil && o.inForce(s.now()) {
			return o
		}
	}
	return nil
}

// List returns what is in force, the newest first.
func (s *Set) List() (bans []*Ban, overrides []*Override) {
	entries, now := slices.Clone(s.current.Load().entries), s.now()
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(b.Change, a.Change) })
	bans, overrides = []*Ban{}, []*Override{}
	for _, e := range entries {
		switch {
		case !e.inForce(now):
		case e.Ban != nil:
			bans = append(bans, e.Ban)
		default:
			overrides = append(overrides, e.Override)
		}
	}
	return bans, overrides
}

// NewTerm returns a term that starts now. A length of 0 has no end.
func (s *Set) NewTerm(length time.Duration, reason string) Term {
	term := Term{Reason: reason, Since: s.now().UTC().Truncate(time.Millisecond)}
	if length > 0 {
		term.Until = term.Since.Add(length)
	}
	return term
}

// AddBan stores a ban, in place of any on the same target.
func (s *Set) AddBan(ctx context.Context, ban Ban) error {
	return s.change(ctx, identity{target: ban.Target}, entry{Ban: &ban})
}

// RemoveBan ends the ban on a target.
func (s *Set) RemoveBan(ctx context.Context, target string) error {
	return s.change(ctx, identity{target: target}, entry{})
}

// SetOverride stores the override of a stored key, in place of any that it has.
func (s *Set) SetOverride(ctx context.Context, storedKey string, o Override) error {
	if err := o.parseRate(); err != nil {
		return err
	}
	digest := digestOf(storedKey)
	o.digest = string(digest[:])
	e := entry{Override: &o, Digest: o.digest}
	return s.change(ctx, e.identity(), e)
}

// RemoveOverride ends an override that Override or List returned.
func (s *Set) RemoveOverride(ctx context.Context, o *Override) error {
	return s.change(ctx, identity{limit: o.Limit, digest: o.digest}, entry{})
}

// change returns once the entry is stored and in force on this instance.
func (s *Set) change(ctx context.Context, id identity, e entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		err := s.refresh(ctx)
		if err == nil {
			err = s.write(ctx, id, e)
		}
		if !errors.Is(err, errInProgress) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryAfter):
		}
	}
}

func (s *Set) write(ctx context.Context, id identity, e entry) error {
	old := s.current.Load()
	slot, inForce := old.slotFor(id, s.now())
	switch {
	case e.term() == nil && !inForce:
		return ErrNotFound
	case slot >= MaxEntries:
		return ErrTooMany
	}
	next := &snapshot{index: old.index.after(slot, s.now().UnixMicro())}
	next.index.Epoch, e.Change = cmp.Or(next.index.Epoch, newEpoch()), next.index.Changes
	ops, err := s.records.putSlot(slot, e)
	if err != nil {
		return err
	}
	next.entries = resized(old.entries, next.index.Slots)
	next.entries[slot] = e
	return s.commit(ctx, old.indexText, next, ops)
}

// commit swaps the index along with ops, and adopts next.
func (s *Set) commit(ctx context.Context, oldIndex string, next *snapshot, ops []store.Op) error {
	swap := s.records.swapIndex(oldIndex, next.index)
	switch outcome, err := store.Apply(ctx, append(ops, swap)); {
	case err != nil:
		return err
	case !outcome.Admitted:
		return errInProgress
	}
	next.indexText = swap.Value
	s.current.Store(next.arrange())
	return nil
}

func newEpoch() string { return rand.Text()[:12] }

func resized(entries []entry, slots int) []entry {
	next := make([]entry, slots)
	copy(next, entries)
	return next
}
