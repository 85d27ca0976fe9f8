package telemetry

import (
	"cmp"
	"strconv"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/internal/store/memory"
)

// statusCounts counts a route's answers by the first digit of their status.
type statusCounts [6]atomic.Uint64

func (c *statusCounts) add(status int) { c[min(max(status/100, 1), 5)].Add(1) }

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	decisions     = describe("weir_decisions_total", "Decisions of each limit: admitted, refused, or would_refuse in shadow mode.", "limit", "result")
	requests      = describe("weir_requests_total", "Requests that the gateway answered, by route and class of status.", "route", "status")
	policyCurrent = describe("weir_policy_current", "0 while the policy file has a mistake and an older policy is in force.")
	storeUp       = describe("weir_store_up", "0 while the shared store is out.")
	storeOutages  = describe("weir_store_outages_total", "Outages of the shared store.")
	degraded      = describe("weir_degraded_decisions_total", "Decisions made by the outage policy.")
	memoryKeys    = describe("weir_memory_keys", "Keys held in this process.", "limit")
	memoryBytes   = describe("weir_memory_bytes", "Memory that holds those keys.", "limit")
	memoryEvicted = describe("weir_memory_evictions_total", "Partly used keys that were forgotten at the memory cap.", "limit")
	memoryFull    = describe("weir_memory_full_total", "New keys that found no room at the memory cap.", "limit")
)

// collector reads plain counters at each scrape, so that a request pays only for an atomic add.
type collector struct{ observer *Observer }

// Describe lists nothing, which Prometheus allows of a collector whose series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	for limit, counts := range c.observer.Counts() {
		counter(decisions, counts.Admitted, limit, "admitted")
		counter(decisions, counts.Refused, limit, "refused")
		counter(decisions, counts.WouldRefuse, limit, "would_refuse")
	}
	c.observer.routes.each(func(route string, counts *statusCounts) {
		for class := 1; class < len(counts); class++ {
			counter(requests, counts[class].Load(), cmp.Or(route, "none"), strconv.Itoa(class)+"xx")
		}
	})
	gauge(policyCurrent, oneIf(c.observer.Policy().Error == ""))

	health := c.observer.Store()
	gauge(storeUp, oneIf(health.Up))
	counter(storeOutages, health.Outages)
	counter(degraded, health.Degraded)
	for limit, table := range health.ByLimit() {
		gauge(memoryKeys, table.Keys, limit)
		gauge(memoryBytes, table.Bytes, limit)
		counter(memoryEvicted, uint64(table.Evicted), limit)
		counter(memoryFull, uint64(table.Refused), limit)
	}
}

// ByLimit adds up the tables of each name. A limit has two after its algorithm changes.
func (h StoreHealth) ByLimit() map[string]memory.Stats {
	sums := map[string]memory.Stats{}
	for _, table := range h.Tables {
		sum := sums[table.Name]
		sum.Keys += table.Keys
		sum.Bytes += table.Bytes
		sum.Evicted += table.Evicted
		sum.Refused += table.Refused
		sums[table.Name] = sum
	}
	return sums
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
