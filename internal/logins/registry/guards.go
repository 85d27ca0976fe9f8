// Package registry makes a login guard for each entry of logins, for the gateway, the API
// and the admin listener to share. Their state is in the store, so a Set is made anew
// at each reload and forgets nothing.
package registry

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/login"
)

// PassPath is where the gateway redeems passes.
const PassPath = "/.weir/pass"

// Options is what guards need beside the settings.
type Options struct {
	Store    store.Store
	Secret   []byte
	Observer *telemetry.Observer
	// Previous is the Set that a reload replaces, or nil.
	Previous *Set
	// Now dates challenges. The default is time.Now.
	Now func() time.Time
}

// Set holds the guards of one policy. It never changes.
type Set struct {
	Options
	Logins  []config.Login
	entries []*Entry
	metrics *metrics
	shared  bool // the secret is being compared with other instances'
}

// Entry is one login. Its Begin, BeginCode and Finish are the guard's, with metrics and logs.
type Entry struct {
	Settings   *config.Login
	Guard      *login.Guard
	Challenger *challenge.Challenger

	set    *Set
	recent *recent
}

// New makes the guards. On a shared store it fails if another instance has a different
// secret, and goes on checking that until ctx ends.
func New(ctx context.Context, settings *config.Settings, options Options) (*Set, error) {
	s := &Set{Options: options, Logins: settings.Logins}
	if s.Now == nil {
		s.Now = time.Now
	}
	if s.Previous != nil {
		s.metrics, s.shared = s.Previous.metrics, s.Previous.shared
	} else {
		s.metrics = newMetrics(s.Observer.Registry)
	}
	for i := range settings.Logins {
		entry, err := s.newEntry(&settings.Logins[i], cmp.Or(settings.Store.MemoryCap, store.DefaultMaxBytes))
		if err != nil {
			return nil, err
		}
		s.entries = append(s.entries, entry)
	}
	s.Previous = nil // so that it can be collected
	if settings.Store.URL != "" && len(s.entries) > 0 && !s.shared {
		if err := login.ShareSecret(ctx, s.Store, s.Secret, s.Observer.Logger); err != nil {
			return nil, err
		}
		s.shared = true
	}
	return s, nil
}

func (s *Set) newEntry(settings *config.Login, memoryCap int64) (e *Entry, err error) {
	e = &Entry{Settings: settings, set: s, recent: newRecent()}
	if s.Previous != nil && s.Previous.Get(settings.Name) != nil {
		e.recent = s.Previous.Get(settings.Name).recent
	}
	options := login.Options{
		Store: s.Store, Secret: s.Secret, MemoryCap: memoryCap,
		Policy: settings.Policy, Shadow: settings.Shadow, OnAttack: s.noteAttack,
	}
	if settings.Names == wordpressNames {
		options.Fold = func(account string) string {
			folded, _ := foldWordPress(account)
			return folded
		}
	}
	if e.Guard, err = login.New(settings.Name, options); err != nil {
		return nil, err
	}
	if e.Challenger, err = challenge.New(settings.Challenge, s.Secret, settings.Name, s.Now); err != nil {
		return nil, fmt.Errorf("login %q: %w", settings.Name, err)
	}
	s.metrics.attacks.WithLabelValues(settings.Name) // so that an alert on its rise sees the first
	return e, nil
}

// All returns the logins in the policy's order.
func (s *Set) All() []*Entry { return s.entries }

// Get returns the login of that name, or nil.
func (s *Set) Get(name string) *Entry {
	for _, e := range s.entries {
		if e.Settings.Name == name {
			return e
		}
	}
	return nil
}

// Folds reports whether the guard can tell which account the app would take a name for.
func (e *Entry) Folds(account string) bool {
	if e.Settings.Names != wordpressNames {
		return true
	}
	_, sure := foldWordPress(account)
	return sure
}

// PassLink returns the path and query at which the gateway redeems a pass.
func (e *Entry) PassLink(token string) string {
	return PassPath + "?" + url.Values{"login": {e.Settings.Name}, "pass": {token}}.Encode()
}
