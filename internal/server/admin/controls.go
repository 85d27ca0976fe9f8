package admin

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/lookup"
)

// BanCall adds or removes a ban.
type BanCall struct {
	Target string `json:"target"`
	TermCall
	// Force allows a ban that covers a trusted proxy or a large part of the internet.
	Force bool `json:"force,omitempty"`
}

// OverrideCall sets or removes an override.
type OverrideCall struct {
	Limit    string `json:"limit"`
	Key      string `json:"key"`
	Rate     string `json:"rate,omitempty"`
	Burst    int64  `json:"burst,omitempty"`
	InFlight int64  `json:"in_flight,omitempty"`
	TermCall
}

// TermCall is the length of a ban or an override, such as "1h", and the reason for a change.
type TermCall struct {
	For    string `json:"for,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Bans answers GET /v1/bans.
type Bans struct {
	Bans []*controls.Ban `json:"bans"`
}

// Overrides answers GET /v1/overrides.
type Overrides struct {
	Overrides []*controls.Override `json:"overrides"`
}

const (
	banExample      = `{"target":"192.0.2.0/24","for":"1h","reason":"scraping"}`
	overrideExample = `{"limit":"api","key":"alice","rate":"500/min","for":"7d"}`
)

// list is as fresh as the store allows. In an outage it shows what is in force here.
func (h *handler) list(r *http.Request) ([]*controls.Ban, []*controls.Override) {
	set := h.Policy().Controls
	_ = set.Refresh(r.Context()) // the copy stands
	return set.List()
}

func (h *handler) listBans(w http.ResponseWriter, r *http.Request) {
	bans, _ := h.list(r)
	answer(w, Bans{bans})
}

func (h *handler) listOverrides(w http.ResponseWriter, r *http.Request) {
	_, overrides := h.list(r)
	answer(w, Overrides{overrides})
}

func (c TermCall) term(set *controls.Set) (controls.Term, error) {
	var length time.Duration
	if c.For != "" {
		var err error
		if length, err = algo.ParseSpan(c.For); err != nil || length < time.Second || length > algo.MaxWindow {
			return controls.Term{}, badCall{fmt.Errorf("%q is not a length of time from a second to ten years: write one such as 1h or 7d, or leave it out for no end", c.For)}
		}
	}
	return set.NewTerm(length, c.Reason), nil
}

func (h *handler) addBan(r *http.Request, c BanCall) (ban controls.Ban, err error) {
	policy := h.Policy()
	var network netip.Prefix
	if ban.Target, network, err = controls.ParseTarget(c.Target); err != nil {
		return ban, badCall{err}
	}
	if ban.Term, err = c.term(policy.Controls); err != nil {
		return ban, err
	}
	if err := checkReach(network, policy.Engine.Settings()); err != nil && !c.Force {
		return ban, err
	}
	if err = policy.Controls.AddBan(r.Context(), ban); err == nil {
		h.Observer.Logger.Info("an operator added a ban", "target", ban.Target, "until", end(ban.Until), "reason", c.Reason)
	}
	return ban, err
}

var errNeedsForce = errors.New("to ban it all the same, confirm it (on the command line, with --force)")

// The widest ranges that can be one organisation's.
const widestIPv4, widestIPv6 = 8, 16

func checkReach(network netip.Prefix, settings *config.Settings) error {
	proxies := slices.Concat(settings.TrustedProxies, settings.Gateway.ProxyProtocol)
	switch i := slices.IndexFunc(proxies, network.Overlaps); {
	case settings.OnlyEnvoy():
		return fmt.Errorf("this server decides only for Envoy, whose limits no ban reaches: %w", errNeedsForce)
	case !network.IsValid():
	case network.Bits() < widestIPv4 || network.Addr().Is6() && network.Bits() < widestIPv6:
		return fmt.Errorf("%s covers everyone, or a large part of the internet: %w", network, errNeedsForce)
	case i >= 0:
		return fmt.Errorf("%s covers a trusted proxy, in %s: %w", network, proxies[i], errNeedsForce)
	}
	return nil
}

func (h *handler) removeBan(r *http.Request, c BanCall) (ban controls.Ban, err error) {
	set := h.Policy().Controls
	var network netip.Prefix
	if ban.Target, network, err = controls.ParseTarget(c.Target); err != nil {
		return ban, badCall{err}
	}
	switch err = set.RemoveBan(r.Context(), ban.Target); {
	case err == nil:
		h.Observer.Logger.Info("an operator removed a ban", "target", ban.Target, "reason", c.Reason)
	case errors.Is(err, controls.ErrNotFound):
		err = fmt.Errorf("a ban on %s: %w", ban.Target, err)
		if other := set.Ban(network.Addr(), ""); other != nil {
			err = fmt.Errorf("%w, but there is one on %s", err, other.Target)
		}
	}
	return ban, err
}

func (h *handler) setOverride(r *http.Request, c OverrideCall) (o controls.Override, err error) {
	policy := h.Policy()
	l, err := policy.Limit(c.Limit)
	if err != nil {
		return o, err
	}
	key, err := policy.Key(l, c.Key)
	if err != nil {
		return o, err
	}
	o = controls.Override{Limit: l.Name, Key: lookup.Label(l, key), Rate: strings.ToLower(strings.TrimSpace(c.Rate)), Burst: c.Burst, InFlight: c.InFlight}
	if o.Term, err = c.term(policy.Controls); err != nil {
		return o, err
	}
	if min(o.Burst, o.InFlight) < 0 || o.Rate == "" && o.Burst+o.InFlight == 0 {
		return o, badCall{errors.New("give a rate such as 500/min or unlimited, or a burst or in_flight of 1 or more")}
	}
	if err := l.CheckOverride(&o); err != nil {
		return o, badCall{err}
	}
	if err = policy.Controls.SetOverride(r.Context(), key, o); err == nil {
		h.Observer.Logger.Info("an operator set an override", "limit", o.Limit, "key", lookup.Loggable(l, key), "allows", allowance(&o), "until", end(o.Until), "reason", c.Reason)
	}
	return o, err
}

// removeOverride also takes the key as the list shows it, which works for a masked key and
// for a limit that the policy no longer has.
func (h *handler) removeOverride(r *http.Request, c OverrideCall) (*controls.Override, error) {
	policy := h.Policy()
	_, listed := h.list(r)
	var found *controls.Override
	l, _ := policy.Limit(c.Limit)
	if l != nil {
		if key, err := policy.Key(l, c.Key); err == nil {
			found = policy.Controls.Override(l.Name, key)
		}
	}
	listed = slices.DeleteFunc(listed, func(o *controls.Override) bool { return o.Limit != c.Limit || o.Key != c.Key })
	if found == nil && len(listed) > 1 && l != nil {
		return nil, badCall{fmt.Errorf("%d overrides of %q are shown with that key: give the whole key", len(listed), c.Limit)}
	} else if found == nil && len(listed) > 0 {
		found = listed[0]
	}
	err := controls.ErrNotFound
	if found != nil {
		err = policy.Controls.RemoveOverride(r.Context(), found)
	}
	if errors.Is(err, controls.ErrNotFound) {
		return nil, fmt.Errorf("an override of %q for that key: %w", c.Limit, err)
	} else if err == nil {
		h.Observer.Logger.Info("an operator removed an override", "limit", found.Limit, "key", lookup.Loggable(l, found.Key), "reason", c.Reason)
	}
	return found, err
}
