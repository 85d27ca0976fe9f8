package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storekey"
)

// KeyQuery names a caller, by Key or by Stored.
type KeyQuery struct {
	// Limit narrows the query. Without it, the answer has every limit that holds use by the caller.
	Limit string `json:"limit,omitempty"`
	// Key is as an operator writes it. An address also finds the requests that lacked a limit's key.
	Key string `json:"key,omitempty"`
	// Stored is the key as the store and the dashboard have it.
	Stored string `json:"stored,omitempty"`
	// Tier chooses the numbers. Without it, the answer has each tier that the caller may be in.
	Tier string `json:"tier,omitempty"`
}

// KeyReport is the answer to a look-up, or for a reset the state before it.
type KeyReport struct {
	Limits []KeyState `json:"limits"`
	// Unchecked names the limits whose keys have more parts than the query gave. The store
	// holds only hashes, so it cannot be searched by one part.
	Unchecked []string `json:"unchecked,omitempty"`
	// Degraded means that the shared store is out, so this concerns only one instance's counts.
	Degraded bool `json:"degraded"`
}

// KeyState is where one key stands with one limit.
type KeyState struct {
	Limit  string `json:"limit"`
	Stored string `json:"stored"`
	Shadow bool   `json:"shadow"`
	Tier   string `json:"tier,omitempty"`
	Rate   string `json:"rate,omitempty"` // empty where the key has none

	Capacity  int64 `json:"capacity"`
	Remaining int64 `json:"remaining"`
	// Refused says that the next request would be, or in shadow mode would be counted so.
	Refused    bool      `json:"refused"`
	RetryAfter int64     `json:"retry_after"`
	Until      time.Time `json:"until,omitzero"`
	ResetAfter int64     `json:"reset_after"`

	InFlight    int64 `json:"in_flight"`
	InFlightCap int64 `json:"in_flight_cap,omitempty"`

	rate   *store.Limit
	cost   int64
	shared bool // by everyone, so not the caller's own
}

func (h *handler) showKey(w http.ResponseWriter, r *http.Request)  { h.serveKey(w, r, false) }
func (h *handler) resetKey(w http.ResponseWriter, r *http.Request) { h.serveKey(w, r, true) }

func (h *handler) serveKey(w http.ResponseWriter, r *http.Request, reset bool) {
	var query KeyQuery
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&query); err != nil {
		fail(w, r, http.StatusBadRequest, fmt.Sprintf(`%v: send a body such as {"limit":"api","key":"alice"}`, err))
		return
	}
	report, err := query.candidates(h.Engine())
	if err != nil {
		fail(w, r, http.StatusBadRequest, err.Error())
		return
	}
	err = report.apply(r.Context(), store.Peek)
	if query.Limit == "" {
		report.Limits = slices.DeleteFunc(report.Limits, func(s KeyState) bool {
			return s.ResetAfter == 0 && s.InFlight == 0 || s.shared && (reset || !s.Refused)
		})
	}
	if err == nil && reset {
		report.Limits = slices.CompactFunc(report.Limits, func(a, b KeyState) bool {
			return a.Limit == b.Limit && a.Stored == b.Stored && a.rate != nil && b.rate != nil
		})
		if err = report.apply(r.Context(), store.Reset); err == nil {
			for _, s := range report.Limits {
				h.Observer.Logger.Info("an operator reset a key", "limit", s.Limit)
			}
		}
	}
	if err != nil {
		fail(w, r, http.StatusServiceUnavailable, err.Error())
		return
	}
	answer(w, report)
}

// candidates lists the keys that a query may mean.
func (q KeyQuery) candidates(engine *rules.Engine) (report KeyReport, err error) {
	limits := engine.Limits()
	if q.Limit != "" {
		l := engine.Limit(q.Limit)
		if l == nil {
			return report, unknownLimit(q.Limit, limits)
		}
		limits = []*rules.Limit{l}
	}
	if q.Key == "" && q.Stored == "" && (q.Limit == "" || !limits[0].Key.Has(config.KeyGlobal)) {
		return report, errors.New("name a caller, such as 192.0.2.7 or alice")
	}
	states := []KeyState{}
	for _, l := range limits {
		keys, err := q.keys(l)
		if len(keys) == 0 && q.Limit != "" {
			return report, err
		}
		if err != nil && len(l.Key) > 1 && q.Limit == "" {
			report.Unchecked = append(report.Unchecked, l.Name)
		}
		for _, key := range keys {
			first := len(states)
			for _, tier := range q.tiers(engine.Settings().Auth, l, key) {
				s := newKeyState(l, key, tier)
				if !slices.ContainsFunc(states[first:], func(other KeyState) bool { return other.Tier == s.Tier }) {
					states = append(states, s)
				}
			}
		}
	}
	report.Limits = states
	return report, nil
}

