package telemetry

import (
	"cmp"
	"net/http"
	"regexp"
)

// The headers of W3C Trace Context and of Zipkin's B3. Only hexadecimal digits reach the log.
var (
	traceparent = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-`)
	b3          = regexp.MustCompile(`^([0-9a-f]{32}|[0-9a-f]{16})(?:-|$)`)
)

// traceID returns the id of the trace that a request belongs to, or "".
func traceID(h http.Header) string {
	found := traceparent.FindStringSubmatch(h.Get("Traceparent"))
	if found == nil {
		found = b3.FindStringSubmatch(cmp.Or(h.Get("B3"), h.Get("X-B3-Traceid")))
	}
	if found == nil {
		return ""
	}
	return found[1]
}
