package rules

import (
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/usage"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/lease"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/store/storekey"
	"github.com/weir/weir/internal/store/waitqueue"
)

// Limit is a limit of the policy, bound to a store.
type Limit struct {
	*config.Limit
	Index int // in the settings
	Meter Meter
	*traffic

	needs      config.Needs // less NeedsEnd: without it, a limit's rate still applies
	ipv6Prefix int
	exempt     exemptions
	source     *usage.Source // where an answer's body states its cost, or nil
	settles    bool          // the cost depends on the answer
	// byAddress marks a limit that a failed authentication spends.
	byAddress bool
	// dependsOnCaller marks a limit that may treat a request differently once it is authenticated.
	dependsOnCaller bool

	store          store.Store
	leases         *lease.Keeper
	tables         []*store.Limit // one binding of each table of counts
	bans           *store.Limit   // nil without ban_for
	base           Allowance
	tiers          map[string]Allowance // by the name in lower case
	knownTiers     map[string]bool      // of all limits
	overrides      map[string]Allowance // by stored key
	controls       *controls.Set
	boundOverrides sync.Map // from a stored key to its *boundOverride
	monitor        Monitor
}

// traffic is a limit's requests on this instance. It passes from policy to policy with the limit's name.
type traffic struct {
	queue    waitqueue.Queue
	inFlight atomic.Int64
}

func (e *Engine) newLimit(from *config.Limit, st store.Store) (*Limit, error) {
	l := &Limit{
		Limit: from, Meter: noMeter{}, needs: from.Needs() &^ config.NeedsEnd, ipv6Prefix: e.settings.IPv6Prefix, exempt: newExemptions(from.Exempt),
		store: st, leases: e.leases, tiers: map[string]Allowance{}, knownTiers: e.tiers, overrides: map[string]Allowance{},
		controls: e.options.Controls, monitor: e.options.Monitor,
	}
	if _, inMemory := st.(*memory.Store); l.PerInstance && !inMemory {
		l.store = e.local
	}
	if l.CostFrom.LLM {
		l.source = usage.LLM
	} else if l.CostFrom.JSONPath != "" {
		l.source = usage.JSONPath(l.CostFrom.JSONPath)
	}
	l.settles = l.needs&(config.NeedsStatus|config.NeedsResponseHeader|config.NeedsResponseBody) != 0
	l.byAddress = l.Key.Has(config.KeyIP) && l.needs&(config.NeedsUser|config.NeedsBody) == 0
	l.dependsOnCaller = l.Key.NamesCaller() || l.Tiers != nil || l.exempt.nameUsers() || e.exempt.nameUsers()
	return l, l.bindAll()
}

// StoredKey returns the key that requests are counted under, from the key as an operator
// or an API caller writes it: an address for ip, a name for user, values with commas
// between for a list, and anything for global.
func (l *Limit) StoredKey(text string) (string, error) {
	key, _, err := l.ParseKey(text)
	return key, err
}

// ParseKey is StoredKey that also returns the address and the user that the key names, if any.
func (l *Limit) ParseKey(text string) (stored string, caller Caller, err error) {
	if l.Key[0].Kind == config.KeyGiven {
		return l.fold(l.Key[0], text), caller, nil
	}
	values, err := l.Key.Split(text, l.ipv6Prefix)
	if err != nil {
		return "", caller, fmt.Errorf("limit %q: %w", l.Name, err)
	}
	var key []byte
	for i, part := range l.Key {
		switch value := values[i]; part.Kind {
		case config.KeyIP:
			caller.Addr = netip.MustParseAddr(value).Unmap() // Split has parsed it
			key = storekey.AppendAddressKey(key, caller.Addr, l.ipv6Prefix)
		case config.KeyPath:
			key = l.appendPart(key, part, readPath(value).main)
		case config.KeyUser:
			caller.User = value
			fallthrough
		default:
			key = l.appendPart(key, part, value)
		}
	}
	return string(key), caller, nil
}

// AddressKey returns the key of a client that lacks every part of the limit's key.
func (l *Limit) AddressKey(addr netip.Addr) string {
	var key []byte
	for range l.Key {
		key = storekey.AppendAddressKey(key, addr, l.ipv6Prefix)
	}
	return string(key)
}

func (l *Limit) appendPart(key []byte, part config.KeyPart, value string) []byte {
	if part.Kind == config.KeyGlobal {
		value = ""
	}
	return storekey.AppendKey(key, part.Kind.String(), l.fold(part, value))
}

// fold gives one spelling to the values that mean the same.
func (l *Limit) fold(part config.KeyPart, value string) string {
	if part == (config.KeyPart{Kind: config.KeyHeader, Name: "Authorization"}) {
		// Its scheme may be in any case, with any amount of space after it.
		if end := strings.IndexAny(value, " \t"); end >= 0 {
			value = strings.ToLower(value[:end]) + " " + strings.TrimSpace(value[end:])
		}
	}
	if l.NormalizeEmail && part.Kind != config.KeyPath {
		return normalizeEmail(value)
	}
	if l.IgnoreCase {
		return foldCase(strings.TrimSpace(value))
	}
	return value
}
