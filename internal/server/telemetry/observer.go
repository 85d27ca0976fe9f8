// Package telemetry is a server's logs and metrics. Neither holds a limit's key, a header,
// a query or a body, and no label comes from a client.
package telemetry

import (
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store/memory"
)

// Observer lasts as long as the server, across reloads. It is safe for concurrent use.
type Observer struct {
	Logger   *slog.Logger
	Registry *prometheus.Registry
	Started  time.Time

	level    slog.LevelVar
	settings atomic.Pointer[config.Log]
	watcher  atomic.Pointer[Watcher]
	health   atomic.Pointer[func() StoreHealth]
	policy   atomic.Pointer[PolicyState]

	limits    table[meter]
	routes    table[statusCounts]
	thinners  table[thinner]
	durations prometheus.Histogram
	reloads   *prometheus.CounterVec
	forbidden prometheus.Counter
}

// Watcher is told who is refused, which metrics and logs do not say.
type Watcher interface {
	Refused(limit, key string, shadow bool)
	Guessed(login, account string, refused bool)
}

// StoreHealth is the state of the store.
type StoreHealth struct {
	Kind    string    `json:"kind"` // memory or redis
	Up      bool      `json:"healthy"`
	Address string    `json:"address,omitempty"`
	Outage  string    `json:"outage,omitempty"` // what decides while it is down
	Since   time.Time `json:"since,omitzero"`
	Error   string    `json:"error,omitempty"`
	// Outages and Degraded count outages, and the decisions made during them.
	Outages  uint64 `json:"outages"`
	Degraded uint64 `json:"degraded"`

	// SaveError says why the state folder cannot be written, and SaveFailingSince since when.
	SaveError        string    `json:"save_error,omitempty"`
	SaveFailingSince time.Time `json:"save_failing_since,omitzero"`

	Tables []memory.Stats `json:"-"`
}

// PolicyState says when the policy in force was loaded, and why a later one was not.
type PolicyState struct {
	Loaded time.Time `json:"loaded"`
	Error  string    `json:"error,omitempty"`
}

// New writes logs to w. Their format is fixed from here on.
func New(w io.Writer, settings config.Log) *Observer {
	o := &Observer{Registry: prometheus.NewRegistry(), Started: time.Now()}
	options := &slog.HandlerOptions{Level: &o.level}
	if o.Logger = slog.New(slog.NewTextHandler(w, options)); settings.JSON {
		o.Logger = slog.New(slog.NewJSONHandler(w, options))
	}
	o.adopt(settings)
	o.durations = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "weir_request_duration_seconds", Help: "Time from a request's headers to the end of its response.",
		Buckets: []float64{.0005, .001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
	})
	o.reloads = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "weir_reloads_total", Help: "Reloads of the policy."}, []string{"result"})
	o.reloads.WithLabelValues("applied")
	o.reloads.WithLabelValues("rejected")
	o.forbidden = prometheus.NewCounter(prometheus.CounterOpts{Name: "weir_forbidden_total", Help: "Requests that got 403 for a ban or for deny."})
	o.Registry.MustRegister(o.forbidden, o.durations, o.reloads, collector{o},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return o
}

func (o *Observer) adopt(settings config.Log) {
	o.level.Set(settings.Level)
	o.settings.Store(&settings)
	o.policy.Store(&PolicyState{Loaded: time.Now()})
}

// Reloaded notes a new policy, or with an error that the old one stays. The caller logs either.
func (o *Observer) Reloaded(settings *config.Settings, err error) {
	if err != nil {
		o.reloads.WithLabelValues("rejected").Inc()
		o.policy.Store(&PolicyState{Loaded: o.Policy().Loaded, Error: err.Error()})
		return
	}
	o.reloads.WithLabelValues("applied").Inc()
	o.adopt(settings.Log)
}

// Policy describes the latest reload.
func (o *Observer) Policy() PolicyState { return *o.policy.Load() }

// Watch sets the one Watcher.
func (o *Observer) Watch(w Watcher) { o.watcher.Store(&w) }

// Guessed tells the Watcher of a login attempt that failed or was refused.
func (o *Observer) Guessed(login, account string, refused bool) {
	if w := o.watcher.Load(); w != nil {
		(*w).Guessed(login, account, refused)
	}
}

// WatchStore says how to ask after the store.
func (o *Observer) WatchStore(health func() StoreHealth) { o.health.Store(&health) }

// Store returns the store's health.
func (o *Observer) Store() StoreHealth {
	if health := o.health.Load(); health != nil {
		return (*health)()
	}
	return StoreHealth{Kind: "memory", Up: true}
}

// Counts is what one limit has decided since the start.
type Counts struct {
	Admitted    uint64 `json:"admitted"`
	Refused     uint64 `json:"refused"`
	WouldRefuse uint64 `json:"would_refuse"` // in shadow mode
}

type meter struct {
	observer                       *Observer
	limit                          string
	admitted, refused, wouldRefuse atomic.Uint64
}

// Meter returns the counters of a limit, whose name must come from a policy.
func (o *Observer) Meter(limit string) rules.Meter { return o.meter(limit) }

func (o *Observer) meter(limit string) *meter {
	return o.limits.get(limit, func() *meter { return &meter{observer: o, limit: limit} })
}

// Counts returns the counts of every limit that has had a Meter.
func (o *Observer) Counts() map[string]Counts {
	all := map[string]Counts{}
	o.limits.each(func(limit string, m *meter) {
		all[limit] = Counts{m.admitted.Load(), m.refused.Load(), m.wouldRefuse.Load()}
	})
	return all
}

func (m *meter) Admitted() { m.admitted.Add(1) }

func (m *meter) Refused(key string, shadow bool) {
	if shadow {
		m.wouldRefuse.Add(1)
	} else {
		m.refused.Add(1)
	}
	if w := m.observer.watcher.Load(); w != nil && key != "" {
		(*w).Refused(m.limit, key, shadow)
	}
}

// table holds a value for each of a few names, made at first use.
type table[T any] struct{ values sync.Map }

func (t *table[T]) get(name string, build func() *T) *T {
	value, ok := t.values.Load(name)
	if !ok {
		value, _ = t.values.LoadOrStore(name, build())
	}
	return value.(*T)
}

func (t *table[T]) each(visit func(name string, value *T)) {
	for name, value := range t.values.Range {
		visit(name.(string), value.(*T))
	}
}
