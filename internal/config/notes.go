package config

import (
	"fmt"
	"slices"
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
			if s.API.Listen != "" && needs&beyond.need != 0 {
				note(l.At, "limit %q cannot work through forward-auth: %s", l.Name, beyond.why)
			}
		}
		if s.Gateway.Listen != "" && !authenticates && needs&NeedsUser != 0 {
			note(l.At, "limit %q has key: user, but no route has auth, so the gateway counts every request under its address", l.Name)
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
	if s.Auth.APIKeys == nil {
		for _, r := range s.Routes {
			if r.Auth == AuthAPIKey {
				note(r.At, "route %q asks for an API key, but auth has none, so it refuses everyone; make one with weir api-key new", r.Name())
			}
		}
	}
	return notes
}
