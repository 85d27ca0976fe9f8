// Package rules turns a request's attributes into its route and the steps on the store
// that decide it. It knows no transport: the gateway, forward-auth and the replay all
// fill in a Request.
package rules

import (
	"sync"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store"
)

// Engine is one policy, bound to a store. It is safe for concurrent use.
type Engine struct {
	settings   *config.Settings
	routes     index
	routeNames []string
	hasAuth    bool

	limits  []*Limit
	byName  map[string]*Limit
	matches index
	exempt  exemptions

	tickets sync.Pool
}

// Options are the parts of an Engine that outlive a policy. All are optional.
type Options struct {
	// Previous is the engine that this one replaces. Its requests in flight still count.
	Previous *Engine
	// Meter returns where a limit's decisions are counted.
	Meter func(limit string) Meter
}

// Meter is told of one limit's decisions.
type Meter interface {
	Admitted()
	// Refused is also told, with shadow set, what a shadow limit would have refused.
	Refused(key string, shadow bool)
}

type noMeter struct{}

func (noMeter) Admitted()            {}
func (noMeter) Refused(string, bool) {}

// New binds a policy's limits to st.
func New(settings *config.Settings, st store.Store, options Options) (*Engine, error) {
	e := &Engine{settings: settings, byName: map[string]*Limit{}, exempt: newExemptions(settings.Exempt)}
	e.tickets.New = func() any { return &Ticket{engine: e} }
	for i := range settings.Routes {
		e.routes.add(i, &settings.Routes[i].Match)
		e.routeNames = append(e.routeNames, settings.Routes[i].Name())
		e.hasAuth = e.hasAuth || settings.Routes[i].Auth != 0
	}
	for i := range settings.Limits {
		l, err := newLimit(&settings.Limits[i], st, settings.IPv6Prefix)
		if err != nil {
			return nil, err
		}
		l.Index = i
		if options.Meter != nil {
			l.Meter = options.Meter(l.Name)
		}
		if options.Previous != nil && options.Previous.byName[l.Name] != nil {
			l.flights = options.Previous.byName[l.Name].flights
		}
		e.limits, e.byName[l.Name] = append(e.limits, l), l
		if l.needs&config.NeedsCaller == 0 {
			e.matches.add(i, &l.Match)
		}
	}
	return e, nil
}

// Settings returns the policy.
func (e *Engine) Settings() *config.Settings { return e.settings }

// Limits returns every limit, in the policy's order.
func (e *Engine) Limits() []*Limit { return e.limits }

// Limit returns the limit with a name, or nil.
func (e *Engine) Limit(name string) *Limit { return e.byName[name] }

// Begin returns an empty Ticket. The caller fills in its Request, and must Close it.
func (e *Engine) Begin() *Ticket { return e.tickets.Get().(*Ticket) }
