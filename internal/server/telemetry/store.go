package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// MeasureSaves adds the metric of a server that has a state folder.
func (o *Observer) MeasureSaves() {
	o.Registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "weir_state_save_failing", Help: "1 while the state folder cannot be written, so that a restart would forget counts.",
	}, func() float64 { return float64(oneIf(o.Store().SaveError != "")) }))
}

// MeasureRedis adds the metric of a server that uses Redis, and returns the function that
// records a call's round trip in it.
func (o *Observer) MeasureRedis() func(time.Duration) {
	histogram := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "weir_store_call_duration_seconds", Help: "Round trips of the calls that Redis answered. One call can hold many decisions.",
		Buckets: []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1},
	})
	o.Registry.MustRegister(histogram)
	return func(roundTrip time.Duration) { histogram.Observe(roundTrip.Seconds()) }
}
