package telemetry

import (
	"net/http"
	"strings"
	"testing"
)

func TestTheLogHasARequestsTraceID(t *testing.T) {
	const id = "0af7651916cd43dd8448eb211c80319c"
	for line, want := range map[string]string{
		"Traceparent: 00-" + id + "-b7ad6b7169203331-01": id,
		"B3: " + id + "-b7ad6b7169203331-1":              id,
		"X-B3-Traceid: " + id[:16]:                       id[:16],
		"Traceparent: 00-a secret-01":                    "",
		"B3: 0":                                          "",
	} {
		r := newRig(t, "log: {access: true}")
		name, value, _ := strings.Cut(line, ": ")
		ticket := r.engine.Begin()
		ticket.Header = http.Header{name: {value}}
		r.Served(ticket, http.StatusOK, 0, 0)
		if _, got, _ := strings.Cut(r.logged("msg=request")[0], "trace_id="); strings.TrimSpace(got) != want {
			t.Errorf("%s: logged %q", line, got)
		}
	}
}
