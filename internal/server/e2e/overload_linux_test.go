package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/floodtest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// This is the soak's overload at about a tenth of its size, against a quarter of the default budget.
func TestOrdinaryClientsAreServedUnderOverload(t *testing.T) {
	descriptors := filepath.Join(t.TempDir(), "edge.yaml")
	must(t, os.WriteFile(descriptors, []byte(floodtest.Descriptors), 0o600))
	for _, addresses := range []int{1, 100} {
		t.Run(fmt.Sprint("from ", addresses), func(t *testing.T) {
			s, c, _ := serveTLS(t, echo(t, "app"), fmt.Sprintf(`admin: {listen: $ADMIN}
api: {listen: $API}
envoy: {listen: $ENVOY, descriptors: %q}
server: {max_client_memory: 32MiB, max_connections: 500}`+floodtest.Limits, descriptors))
			goroutines := metricOf(t, s, "go_goroutines")
			result := floodtest.Flood{
				Gateway: s.Listen, API: s.API, Admin: s.Admin, Envoy: s.Envoy,
				TLS: c.Transport.(*http.Transport).TLSClientConfig, Addresses: addresses,
				Idle: 700, Unread: 20, Bodies: 100, Calls: 4, Stalled: 50, Time: time.Second,
			}.Run(t.Context())
			if result.Answered < result.Asked*99/100 || result.Asked == 0 {
				t.Errorf("ordinary clients got %+v", result)
			}
			if peak := peakMemory(t, s); peak > 128 && !raceDetector() {
				t.Errorf("the server reached %d MiB", peak)
			}
			if metricOf(t, s, `weir_shed_total{budget="memory",kind="connection",listener="gateway"}`) == 0 {
				t.Error("nothing was shed, so the flood was too small")
			}
			testenv.Eventually(t, "what the flood held to be given back", func() bool {
				return metricOf(t, s, "weir_client_memory_bytes") < 100<<10 && metricOf(t, s, "go_goroutines") < goroutines+300 &&
					metricOf(t, s, `weir_connections{listener="gateway"}`)+metricOf(t, s, `weir_connections{listener="envoy"}`) == 0
			})
		})
	}
}

// raceDetector reports whether the binary has one, which multiplies its memory.
func raceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestOneClientCannotTakeEveryOpenFile(t *testing.T) {
	t.Parallel()
	policy := before(upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/held" {
			<-r.Context().Done()
		}
	}), "api: {listen: $API}")
	s := binarytest.Serve(t, policy)
	must(t, unix.Prlimit(s.Cmd.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 200, Max: 200}, nil))
	s.AwaitLog(t, "limit on open files", func() { s.Signal(t, unix.SIGHUP) })
	s.AwaitLog(t, "gives way", func() {
		for range 110 {
			dialAs(t, 2, s.Listen, requestFor("/held"))
			c := dialAs(t, 2, s.API, requestFor("/"))
			if status, _ := c.in.ReadString('\n'); strings.Contains(status, "503") { // or it has been shed
				c.Close()
			}
		}
	})
	equal(t, "another client's status", dialAs(t, 3, s.Listen, requestFor("/")).answer().status, http.StatusOK)
}
