package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Note is something valid that may not do what its author expects.
type Note struct {
	Position
	Text string
}

func (n Note) String() string { return fmt.Sprintf("%s: note: %s", n.Position, n.Text) }

// beyondForwardAuth is what a proxy's question does not tell.
var beyondForwardAuth = []struct {
	need Needs
	why  string
}{
	{NeedsBody, "its key is in the request's body"},
	{NeedsStatus, "count_statuses needs the response"},
	{NeedsResponseHeader, "cost_header needs the response"},
	{NeedsResponseBody, "cost_from needs the response"},
	{NeedsEnd, "in_flight needs to see the request end"},
}

// Notes lists the rules that cannot work as the policy stands.
func (s *Settings) Notes() (notes []Note) {
	note := func(at Position, format string, args ...any) {
		notes = append(notes, Note{at, fmt.Sprintf(format, args...)})
	}
	authenticates := slices.ContainsFunc(s.Routes, func(r Route) bool { return r.Auth != 0 })
	for _, l := range s.Limits {
		needs := l.Needs()
		for _, beyond := range beyondForwardAuth {
			if s.API.Listen != "" && needs&beyond.need != 0 && needs&NeedsCaller == 0 {
				note(l.At, "limit %q cannot work through forward-auth: %s", l.Name, beyond.why)
			}
		}
		if s.Gateway.Listen != "" && !authenticates && needs&NeedsUser != 0 {
			note(l.At, "limit %q has key: %s, but no route has auth, so the gateway counts every request under its address", l.Name, l.Key)
		} else if s.Gateway.Listen != "" && s.Auth.JWT == nil && s.keysLackClaim(l.Key) {
			note(l.At, "limit %q has key: %s, but auth has no jwt and no API key has that claim, so the gateway counts every request under its address", l.Name, l.Key)
		}
		if s.Gateway.Listen != "" && !authenticates && l.FairBy.NamesCaller() {
			note(l.At, "limit %q has fair_by: %s, but no route has auth, so the gateway tells callers apart by address", l.Name, l.FairBy)
		}
		if s.API.Listen == "" && needs&NeedsCaller != 0 {
			note(l.At, "limit %q has key: given, but there is no api listener to name it", l.Name)
		}
	}
	for _, l := range s.Logins {
		if s.API.Listen != "" && (l.Form != nil || l.Basic != nil) {
			note(l.At, "login %q cannot work through forward-auth: the guard needs the response", l.Name)
		}
	}
	if len(s.Routes) > 0 && s.Gateway.Listen == "" && s.API.Listen == "" {
		note(s.Routes[0].At, "route %q is not served, as no address is named; add listen: %s", s.Routes[0].Name(), DefaultListen)
	}
	if s.Auth.APIKeys == nil {
		for _, r := range s.Routes {
			if r.Auth == AuthAPIKey {
				note(r.At, "route %q asks for an API key, but auth has none, so it refuses everyone; make one with weir api-key new", r.Name())
			}
		}
	}
	return append(notes, s.misspelledTiers()...)
}

// keysLackClaim reports whether a part of key is a claim that no API key has.
func (s *Settings) keysLackClaim(key Key) bool {
	given := map[string]bool{}
	for _, apiKey := range s.Auth.APIKeys {
		for name := range apiKey.Claims {
			given[name] = true
		}
	}
	return slices.ContainsFunc(key, func(part KeyPart) bool { return part.Kind == KeyClaim && !given[part.Name] })
}

// misspelledTiers passes over a tier that is like no other, since such a one simply gets each limit's own numbers.
func (s *Settings) misspelledTiers() (notes []Note) {
	given, listed := map[string]bool{}, map[string]bool{}
	for _, key := range s.Auth.APIKeys {
		given[strings.ToLower(key.Tier)] = true
	}
	for _, l := range s.Limits {
		for tier := range l.Tiers {
			listed[tier] = true
		}
	}
	unlisted := slices.DeleteFunc(slices.Sorted(maps.Keys(given)), func(tier string) bool { return tier == "" || listed[tier] })
	for _, l := range s.Limits {
		for _, tier := range slices.Sorted(maps.Keys(l.Tiers)) {
			if like := closest(tier, unlisted); like != "" && !given[tier] {
				notes = append(notes, Note{l.At, fmt.Sprintf("limit %q has the tier %q, but the API keys have %q", l.Name, tier, like)})
			}
		}
	}
	return notes
}
