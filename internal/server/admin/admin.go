// Package admin is the operator's listener: health, metrics, and behind a token the
// status, the look-up and reset of callers, bans, overrides, and the dashboard. It also has that
// listener's client.
package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/lookup"
	"github.com/weir/weir/internal/server/admin/dashboard"
	"github.com/weir/weir/internal/server/telemetry"
)

// Options connect the listener to a server. The functions answer for the policy in force.
type Options struct {
	Token    func() string // an empty token admits nobody
	Policy   func() lookup.Service
	Waits    func() map[string]telemetry.Waits
	Observer *telemetry.Observer
	Version  string

	Logins   http.Handler // optional; serves /v1/logins/
	Save     func() error // optional; puts the counts on disk, so that a reset survives a kill
	Draining func() bool  // optional; true once the server is stopping
}

type handler struct{ Options }

// New returns the listener's handler, and makes its dashboard the Observer's watcher.
func New(options Options) http.Handler {
	h := &handler{options}
	board := dashboard.New(h.label)
	h.Observer.Watch(board)

	guarded := http.NewServeMux()
	guarded.HandleFunc("GET /v1/status", h.status)
	guarded.HandleFunc("POST /v1/keys/show", call(keyExample, h.showKey))
	guarded.HandleFunc("POST /v1/keys/reset", call(keyExample, h.resetKey))
	guarded.HandleFunc("GET /v1/bans", h.listBans)
	guarded.HandleFunc("POST /v1/bans/add", call(banExample, h.addBan))
	guarded.HandleFunc("POST /v1/bans/remove", call(banExample, h.removeBan))
	guarded.HandleFunc("GET /v1/overrides", h.listOverrides)
	guarded.HandleFunc("POST /v1/overrides/set", call(overrideExample, h.setOverride))
	guarded.HandleFunc("POST /v1/overrides/remove", call(overrideExample, h.removeOverride))
	guarded.HandleFunc("GET /v1/dashboard", board.Figures)
	if h.Logins != nil {
		guarded.Handle("/v1/logins/", h.Logins)
	}

	open := http.NewServeMux()
	open.HandleFunc("GET /healthz", h.health)
	open.Handle("GET /metrics", promhttp.HandlerFor(h.Observer.Registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	open.HandleFunc("GET /{$}", h.page)
	open.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if !h.admits(w, r) {
			fail(w, r, http.StatusUnauthorized, "This needs the admin token, sent as Authorization: Bearer.")
			return
		}
		guarded.ServeHTTP(w, r)
	})
	return open
}

// admits checks the token, and otherwise sets the challenge. No cookie stands in for
// it, so another site's page cannot make a browser act here.
func (h *handler) admits(w http.ResponseWriter, r *http.Request) bool {
	token := h.Token()
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(auth.BearerToken(r.Header.Get("Authorization"))))
	if token != "" && subtle.ConstantTimeCompare(want[:], got[:]) == 1 {
		return true
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	return false
}

func (h *handler) page(w http.ResponseWriter, r *http.Request) {
	status := http.StatusUnauthorized
	if h.admits(w, r) {
		status = http.StatusOK
	}
	dashboard.ServePage(w, status)
}

// health stays 200 in a store's outage: every instance shares it, and taking them all
// out of service would stop the site. It also does while saves fail, when a restart by a
// supervisor would lose the counts.
func (h *handler) health(w http.ResponseWriter, _ *http.Request) {
	status, word := http.StatusOK, "ok\n"
	switch store := h.Observer.Store(); {
	case h.Draining != nil && h.Draining():
		status, word = http.StatusServiceUnavailable, "stopping\n"
	case store.SaveError != "":
		word = "degraded: the counts cannot be saved\n"
	case !store.Up:
		word = "degraded\n"
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, word) // a client that has gone cannot be told
}

func answer(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(value) // a client that has gone cannot be told
}

func fail(w http.ResponseWriter, r *http.Request, status int, detail string) {
	httpreply.Problem{Status: status, Detail: detail}.WriteJSON(w, r)
}
