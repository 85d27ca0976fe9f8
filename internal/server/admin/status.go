package admin

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store/memory"
)

// Status is the answer to GET /v1/status.
type Status struct {
	Version string        `json:"version"`
	Started time.Time     `json:"started"`
	Policy  PolicyStatus  `json:"policy"`
	Store   StoreStatus   `json:"store"`
	Limits  []LimitStatus `json:"limits"`
	Logins  []string      `json:"logins"`
}

// PolicyStatus describes the policy in force.
type PolicyStatus struct {
	File string `json:"file,omitempty"`
	telemetry.PolicyState
}

// StoreStatus adds to the store's health what this process holds in all.
type StoreStatus struct {
	telemetry.StoreHealth
	Memory
}

// Memory is what this process holds, and what it has given up at a memory cap.
type Memory struct {
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
	// Evictions counts the partly used keys that were forgotten, and Full the new
	// keys that found no room.
	Evictions int64 `json:"evictions"`
	Full      int64 `json:"full"`
}

func (m *Memory) add(table memory.Stats) {
	m.Keys += table.Keys
	m.Bytes += table.Bytes
	m.Evictions += table.Evicted
	m.Full += table.Refused
}

// LimitStatus is a limit and its counts.
type LimitStatus struct {
	Name      string `json:"name"`
	Key       string `json:"key,omitempty"`
	Rate      string `json:"rate,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
	InFlight  int64  `json:"in_flight,omitempty"`
	Shadow    bool   `json:"shadow"`
	// InUse is how many of this instance's requests hold a place, and Waiting how many are in the queue.
	InUse   int64   `json:"in_use,omitempty"`
	Waiting int     `json:"waiting,omitempty"`
	MaxWait float64 `json:"max_wait,omitempty"` // in seconds
	telemetry.Waits
	telemetry.Counts
	Memory
}

func (h *handler) status(w http.ResponseWriter, _ *http.Request) {
	policy, counts := h.Policy(), h.Observer.Counts()
	settings, waits := policy.Engine.Settings(), h.Waits()
	s := Status{
		Version: h.Version, Started: h.Observer.Started,
		Policy: PolicyStatus{settings.File, h.Observer.Policy()},
		Store:  StoreStatus{StoreHealth: h.Observer.Store()},
		Limits: []LimitStatus{}, Logins: []string{},
	}
	tables := s.Store.ByLimit()
	for _, table := range tables {
		s.Store.add(table)
	}
	add := func(l LimitStatus) {
		l.Counts = counts[l.Name]
		l.add(tables[l.Name])
		s.Limits = append(s.Limits, l)
		delete(counts, l.Name)
	}
	for _, l := range policy.Limits() {
		status := LimitStatus{Name: l.Name, Key: l.Key.String(), InFlight: l.InFlight, Shadow: l.Shadow}
		status.MaxWait, status.Waits = l.MaxWait.Seconds(), waits[l.Name]
		status.InUse, status.Waiting = l.Load()
		if strings.HasPrefix(l.Name, "envoy/") {
			status.Key = ""
		}
		if l.HasRate() {
			status.Rate, status.Algorithm = l.Rule.Rate().String(), l.Rule.Kind.String()
		}
		add(status)
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if strings.HasPrefix(name, "envoy/") {
			add(LimitStatus{Name: name})
		}
	}
	for _, login := range settings.Logins {
		s.Logins = append(s.Logins, login.Name)
	}
	answer(w, s)
}
