package rules

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storekey"
)

// KeyState is where one key stands with one limit.
type KeyState struct {
	// Allowance is the key's own. Override is the operator's override that gave it, if any.
	Allowance
	Override *controls.Override

	// Used and Remaining add up to the rate's capacity, except that a banned key has nothing remaining.
	// ResetAfter is the time until nothing is used.
	Used, Remaining int64
	ResetAfter      time.Duration
	// InUse is how many of the key's places in flight are taken.
	InUse int64
	// BannedFor is what is left of a ban by ban_for.
	BannedFor time.Duration

	// Reason is why the next request would be refused, or in shadow mode counted as refused.
	// RetryAfter is its true wait.
	Reason     Reason
	RetryAfter time.Duration

	Now time.Time // the store's, which the times above count from
	// Degraded means that the shared store is out, so these are one instance's counts.
	Degraded bool
}

// Idle reports whether the store holds nothing for the key.
func (s *KeyState) Idle() bool { return s.ResetAfter == 0 && s.InUse == 0 && s.BannedFor == 0 }

// Lookup returns the state of a stored key, for a caller of the tier. It changes nothing.
func (l *Limit) Lookup(ctx context.Context, key, tier string) (KeyState, error) {
	var b Batch
	c := b.Add(l, key, tier)
	if l.source != nil { // the cost of the next call is not known
		c.Cost = 1
	}
	if err := b.Peek(ctx); err != nil {
		return KeyState{}, err
	}
	s := KeyState{Allowance: c.Allowance, Reason: c.Reason, RetryAfter: c.Wait, Now: time.UnixMicro(b.Now), Degraded: b.Degraded}
	if b.Now == 0 { // there was nothing to ask the store
		s.Now = time.Now()
	}
	if override, _, ok := l.overridden(key); ok {
		s.Override = override
	}
	if ban := b.at(c.ban); ban != nil && ban.Found != "" {
		s.BannedFor = ban.ResetAfter
	}
	if rate := b.RateOf(c); rate != nil {
		s.Remaining, s.Used, s.ResetAfter = rate.Remaining, c.used, rate.ResetAfter
	}
	if place := b.PlaceOf(c); place != nil {
		s.InUse = c.InFlight - place.Remaining
	}
	return s, nil
}

// Reset gives a stored key its whole allowance back, whatever its tier, and ends its ban by
// ban_for. Requests in progress keep their places.
func (l *Limit) Reset(ctx context.Context, key string) error {
	var ops []store.Op
	for _, table := range l.tables {
		ops = append(ops, store.Op{Limit: table, Key: key, Verb: store.Reset})
	}
	if l.bans != nil {
		ops = append(ops, store.Op{Limit: l.bans, Key: key, Verb: store.Put})
	}
	_, err := store.Apply(ctx, ops)
	l.queue.Wake(key)
	return err
}

// Load returns how many of this instance's requests hold one of the limit's places, and how many wait in its queue.
func (l *Limit) Load() (inFlight int64, waiting int) { return l.inFlight.Load(), l.queue.Len() }

// Caller is what is known of someone. Any part may be missing.
type Caller struct {
	Addr       netip.Addr
	User, Tier string
	Claims     map[string]string
}

// LimitKey is a key of a limit that a caller's requests are counted under.
type LimitKey struct {
	Limit *Limit
	Key   string // as stored
	// Shared marks the one key of a global limit.
	Shared bool
	// Fallback marks a key in which the address stands for a part that a request may have or lack, such as a header.
	Fallback bool
}

// KeysOf lists the keys that hold a caller, in the policy's order, whatever the limits match.
// It leaves out the limits that exempt all of the caller's requests. Unknown lists those whose
// keys cannot be told from the Caller.
func (e *Engine) KeysOf(caller Caller) (keys []LimitKey, unknown []*Limit) {
	for _, l := range e.limits {
		if e.exempt.coverCaller(caller) || l.exempt.coverCaller(caller) {
			continue
		}
		if key, ok := l.keyOf(caller); ok {
			keys = append(keys, key)
		} else {
			unknown = append(unknown, l)
		}
	}
	return keys, unknown
}

func (l *Limit) keyOf(caller Caller) (found LimitKey, ok bool) {
	var key []byte
	for _, part := range l.Key {
		switch {
		case part.Kind == config.KeyGlobal:
			key, found.Shared = l.appendPart(key, part, ""), true
		case part.Kind == config.KeyUser && caller.User != "":
			key = l.appendPart(key, part, caller.User)
		case part.Kind == config.KeyClaim && caller.Claims[part.Name] != "":
			key = l.appendPart(key, part, caller.Claims[part.Name])
		case part.Kind == config.KeyPath, part.Kind == config.KeyGiven, !caller.Addr.IsValid():
			return found, false
		default:
			key = storekey.AppendAddressKey(key, caller.Addr, l.ipv6Prefix)
			found.Fallback = found.Fallback || !slices.Contains([]config.KeyKind{config.KeyIP, config.KeyUser, config.KeyClaim}, part.Kind)
		}
	}
	found.Limit, found.Key = l, string(key)
	return found, true
}
