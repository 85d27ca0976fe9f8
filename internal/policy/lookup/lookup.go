// Package lookup says where a caller stands with every limit and ban. The commands, the
// dashboard and the caller's own usage call are all answered from it.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store"
)

// Service answers for one policy.
type Service struct {
	Engine *rules.Engine
	// Envoy holds the limits of Envoy's descriptor files. It may be nil.
	Envoy *rules.Engine
	// Keyless names those of Envoy's limits that have one count, under the empty key.
	Keyless map[string]bool
	// Controls may be nil.
	Controls *controls.Set
}

// Verdict is what the caller's next request meets, where every limit in a report matches it.
type Verdict string

// The verdicts.
const (
	Passes  Verdict = "passes"
	Refused Verdict = "refused"
	Banned  Verdict = "banned" // by an operator, or by deny
	// DependsOnTier means that some of the tiers that the caller may be in would pass, and some not.
	DependsOnTier Verdict = "depends_on_tier"
)

// Report is the answer to a look-up, or for a reset the state before it.
type Report struct {
	Verdict Verdict `json:"verdict"`
	// RetryAfter and Until are the end of the longest refusal or ban. They are zero if that is not known.
	RetryAfter int64     `json:"retry_after"`
	Until      time.Time `json:"until,omitzero"`

	Limits []State         `json:"limits"`
	Bans   []*controls.Ban `json:"bans,omitempty"`
	Denied bool            `json:"denied,omitempty"`
	// Address and User are those that the query names.
	Address string `json:"address,omitempty"`
	User    string `json:"user,omitempty"`
	// Unchecked names the limits whose keys have more parts than the query gave. The store
	// holds only hashes, so it cannot be searched by one part.
	Unchecked []string `json:"unchecked,omitempty"`
	// Unknown names the limits that may hold the caller too, by an address or a claim that the query lacks.
	Unknown []string `json:"unknown,omitempty"`
	// Degraded means that the shared store is out, so this concerns only one instance's counts.
	Degraded bool `json:"degraded"`
}

// State is where one key stands with one limit, as an operator sees it.
type State struct {
	Balance
	Stored string `json:"stored"`
	// Label is Stored with whatever may be a credential masked.
	Label  string `json:"label"`
	Shadow bool   `json:"shadow"`
	// Shared marks a count that the caller shares with everyone, or with those who have the same claims.
	Shared bool `json:"shared,omitempty"`
	// Given marks a key that Envoy or a caller of the JSON API names. No ban reaches it.
	Given    bool               `json:"given,omitempty"`
	Tier     string             `json:"tier,omitempty"`
	Override *controls.Override `json:"override,omitempty"`

	limit *rules.Limit
	idle  bool
}

// Balance is the part of a State that the caller may see too.
type Balance struct {
	Limit string `json:"limit"`
	// Rate is empty, and Capacity and Remaining are 0, where the key has none.
	Rate      string `json:"rate,omitempty"`
	Unlimited bool   `json:"unlimited,omitempty"`
	Capacity  int64  `json:"capacity"`
	Remaining int64  `json:"remaining"`
	Used      int64  `json:"used"`
	// ResetAfter is the seconds until nothing is used.
	ResetAfter int64 `json:"reset_after"`

	InFlight    int64 `json:"in_flight"`
	InFlightCap int64 `json:"in_flight_cap,omitempty"`

	// Refused says that the next request would be, or in shadow mode would be counted so.
	Refused bool `json:"refused"`
	// BannedFor is the seconds left of a ban by ban_for.
	BannedFor  int64     `json:"banned_for,omitempty"`
	RetryAfter int64     `json:"retry_after"`
	Until      time.Time `json:"until,omitzero"`
}

// Show looks a caller up, and changes nothing.
func (s Service) Show(ctx context.Context, query Query) (Report, error) {
	found, err := s.resolve(query)
	if err != nil {
		return Report{}, err
	}
	report := Report{Limits: []State{}, Unchecked: found.unchecked, Address: found.address, User: found.caller.User}
	for _, key := range found.keys {
		if err := report.add(ctx, key, s.tiers(query, key)); err != nil {
			return Report{}, err
		}
	}
	if query.Limit == "" {
		report.Limits = slices.DeleteFunc(report.Limits, func(s State) bool { return s.idle && s.Override == nil || s.Shared && !s.Refused })
		report.Unknown = slices.DeleteFunc(found.unknown, func(name string) bool {
			return slices.ContainsFunc(report.Limits, func(s State) bool { return s.Limit == name })
		})
	}
	report.judgeLimits()
	report.Bans = s.Controls.BansOn(found.caller.Addr, found.caller.User)
	if forbidden, ok := errors.AsType[*rules.Forbidden](s.Engine.CheckCaller(found.caller.Addr, found.caller.User)); ok {
		if report.Denied = forbidden.Ban == nil; s.bansApply(query) {
			report.judgeBan(forbidden)
		}
	}
	return report, nil
}

