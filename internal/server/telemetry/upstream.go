package telemetry

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	upstreamReplicas = describe("weir_upstream_replicas_up", "Servers in rotation: 0 or 1, or more for a host name with several addresses.", "upstream")
	upstreamInFlight = describe("weir_upstream_in_flight", "Requests in progress at the upstream.", "upstream")
)

// Upstream is one address that the gateway forwards to.
type Upstream interface {
	Stats() (name string, up, inFlight int64)
}

// Upstreams logs and counts what happens to the gateway's upstreams, across reloads.
type Upstreams struct {
	observer                     *Observer
	failures, retries, ejections *prometheus.CounterVec
	current                      atomic.Pointer[[]Upstream]
}

// NewUpstreams may be called any number of times, but only one result may Watch.
func (o *Observer) NewUpstreams() *Upstreams {
	counter := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"upstream"})
	}
	return &Upstreams{
		observer:  o,
		failures:  counter("weir_upstream_failures_total", "Requests that got no answer from the upstream, and failed lookups of its name."),
		retries:   counter("weir_upstream_retries_total", "Requests that failed at the upstream and were sent to another server."),
		ejections: counter("weir_upstream_ejections_total", "Times that one of the upstream's servers left the rotation."),
	}
}

// Watch names the upstreams of the policy in force.
func (u *Upstreams) Watch(upstreams []Upstream) {
	counters, kept := []*prometheus.CounterVec{u.failures, u.retries, u.ejections}, map[string]bool{}
	for _, upstream := range upstreams {
		name, _, _ := upstream.Stats()
		kept[name] = true
		for _, counter := range counters {
			counter.WithLabelValues(name) // a series must start at 0 for its first rise to show
		}
	}
	previous := u.current.Swap(&upstreams)
	if previous == nil {
		u.observer.Registry.MustRegister(u.failures, u.retries, u.ejections, upstreamGauges{u})
		return
	}
	for _, upstream := range *previous { // a policy that a program writes may name new addresses at each deployment
		if name, _, _ := upstream.Stats(); !kept[name] {
			for _, counter := range counters {
				counter.DeleteLabelValues(name)
			}
		}
	}
}

// Failed notes a request that got no answer.
func (u *Upstreams) Failed(upstream string, err error) {
	u.failures.WithLabelValues(upstream).Inc()
	u.observer.Warn("the upstream failed", "upstream", upstream, "error", err)
}

// Retried notes that a failed request was sent elsewhere.
func (u *Upstreams) Retried(upstream string) { u.retries.WithLabelValues(upstream).Inc() }

// Changed notes that the server at addr has left the rotation, or with a nil reason that it is back.
func (u *Upstreams) Changed(upstream, addr string, reason error) {
	const back = "an upstream is back in rotation"
	if reason != nil {
		u.ejections.WithLabelValues(upstream).Inc()
		u.observer.Warn("an upstream is out of rotation", "upstream", upstream, "address", addr, "reason", reason)
	} else if u.observer.due(back) {
		u.observer.Logger.Info(back, "upstream", upstream, "address", addr)
	}
}

type upstreamGauges struct{ *Upstreams }

func (upstreamGauges) Describe(out chan<- *prometheus.Desc) {
	out <- upstreamReplicas
	out <- upstreamInFlight
}

// Collect merges the upstreams of one name, which routes with different timeouts or checks have.
func (g upstreamGauges) Collect(out chan<- prometheus.Metric) {
	leastUp, allInFlight := map[string]int64{}, map[string]int64{}
	for _, upstream := range *g.current.Load() {
		name, up, inFlight := upstream.Stats()
		if least, seen := leastUp[name]; !seen || up < least {
			leastUp[name] = up
		}
		allInFlight[name] += inFlight
	}
	for name, up := range leastUp {
		out <- prometheus.MustNewConstMetric(upstreamReplicas, prometheus.GaugeValue, float64(up), name)
		out <- prometheus.MustNewConstMetric(upstreamInFlight, prometheus.GaugeValue, float64(allInFlight[name]), name)
	}
}
