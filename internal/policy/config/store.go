package config

import (
	"time"

	"github.com/weir/weir/internal/store"
)

// Store says where counts live.
type Store struct {
	URL       string // empty for memory
	Outage    string // local, allow or deny
	Timeout   time.Duration
	Prefix    string // of keys in Redis; empty for the store's default
	MemoryCap int64  // bytes, for each limit that names none
}

var defaultStore = Store{Outage: "local", Timeout: 250 * time.Millisecond, MemoryCap: store.DefaultMaxBytes}

func (s *Store) read(n node) {
	if !n.isMap() {
		parsed(&s.URL, parseStore)(n)
		return
	}
	n.fields(fields{
		"url":        parsed(&s.URL, parseStore),
		"outage":     oneOf(&s.Outage, "local", "allow", "deny"),
		"timeout":    span(&s.Timeout),
		"prefix":     text(&s.Prefix),
		"memory_cap": size(&s.MemoryCap, store.MinMaxBytes),
	})
}
