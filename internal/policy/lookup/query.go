package lookup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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
func Key(l *rules.Limit, text string) (string, error) {
	if isStoredKey(l, text) {
		return text, nil
	}
	key, err := l.StoredKey(text)
	if err != nil {
		return "", QueryError{err}
	}
	return key, nil
}

// isStoredKey reports whether text has the kinds of a limit's key, as "ip:192.0.2.7" does.
// An address stands for any part that a request lacks.
func isStoredKey(l *rules.Limit, text string) bool {
	parts := 0
	for kind := range storekey.KeyParts(text) {
		if parts == len(l.Key) || kind != l.Key[parts].Kind.String() && kind != storekey.KindIP {
			return false
		}
		parts++
	}
	return parts == len(l.Key) && strings.Contains(text, ":")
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
			global, _ := l.StoredKey("")
			found.keys = []rules.LimitKey{{Limit: l, Key: cmp.Or(q.Stored, global)}}
			return found, nil
		}
	}
	if text == "" {
		return found, QueryError{errors.New("name a caller, such as 192.0.2.7 or alice")}
	}
	ofCaller, _ := s.Engine.KeysOf(found.caller)
	for _, l := range limits {
		var keys []string
		if i := slices.IndexFunc(ofCaller, func(key rules.LimitKey) bool { return key.Limit == l }); i >= 0 {
			keys = append(keys, ofCaller[i].Key)
		}
		key, err := Key(l, text)
		switch {
		case err == nil && (q.Limit != "" || !l.Key.Has(config.KeyGlobal)): // KeysOf knows whom a global limit exempts
			keys = append(keys, key)
		case err != nil && q.Limit != "" && keys == nil:
			return found, err
		case err != nil && q.Limit == "" && len(l.Key) > 1:
			found.unchecked = append(found.unchecked, l.Name)
		}
		if l.Key.Has(config.KeyGiven) && q.Limit == "" { // such a key is often the bare address or user
			keys = append(keys, cmp.Or(found.caller.User, found.address, text))
		}
		for _, key := range slices.Compact(keys) {
			found.keys = append(found.keys, rules.LimitKey{Limit: l, Key: key})
		}
	}
	return found, nil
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
		if apiKey.User == user {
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
