// Package store is the contract between the front ends and the places where counts
// live. It has one operation: a batch of steps on several keys, applied atomically.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/algo"
)

// Store keeps the state of limits, and owns the clock. It is safe for concurrent use.
type Store interface {
	// Bind readies a limit without waiting for any network, and changes nothing for the
	// limits in use: a spec's settings take effect at the first step on its limit.
	//
	// State belongs to the name and the algorithm. Limits that share both and have one
	// window share each key's usage. A limit with another window starts from what the key
	// has used, and then keeps a count of its own, so that neither switches the other off.
	Bind(spec Spec) (*Limit, error)

	// Run does the work of Apply, and only Apply calls it: ops is not empty, each
	// step is valid, and no two have the same limit name and key. It keeps no
	// reference to ops after it returns.
	Run(ctx context.Context, ops []Op) (Outcome, error)
}

// Errors that callers tell apart with errors.Is.
var (
	ErrCost        = errors.New("the cost can never fit")
	ErrFull        = errors.New("no room for a new key")
	ErrUnavailable = errors.New("the store is unavailable")
	ErrMixedStores = errors.New("limits that are decided together must share a store")
)

// LimitError is an error that one limit caused.
type LimitError struct {
	Name string
	Err  error
	// Wait is, for ErrFull, the time until the key would find room, with no other traffic.
	Wait time.Duration
}

func (e *LimitError) Error() string { return fmt.Sprintf("limit %q: %v", e.Name, e.Err) }

func (e *LimitError) Unwrap() error { return e.Err }

// Bounds on a Spec.
const (
	DefaultMaxBytes = 128 << 20
	MinMaxBytes     = 64 << 10
	MaxNameLength   = 200
)

// Spec describes a limit, or with algo.RecordRule a table of records.
type Spec struct {
	Name string
	Rule algo.Rule
	// MaxBytes caps the state held in this process. 0 keeps the cap that the name
	// has, which at first is DefaultMaxBytes.
	MaxBytes int64
	// KeepAll refuses new keys at the cap instead of forgetting partly used ones.
	// MayEvict undoes that, and with neither the name keeps the setting that it has.
	// Records are always kept.
	KeepAll, MayEvict bool
	// NeverLift keeps the limit in force, per instance, in an outage that would
	// otherwise allow everything.
	NeverLift bool
	// Durable makes a change wait for the state folder, where there is one, and
	// fail with ErrUnavailable if it cannot be saved, or in an outage of a shared store.
	Durable bool
	// Holder, if it is set, holds this process's leases on the limit.
	Holder Holder
}

// Holder lets an outage's counts start with the leases that this process holds in a shared store.
type Holder interface {
	// MoveLeases renews those of a key, which in an outage moves them to this instance's counts.
	// The store calls it before the outage policy decides on that key.
	MoveLeases(limit *Limit, key string)
}

// Validate is the check that every store's Bind makes.
func (s Spec) Validate() error {
	if s.Name == "" || len(s.Name) > MaxNameLength || !printable(s.Name) {
		return fmt.Errorf("limit name %q: use 1 to %d printable characters, such as \"login\"", s.Name, MaxNameLength)
	}
	if s.MaxBytes != 0 && s.MaxBytes < MinMaxBytes {
		return &LimitError{Name: s.Name, Err: fmt.Errorf("memory cap of %d bytes: use at least %d; the default is %d", s.MaxBytes, MinMaxBytes, DefaultMaxBytes)}
	}
	return nil
}

func printable(text string) bool {
	for _, r := range text {
		if r == utf8.RuneError || !unicode.IsPrint(r) {
			return false
		}
	}
	return true
}

// Limit is a Spec bound to a Store. It never changes.
type Limit struct {
	Spec
	Store  Store
	Handle any // the store's own, and the same for every rule of the algorithm
}

// WithRule returns the limit with other numbers, which share its counts. It is cheap enough
// to call for each decision, and the store keeps nothing for it beyond the keys that it counts.
// A rule of another algorithm has counts of its own.
func (l *Limit) WithRule(rule algo.Rule) (*Limit, error) {
	if rule == l.Rule {
		return l, nil
	}
	other := *l
	other.Rule = rule
	if rule.Kind != l.Rule.Kind {
		return l.Store.Bind(other.Spec)
	}
	return &other, nil
}

// Outcome is what became of a batch.
type Outcome struct {
	// Admitted means that every gate passed, and so every step took effect.
	Admitted bool
	// Degraded means that a shared store was out, and its outage policy decided.
	Degraded bool
	// Now is the store's time of the decision, in microseconds since the Unix epoch.
	Now int64
}
