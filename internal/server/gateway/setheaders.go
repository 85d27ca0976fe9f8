package gateway

import (
	"net/http"
	"slices"

	"github.com/weir/weir/internal/policy/config"
)

// headerEdits is a route's set_headers.
type headerEdits struct {
	removed []string // with their look-alikes
	set     http.Header
	host    string
}

// newHeaderEdits returns nil for a route without set_headers. A route that asks for a
// credential and sends another in its place passes the caller's on in neither header.
func newHeaderEdits(route *config.Route, apiKeyHeader string) *headerEdits {
	if len(route.SetHeaders) == 0 {
		return nil
	}
	e := &headerEdits{set: http.Header{}, host: route.SetHeaders["Host"]}
	for name, value := range route.SetHeaders {
		if e.removed = append(e.removed, name); value != "" && name != "Host" {
			e.set[name] = []string{value}
		}
	}
	if route.Auth != 0 && (e.set["Authorization"] != nil || e.set[apiKeyHeader] != nil) {
		e.removed = append(e.removed, "Authorization", apiKeyHeader)
	}
	return e
}

// apply returns an edited copy, since the answer still depends on the client's own header.
func (e *headerEdits) apply(header http.Header) http.Header {
	edited := make(http.Header, len(header)+len(e.set)+1)
	for name, values := range header {
		if !slices.ContainsFunc(e.removed, func(removed string) bool { return readsAs(name, removed) }) {
			edited[name] = values
		}
	}
	for name, values := range e.set {
		edited[name] = values
	}
	return edited
}
