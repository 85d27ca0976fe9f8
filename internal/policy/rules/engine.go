// Package rules turns a request into its route and the checks that decide it, and applies those to
// the store. It knows no transport and no status code: the gateway, forward-auth and the replay fill
// in a Request, and the JSON API a Batch.
package rules

import (
	"sync"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/lease"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/store/waitqueue"
)

// Engine is one policy, bound to a store. It is safe for concurrent use.
type Engine struct {
	settings   *config.Settings
	options    Options
	local      store.Store // for limits with scope: instance
	leases     *lease.Keeper
	routes     index
	routeNames []string
	hasAuth    bool

	limits    []*Limit
	byName    map[string]*Limit
	matches   index
	exempt    exemptions
	tiers     map[string]bool // that some limit lists
	hasQueues bool

	tickets sync.Pool
}

// Options are the parts of an Engine that outlive a policy. All are optional.
type Options struct {
	// Previous is the engine that this one replaces. Its requests in flight still count, and those that wait keep their turns.
	Previous *Engine
	// Meter returns where a limit's decisions are counted.
	Meter   func(limit string) Meter
	Monitor Monitor
	// Controls holds the operators' bans and overrides.
	Controls *controls.Set
	// Local holds the limits with scope: instance while the store is a shared one. The default is not saved.
	Local *memory.Store
	// Clock replaces the system's, for queues and for the ends of bans.
	Clock waitqueue.Clock
}

// Monitor is told of what operators watch for, beyond decisions.
type Monitor interface {
	// Waited is told when a request leaves a limit's queue.
	Waited(limit string, outcome WaitOutcome, took time.Duration)
	// CostMissing is told of a whole answer that did not state its cost.
	CostMissing(limit string)
	// UnknownTier is told of a caller whose tier no limit lists.
	UnknownTier(limit, tier string)
	// Warn takes a constant message, which may come in floods.
	Warn(message string, args ...any)
}

type noMonitor struct{}

func (noMonitor) Waited(string, WaitOutcome, time.Duration) {}
func (noMonitor) CostMissing(string)                        {}
func (noMonitor) UnknownTier(string, string)                {}
func (noMonitor) Warn(string, ...any)                       {}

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
	previous := options.Previous
	if options.Previous = nil; options.Monitor == nil { // or each policy would keep all the earlier ones
		options.Monitor = noMonitor{}
	}
	e := &Engine{settings: settings, options: options, byName: map[string]*Limit{}, tiers: map[string]bool{}, exempt: newExemptions(settings.Exempt)}
	if previous != nil {
		e.leases = previous.leases
	} else {
		e.leases = &lease.Keeper{OnError: func(err error) { options.Monitor.Warn("a place in flight could not be renewed", "error", err) }}
	}
	switch {
	case options.Local != nil:
		e.local = options.Local
	case previous != nil:
		e.local = previous.local
	default:
		e.local = memory.New(memory.Options{Clock: options.Clock})
	}
	e.tickets.New = func() any { return &Ticket{engine: e} }
	for i := range settings.Routes {
		e.routes.add(i, &settings.Routes[i].Match)
		e.routeNames = append(e.routeNames, settings.Routes[i].Name())
		e.hasAuth = e.hasAuth || settings.Routes[i].Auth != 0
	}
	for i := range settings.Limits {
		l, err := e.newLimit(&settings.Limits[i], st)
		if err != nil {
			return nil, err
		}
		l.Index = i
		if options.Meter != nil {
			l.Meter = options.Meter(l.Name)
		}
		l.traffic = &traffic{queue: waitqueue.Queue{Clock: options.Clock}}
		if previous != nil && previous.byName[l.Name] != nil {
			l.traffic = previous.byName[l.Name].traffic
		}
		for tier := range l.Tiers {
			e.tiers[tier] = true
		}
		e.hasQueues = e.hasQueues || l.MaxWait > 0
		e.limits, e.byName[l.Name] = append(e.limits, l), l
		if l.needs&config.NeedsCaller == 0 {
			e.matches.add(i, &l.Match)
		}
	}
	for _, l := range e.limits { // last, since the previous policy shares the queues and stays after an error
		l.queue.SetMaxWaiting(l.MaxQueue)
	}
	return e, nil
}

func (e *Engine) now() time.Time {
	if e.options.Clock != nil {
		return e.options.Clock.Now()
	}
	return time.Now()
}

// HasQueues reports whether some limit has max_wait.
func (e *Engine) HasQueues() bool { return e.hasQueues }

// Settings returns the policy.
func (e *Engine) Settings() *config.Settings { return e.settings }

// Limits returns every limit, in the policy's order.
func (e *Engine) Limits() []*Limit { return e.limits }

// Limit returns the limit with a name, or nil.
func (e *Engine) Limit(name string) *Limit { return e.byName[name] }

// Begin returns an empty Ticket. The caller fills in its Request, and must Close it.
func (e *Engine) Begin() *Ticket { return e.tickets.Get().(*Ticket) }
