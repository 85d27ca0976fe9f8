package lookup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store/storekey"
)

// Query names a caller, by Key or by Stored.
type Query struct {
	// Limit narrows the query. Without it, the answer has every limit that holds use by the caller.
	Limit string `json:"limit,omitempty"`
	// Key is as an operator writes it, or as a report shows it. An address also finds the
	// requests that lacked a limit's key.
	Key string `json:"key,omitempty"`
	// Stored is the key as the store has it.
	Stored string `json:"stored,omitempty"`
	// Tier chooses the numbers. Without it, the answer has each tier that the caller may be in.
	Tier string `json:"tier,omitempty"`
}

// QueryError is a query that names no limit or no key.
type QueryError struct{ error }

// resolved is the keys that a query may mean.
type resolved struct {
	keys      []rules.LimitKey
	caller    rules.Caller
	address   string // the caller's, or its IPv6 group
	unchecked []string
	unknown   []string // limits that count the caller by its address or a claim, which the query lacks
}

// Limits returns the policy's limits, and then Envoy's.
func (s Service) Limits() []*rules.Limit {
	if s.Envoy == nil {
		return s.Engine.Limits()
	}
	return slices.Concat(s.Engine.Limits(), s.Envoy.Limits())
}

// Limit returns the limit with a name, or a QueryError.
func (s Service) Limit(name string) (*rules.Limit, error) {
	var names []string
	for _, l := range s.Limits() {
		if l.Name == name {
			return l, nil
		}
		names = append(names, l.Name)
	}
	return nil, QueryError{fmt.Errorf("no limit is named %q: use one such as %s", name, strings.Join(names[:min(len(names), 20)], ", "))}
}

// Key returns the one stored key of a limit that an operator's text names.
func (s Service) Key(l *rules.Limit, text string) (string, error) {
	switch {
	case s.Keyless[l.Name]:
		return "", nil
	case text == "" && !l.Key.Has(config.KeyGlobal) && !l.Key.Has(config.KeyGiven):
		return "", QueryError{fmt.Errorf("limit %q: the key is empty", l.Name)}
	}
	key, err := s.readKey(l, text)
	if err != nil {
		return "", QueryError{err}
	}
	return key, nil
}

func (s Service) readKey(l *rules.Limit, text string) (string, error) {
	kinds, values := storedParts(l, text)
	if kinds == nil {
		key, err := l.StoredKey(text)
		return cmp.Or(s.keyOfMember(l, text, key), key), err
	}
	var key []byte
	asWritten := false // whether StoredKey cannot read these values
	for i, kind := range kinds {
		asWritten = asWritten || kind != l.Key[i].Kind.String() || i < len(kinds)-1 && strings.Contains(values[i], ",")
		switch prefix := s.Engine.Settings().IPv6Prefix; {
		case kind == storekey.KindIP:
			address, err := config.Key{{Kind: config.KeyIP}}.Split(values[i], prefix)
			if err != nil {
				return "", fmt.Errorf("limit %q: %w", l.Name, err)
			}
			key = storekey.AppendAddressKey(key, netip.MustParseAddr(address[0]).Unmap(), prefix) // Split has parsed it
		case values[i] == "" && kind != storekey.KindGlobal:
			return "", fmt.Errorf("limit %q: the key's %s is empty", l.Name, kind)
		default:
			key = storekey.AppendKey(key, kind, values[i])
		}
	}
	if asWritten {
		return string(key), nil
	}
	return l.StoredKey(strings.Join(values, ","))
}

// byClaims reports whether a limit counts groups of users, such as organisations.
func byClaims(l *rules.Limit) bool {
	return !slices.ContainsFunc(l.Key, func(part config.KeyPart) bool { return part.Kind != config.KeyClaim })
}

// keyOfMember lets a user with an API key stand for its organisation, unless the same
// text, read as the key literal, is an organisation's name. Otherwise it returns "".
func (s Service) keyOfMember(l *rules.Limit, user, literal string) string {
	isLiteral := func(apiKey config.APIKey) bool { return countedUnder(rules.LimitKey{Limit: l, Key: literal}, apiKey) }
	if byClaims(l) && !slices.ContainsFunc(s.Engine.Settings().Auth.APIKeys, isLiteral) {
		for _, key := range s.keysOf(&resolved{caller: rules.Caller{User: user}}) {
			if key.Limit == l {
				return key.Key
			}
		}
	}
	return ""
}

// storedParts splits text that has the kinds of a limit's key, as "ip:192.0.2.7" does, and
// otherwise returns nothing. An address stands for any part that a request lacks.
func storedParts(l *rules.Limit, text string) (kinds, values []string) {
	for kind, value := range storekey.KeyParts(text) {
		if len(kinds) == len(l.Key) || kind != l.Key[len(kinds)].Kind.String() && kind != storekey.KindIP {
			return nil, nil
		}
		kinds, values = append(kinds, kind), append(values, value)
	}
	if len(kinds) < len(l.Key) || l.Key.Has(config.KeyGiven) || !strings.Contains(text, ":") {
		return nil, nil
	}
	return kinds, values
}

