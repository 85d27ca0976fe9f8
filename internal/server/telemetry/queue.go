package telemetry

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
)

var (
	inFlight    = describe("weir_in_flight", "Requests on this instance that hold a place of an in_flight limit.", "limit")
	queueLength = describe("weir_queue_length", "Requests on this instance that wait for their turn.", "limit")
)

// LimitMonitor is the rules.Monitor of a server. It measures places, queues, missing costs and unknown tiers.
type LimitMonitor struct {
	*Observer
	engine                     func() *rules.Engine
	waits                      *prometheus.HistogramVec
	missingCosts, unknownTiers *prometheus.CounterVec
}

// MonitorLimits registers the monitor's metrics, so call it once. engine returns the policy in force, or nil.
func (o *Observer) MonitorLimits(engine func() *rules.Engine) *LimitMonitor {
	counter := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"limit"})
	}
	m := &LimitMonitor{
		Observer: o, engine: engine,
		waits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "weir_queue_wait_seconds", Help: "Time in a limit's queue, by how it ended: served, too_long, dropped or left.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
		}, []string{"limit", "result"}),
		missingCosts: counter("weir_cost_missing_total", "Whole answers that did not state the cost that cost_header or cost_from names."),
		unknownTiers: counter("weir_unknown_tier_total", "Decisions on a caller whose tier no limit lists, and who got the limit's own numbers."),
	}
	o.Registry.MustRegister(m)
	return m
}

// Waited implements rules.Monitor.
func (m *LimitMonitor) Waited(limit string, outcome rules.WaitOutcome, took time.Duration) {
	m.waits.WithLabelValues(limit, string(outcome)).Observe(took.Seconds())
}

// CostMissing implements rules.Monitor.
func (m *LimitMonitor) CostMissing(limit string) {
	m.missingCosts.WithLabelValues(limit).Inc()
	m.Warn("an answer did not state its cost, so the reservation or an estimate was charged", "limit", limit)
}

// UnknownTier implements rules.Monitor. It logs only for debugging, since a tier such as free is often unlisted on purpose.
func (m *LimitMonitor) UnknownTier(limit, tier string) {
	m.unknownTiers.WithLabelValues(limit).Inc()
	if m.level.Level() <= slog.LevelDebug && m.due("unknown tier") {
		m.Logger.Debug("no limit lists the caller's tier", "limit", limit, "tier", clip(tier))
	}
}

// Describe lists nothing, since the series come and go with the policy.
func (m *LimitMonitor) Describe(chan<- *prometheus.Desc) {}

// Collect starts each series that a limit can have at zero, so that its first event shows as an increase.
func (m *LimitMonitor) Collect(out chan<- prometheus.Metric) {
	engine := m.engine()
	if engine == nil {
		return
	}
	for _, l := range engine.Limits() {
		holding, waiting := l.Load()
		needs := l.Needs()
		if needs&config.NeedsEnd != 0 {
			out <- prometheus.MustNewConstMetric(inFlight, prometheus.GaugeValue, float64(holding), l.Name)
		}
		if l.MaxWait > 0 {
			out <- prometheus.MustNewConstMetric(queueLength, prometheus.GaugeValue, float64(waiting), l.Name)
			for _, outcome := range []rules.WaitOutcome{rules.WaitServed, rules.WaitTooLong, rules.WaitDropped, rules.WaitLeft} {
				m.waits.WithLabelValues(l.Name, string(outcome))
			}
		}
		if needs&(config.NeedsResponseHeader|config.NeedsResponseBody) != 0 {
			m.missingCosts.WithLabelValues(l.Name)
		}
		if l.Tiers != nil {
			m.unknownTiers.WithLabelValues(l.Name)
		}
	}
	m.waits.Collect(out)
	m.missingCosts.Collect(out)
	m.unknownTiers.Collect(out)
}