func unknownLimit(name string, limits []*rules.Limit) error {
	var names []string
	for _, l := range limits[:min(len(limits), 20)] {
		names = append(names, l.Name)
	}
	return fmt.Errorf("no limit is named %q: use one such as %s", name, strings.Join(names, ", "))
}

func (q KeyQuery) keys(l *rules.Limit) (keys []string, err error) {
	if q.Stored != "" {
		return []string{q.Stored}, nil
	}
	host, _, _ := strings.Cut(q.Key, "/")
	if addr, ok := clientip.ParseAddr(host); ok && !slices.ContainsFunc(l.Key, neverLacking) {
		keys = append(keys, l.AddressKey(addr))
	}
	key, err := l.StoredKey(q.Key)
	if err == nil && !slices.Contains(keys, key) {
		keys = append(keys, key)
	}
	return keys, err
}

func neverLacking(part config.KeyPart) bool {
	return part.Kind == config.KeyGlobal || part.Kind == config.KeyGiven || part.Kind == config.KeyPath
}

// tiers lists those that a key's user may be in. The store does not know: API keys say,
// but a JWT can name any.
func (q KeyQuery) tiers(auth config.Auth, l *rules.Limit, stored string) (tiers []string) {
	if q.Tier != "" {
		return []string{q.Tier}
	}
	user := maps.Collect(storekey.KeyParts(stored))[config.KeyUser.String()]
	for _, key := range auth.APIKeys {
		if key.User == user {
			tiers = append(tiers, key.Tier)
		}
	}
	if tiers != nil {
		return tiers
	}
	if auth.JWT != nil && user != "" || !l.Key.Has(config.KeyUser) {
		tiers = slices.Sorted(maps.Keys(l.Tiers))
	}
	return append([]string{""}, tiers...)
}

func newKeyState(l *rules.Limit, key, tier string) KeyState {
	allowance := l.AllowanceOf(key, tier)
	s := KeyState{
		Limit: l.Name, Stored: key, Shadow: l.Shadow, InFlight: l.InFlightNow(key), InFlightCap: allowance.InFlight,
		rate: allowance.Rate, cost: max(l.Cost, 1), shared: l.Key.Has(config.KeyGlobal),
	}
	if allowance != l.AllowanceOf(key, "") {
		s.Tier = tier
	}
	if s.rate != nil {
		s.Rate, s.Capacity = s.rate.Rule.Rate().String(), s.rate.Rule.Capacity
	}
	s.Refused = s.InFlightCap > 0 && s.InFlight >= s.InFlightCap
	return s
}

// apply peeks at each key and notes what it finds, or resets each.
func (report *KeyReport) apply(ctx context.Context, verb store.Verb) error {
	for i := range report.Limits {
		s := &report.Limits[i]
		if s.rate == nil {
			continue
		}
		ops := []store.Op{{Limit: s.rate, Key: s.Stored, Verb: verb, Cost: s.cost}}
		outcome, err := store.Apply(ctx, ops)
		if err != nil {
			return err
		}
		if report.Degraded = report.Degraded || outcome.Degraded; verb == store.Peek {
			s.note(&ops[0], outcome.Now)
		}
	}
	return nil
}

func (s *KeyState) note(op *store.Op, now int64) {
	s.Remaining, s.ResetAfter = op.Remaining, store.Seconds(op.ResetAfter)
	if !op.Allowed {
		s.Refused, s.RetryAfter = true, store.Seconds(op.Wait)
		s.Until = time.Unix(store.Seconds(store.Micros(now)+op.Wait), 0).UTC()
	}
}