// Reset gives a caller its allowances back, and reports the limits that it reset. A limit
// that others share is reset only by name. An operator's bans and overrides stay.
func (s Service) Reset(ctx context.Context, query Query) (Report, error) {
	report, err := s.Show(ctx, query)
	if err != nil {
		return report, err
	}
	if report.Degraded {
		return report, fmt.Errorf("%w: nothing was reset, since Redis holds the counts; try again when it is back", store.ErrUnavailable)
	}
	if query.Limit == "" {
		report.Limits = slices.DeleteFunc(report.Limits, func(s State) bool { return s.Shared || s.ResetAfter+s.BannedFor == 0 })
	}
	report.Limits, report.Unknown = slices.CompactFunc(report.Limits, State.sameKey), nil
	for _, state := range report.Limits {
		if err := state.limit.Reset(ctx, state.Stored); err != nil {
			return report, err
		}
	}
	return report, nil
}

func (s State) sameKey(other State) bool { return s.limit == other.limit && s.Stored == other.Stored }

// add looks a key up once for each allowance that the tiers give it.
func (r *Report) add(ctx context.Context, key rules.LimitKey, tiers []string) error {
	l := key.Limit
	var seen []rules.Allowance
	for _, tier := range tiers {
		allowance := l.AllowanceOf(key.Key, tier)
		if slices.ContainsFunc(seen, allowance.Same) {
			continue
		}
		seen = append(seen, allowance)
		found, err := l.Lookup(ctx, key.Key, tier)
		if err != nil {
			return err
		}
		state := State{
			Balance: balanceOf(l, &found), Stored: key.Key, Label: Label(l, key.Key), Shadow: l.Shadow,
			Shared: key.Shared || l.Key.Has(config.KeyGlobal) || key.Key == "", Given: l.Key.Has(config.KeyGiven),
			Override: found.Override, limit: l, idle: found.Idle(),
		}
		if !allowance.Same(l.AllowanceOf(key.Key, "")) {
			state.Tier = tier
		}
		r.Limits, r.Degraded = append(r.Limits, state), r.Degraded || found.Degraded
	}
	return nil
}

func balanceOf(l *rules.Limit, s *rules.KeyState) Balance {
	b := Balance{
		Limit: l.Name, Unlimited: s.Unlimited, Used: s.Used, ResetAfter: store.Seconds(s.ResetAfter), InFlight: s.InUse, InFlightCap: s.InFlight,
		Refused: s.Reason != rules.Passed, BannedFor: store.Seconds(s.BannedFor),
	}
	if s.Rate != nil && !s.Unlimited {
		b.Rate, b.Capacity, b.Remaining = s.Rate.Rule.Rate().String(), s.Rate.Rule.Capacity, s.Remaining
	}
	if b.Refused && s.Reason != rules.TooManyInFlight { // nobody knows when a request will end
		b.RetryAfter, b.Until = store.Seconds(s.RetryAfter), roundUp(s.Now.Add(s.RetryAfter))
	}
	return b
}

func roundUp(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second).UTC() }

// judgeLimits takes the longest wait of the limits that refuse the caller in every tier.
func (r *Report) judgeLimits() {
	r.Verdict = Passes
	for _, s := range r.Limits {
		if !s.Refused || s.Shadow {
			continue
		}
		if slices.ContainsFunc(r.Limits, func(other State) bool { return other.sameKey(s) && !other.Refused }) {
			if r.Verdict == Passes {
				r.Verdict = DependsOnTier
			}
		} else if r.Verdict = Refused; s.RetryAfter > r.RetryAfter {
			r.RetryAfter, r.Until = s.RetryAfter, s.Until
		}
	}
}

// bansApply reports whether the requests that a query is about can meet a ban.
func (s Service) bansApply(query Query) bool {
	if l, err := s.Limit(query.Limit); err == nil && l.Key.Has(config.KeyGiven) {
		return false
	}
	return !s.Engine.Settings().OnlyEnvoy()
}

func (r *Report) judgeBan(forbidden *rules.Forbidden) {
	r.Verdict = Banned
	if wait := store.Seconds(forbidden.RetryAfter); wait == 0 {
		r.RetryAfter, r.Until = 0, time.Time{}
	} else if wait > r.RetryAfter {
		r.RetryAfter, r.Until = wait, roundUp(forbidden.Ban.Until)
	}
}

// Usage is what an authenticated caller is told of itself.
type Usage struct {
	User   string    `json:"user"`
	Tier   string    `json:"tier,omitempty"`
	Limits []Balance `json:"limits"`
}

// UsageOf reports the limits that count a caller by its user, its claims or its address.
// It leaves out shadow limits, and those whose one count would show what others do.
func UsageOf(ctx context.Context, engine *rules.Engine, caller rules.Caller) (Usage, error) {
	var report Report
	keys, _ := engine.KeysOf(caller)
	for _, key := range keys {
		if !key.Shared && !key.Fallback && !key.Limit.Shadow {
			if err := report.add(ctx, key, []string{caller.Tier}); err != nil {
				return Usage{}, err
			}
		}
	}
	usage := Usage{User: caller.User, Tier: caller.Tier, Limits: []Balance{}}
	for _, state := range report.Limits {
		usage.Limits = append(usage.Limits, state.Balance)
	}
	return usage, nil
}
