package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// holding starts an upstream that answers /hold only when finish is sent to.
func holding(t *testing.T) (url string, finish chan<- struct{}) {
	signal := make(chan struct{})
	return upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			select {
			case <-signal:
			case <-r.Context().Done():
			}
		}
	}), signal
}

func awaitMetric(t *testing.T, weir *binarytest.Server, line string) {
	t.Helper()
	testenv.Eventually(t, line, func() bool { return strings.Contains(get(t, "http://"+weir.Admin+"/metrics").body, line+"\n") })
}

func TestPlacesInFlightAreSharedThroughRedis(t *testing.T) {
	t.Parallel()
	url, finish := holding(t)
	policy := before(url, fmt.Sprintf(`admin: {listen: $ADMIN}
store: {url: %q, timeout: 1min}
limits: [{name: streams, in_flight: 1}]`, redistest.Start(t).URL()))
	first, second := binarytest.Serve(t, policy), binarytest.Serve(t, policy)
	stream := dial(t, first.Listen, requestFor("/hold"))
	awaitMetric(t, first, `weir_in_flight{limit="streams"} 1`)
	equal(t, "what passes on the other instance", passes(t, 2, second.URL), 0)
	finish <- struct{}{}
	equal(t, "the stream's status", stream.answer().status, http.StatusOK)
	for range 10 {
		equal(t, "what passes in turn", passes(t, 1, second.URL)+passes(t, 1, first.URL), 2)
	}
}

func TestAQueueSurvivesAReloadAndAClientThatLeavesSpendsNothing(t *testing.T) {
	t.Parallel()
	url, finish := holding(t)
	policy := before(url, `admin: {listen: $ADMIN}
limits: [{name: backend, key: global, in_flight: 1, max_wait: 1min}, {name: hourly, rate: 9/hour}]`)
	weir := binarytest.Serve(t, policy)
	holder := dial(t, weir.Listen, requestFor("/hold"))
	awaitMetric(t, weir, `weir_in_flight{limit="backend"} 1`)
	patient := dial(t, weir.Listen, requestFor("/"))
	leavers := []wire{dial(t, weir.Listen, requestFor("/")), dial(t, weir.Listen, "POST / HTTP/1.1\r\nHost: site\r\nContent-Length: 3\r\n\r\na=1")}
	awaitMetric(t, weir, `weir_queue_length{limit="backend"} 3`)
	weir.Reload(t, strings.Replace(policy, "1min", "2min", 1))
	for _, leaver := range leavers {
		must(t, leaver.Close())
	}
	awaitMetric(t, weir, `weir_queue_wait_seconds_count{limit="backend",result="left"} 2`)
	finish <- struct{}{}
	equal(t, "the holder's status", holder.answer().status, http.StatusOK)
	equal(t, "what the patient client has left", patient.answer().header.Get("X-RateLimit-Remaining"), "7")
}

func TestACostInATrailerIsChargedAndAMissingOneShows(t *testing.T) {
	t.Parallel()
	url := upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stated" {
			w.Header().Set("Trailer", "X-Cost")
			fmt.Fprint(w, "text")
			w.Header().Set("X-Cost", "40")
		}
	})
	weir := binarytest.Serve(t, before(url, "admin: {listen: $ADMIN}\nlimits: [{name: units, rate: 100/hour, cost: 0, cost_header: X-Cost}]"))
	get(t, weir.URL+"/stated")
	weir.AwaitLog(t, "did not state its cost", func() {
		equal(t, "what is left", get(t, weir.URL).header.Get("X-RateLimit-Remaining"), "59")
	})
	awaitMetric(t, weir, `weir_cost_missing_total{limit="units"} 1`)
}
