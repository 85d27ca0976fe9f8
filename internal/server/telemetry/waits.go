package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// Waits is how many requests have left a limit's queue since the start, and their time in it.
type Waits struct {
	Waited        uint64  `json:"waited,omitempty"`
	WaitedSeconds float64 `json:"waited_seconds,omitempty"`
}

// Waits adds up the histogram of waits, by limit.
func (m *LimitMonitor) Waits() map[string]Waits {
	series := make(chan prometheus.Metric)
	go func() {
		defer close(series)
		m.waits.Collect(series)
	}()
	byLimit := map[string]Waits{}
	for each := range series {
		var read dto.Metric
		_ = each.Write(&read) // a histogram's cannot fail
		limit := read.GetLabel()[0].GetValue()
		byLimit[limit] = Waits{byLimit[limit].Waited + read.GetHistogram().GetSampleCount(), byLimit[limit].WaitedSeconds + read.GetHistogram().GetSampleSum()}
	}
	return byLimit
}