func (s Service) resolve(q Query) (found resolved, err error) {
	text := cmp.Or(q.Stored, q.Key)
	found.readCaller(text)
	limits := s.Limits()
	if q.Limit != "" {
		l, err := s.Limit(q.Limit)
		if err != nil {
			return found, err
		}
		if limits = []*rules.Limit{l}; q.Stored != "" || text == "" && slices.Contains([]config.KeyKind{config.KeyGlobal, config.KeyGiven}, l.Key[0].Kind) {
			global, _ := s.Key(l, "")
			found.keys = []rules.LimitKey{{Limit: l, Key: cmp.Or(q.Stored, global)}}
			return found, nil
		}
	}
	if text == "" {
		return found, QueryError{errors.New("name a caller, such as 192.0.2.7 or alice")}
	}
	ofCaller := s.keysOf(&found)
	for _, l := range limits {
		keys := slices.DeleteFunc(slices.Clone(ofCaller), func(key rules.LimitKey) bool { return key.Limit != l })
		add := func(key string) {
			if !slices.ContainsFunc(keys, func(known rules.LimitKey) bool { return known.Key == key }) {
				keys = append(keys, rules.LimitKey{Limit: l, Key: key})
			}
		}
		key, err := s.Key(l, text)
		switch {
		case q.Limit != "" && byClaims(l) && err == nil && found.address == "": // only one organisation is meant
			keys = []rules.LimitKey{{Limit: l, Key: key}}
		case err == nil && (q.Limit != "" || !l.Key.Has(config.KeyGlobal)): // keysOf knows whom a global limit exempts
			add(key)
		case err != nil && q.Limit != "" && len(keys) == 0:
			return found, err
		case err != nil && q.Limit == "" && len(l.Key) > 1 && len(keys) == 0:
			found.unchecked = append(found.unchecked, l.Name)
		}
		if l.Key.Has(config.KeyGiven) && q.Limit == "" && !s.Keyless[l.Name] { // such a key is often the bare address or user
			add(cmp.Or(found.caller.User, found.address, text))
		}
		found.keys = append(found.keys, keys...)
	}
	return found, nil
}

// keysOf lists the keys that hold a caller, with the claims of each of the user's API keys.
// A key of claims alone is shared with the others who have those claims.
func (s Service) keysOf(r *resolved) (keys []rules.LimitKey) {
	auth := s.Engine.Settings().Auth
	var callers []rules.Caller
	for _, apiKey := range auth.APIKeys {
		if apiKey.User == r.caller.User {
			callers = append(callers, rules.Caller{Addr: r.caller.Addr, User: apiKey.User, Tier: apiKey.Tier, Claims: apiKey.Claims})
		}
	}
	claimsUnknown := callers == nil && auth.JWT != nil
	if callers == nil {
		callers = append(callers, r.caller)
	}
	for _, caller := range callers {
		known, unknown := s.Engine.KeysOf(caller)
		for _, key := range known {
			key.Shared = key.Shared || !caller.Addr.IsValid() && !key.Limit.Key.Has(config.KeyUser)
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
		for _, l := range unknown {
			if kind := l.Key[0].Kind; len(l.Key) == 1 && !l.Shadow && (kind == config.KeyIP || kind == config.KeyClaim && claimsUnknown) && !slices.Contains(r.unknown, l.Name) {
				r.unknown = append(r.unknown, l.Name)
			}
		}
	}
	return keys
}

// readCaller finds the address and the user in a stored key, or takes bare text for one of them.
func (r *resolved) readCaller(text string) {
	parts := maps.Collect(storekey.KeyParts(text))
	address := cmp.Or(parts[storekey.KindIP], text)
	host, _, _ := strings.Cut(address, "/")
	if addr, ok := clientip.ParseAddr(host); ok && !strings.Contains(address, ",") {
		r.caller.Addr, r.address = addr, address
	}
	if r.caller.User = parts[storekey.KindUser]; r.caller.User == "" && r.address == "" {
		r.caller.User = text
	}
}

// tiers lists those that a key's user may be in. The store does not know: API keys say,
// but a JWT can name any.
func (s Service) tiers(q Query, key rules.LimitKey) (tiers []string) {
	if q.Tier != "" {
		return []string{q.Tier}
	}
	auth, user := s.Engine.Settings().Auth, maps.Collect(storekey.KeyParts(key.Key))[storekey.KindUser]
	for _, apiKey := range auth.APIKeys {
		if countedUnder(key, apiKey) {
			tiers = append(tiers, apiKey.Tier)
		}
	}
	if tiers != nil {
		return tiers
	}
	if auth.JWT != nil && user != "" || !key.Limit.Key.Has(config.KeyUser) {
		tiers = slices.Sorted(maps.Keys(key.Limit.Tiers))
	}
	return append([]string{""}, tiers...)
}

// countedUnder reports whether a key names an API key's user or claims, and no others.
func countedUnder(key rules.LimitKey, apiKey config.APIKey) (named bool) {
	i := 0
	for kind, value := range storekey.KeyParts(key.Key) {
		if i < len(key.Limit.Key) && (kind == storekey.KindUser || kind == config.KeyClaim.String()) {
			own := apiKey.User
			if kind != storekey.KindUser {
				own = apiKey.Claims[key.Limit.Key[i].Name]
			}
			if named = own == value; !named {
				return false
			}
		}
		i++
	}
	return named
}
