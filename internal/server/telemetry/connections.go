package telemetry

import (
	"crypto/tls"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	openConnections   = describe("weir_connections", "Open client connections.", "listener")
	connectionsLimit  = describe("weir_connections_limit", "The most client connections that may be open.", "listener")
	requestsByPath    = describe("weir_listener_requests_total", "HTTP requests by the code that read them: fast, standard or http2.", "listener", "path")
	fastPathExits     = describe("weir_fast_path_exits_total", "HTTP/1 connections that left the fast path.", "listener")
	shedTotal         = describe("weir_shed_total", "Connections, requests and bodies that were refused or cut off because a budget was full.", "listener", "budget", "kind")
	certificateExpiry = describe("weir_certificate_expiry_timestamp_seconds", "When the listener's TLS certificate expires, in seconds since 1970.", "listener")
)

// ListenerMeter counts what one listener does.
type ListenerMeter struct {
	name        string
	open, limit func() int64

	fast, standard, http2, exits atomic.Int64
	shed                         map[shedCause]*atomic.Int64
	expiry                       atomic.Int64 // 0 without TLS
}

type shedCause struct{ budget, kind string }

// WatchListener returns a listener's meter, given how to ask after its connections.
func (o *Observer) WatchListener(name string, open, limit func() int64) *ListenerMeter {
	m := &ListenerMeter{name: name, open: open, limit: limit, shed: map[shedCause]*atomic.Int64{
		{"connections", "connection"}: {}, {"memory", "connection"}: {}, {"memory", "request"}: {}, {"memory", "body"}: {},
	}}
	o.Registry.MustRegister(m)
	return m
}

// WatchClientMemory says how to ask after the memory budget.
func (o *Observer) WatchClientMemory(used, limit func() int64) {
	gauge := func(name, help string, read func() int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	o.Registry.MustRegister(
		gauge("weir_client_memory_bytes", "Memory charged for clients' connections, requests and buffered bodies.", used),
		gauge("weir_client_memory_limit_bytes", "The most memory that may be charged to clients.", limit))
}

// Served counts a request by the code that read it.
func (m *ListenerMeter) Served(path string) {
	switch path {
	case "fast":
		m.fast.Add(1)
	case "http2":
		m.http2.Add(1)
	default:
		m.standard.Add(1)
	}
}

// LeftFastPath counts a connection that did so.
func (m *ListenerMeter) LeftFastPath() { m.exits.Add(1) }

// Shed counts something that gave way in a budget.
func (m *ListenerMeter) Shed(budget, kind string) { m.shed[shedCause{budget, kind}].Add(1) }

// SetCertificate notes the TLS settings in force, which are nil for plain text.
func (m *ListenerMeter) SetCertificate(secure *tls.Config) {
	if secure != nil && secure.Certificates[0].Leaf != nil {
		m.expiry.Store(secure.Certificates[0].Leaf.NotAfter.Unix())
	}
}

// Describe lists nothing, so that each listener can register the same metrics.
func (*ListenerMeter) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *ListenerMeter) Collect(out chan<- prometheus.Metric) {
	send := func(desc *prometheus.Desc, kind prometheus.ValueType, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, kind, float64(value), append([]string{m.name}, labels...)...)
	}
	send(openConnections, prometheus.GaugeValue, m.open())
	send(connectionsLimit, prometheus.GaugeValue, m.limit())
	send(requestsByPath, prometheus.CounterValue, m.fast.Load(), "fast")
	send(requestsByPath, prometheus.CounterValue, m.standard.Load(), "standard")
	send(requestsByPath, prometheus.CounterValue, m.http2.Load(), "http2")
	send(fastPathExits, prometheus.CounterValue, m.exits.Load())
	for cause, count := range m.shed {
		send(shedTotal, prometheus.CounterValue, count.Load(), cause.budget, cause.kind)
	}
	if expiry := m.expiry.Load(); expiry != 0 {
		send(certificateExpiry, prometheus.GaugeValue, expiry)
	}
}
