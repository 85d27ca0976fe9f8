package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Server holds the listeners' bounds and switches.
type Server struct {
	MaxHeaderSize    int64
	MaxInspectedBody int64         // the most that is read to find a field
	MaxConnections   int64         // on each listener
	MaxClientMemory  int64         // for the connections, requests and buffered bodies of all listeners
	MinBodyRate      int64         // in bytes a second; 0 for none
	HeaderTimeout    time.Duration // to read a request's headers
	ReadTimeout      time.Duration // the longest pause within a request's body
	IdleTimeout      time.Duration // between requests on one connection
	UpstreamTimeout  time.Duration // for routes that name no timeout
	ShutdownDelay    time.Duration // how long traffic is still served once health checks fail
	ShutdownTimeout  time.Duration
	FastPath         bool

	h2c *bool // nil leaves it to the routes
}

var defaultServer = Server{
	MaxHeaderSize:    32 << 10,
	MaxInspectedBody: 1 << 20,
	MaxConnections:   10_000,
	MaxClientMemory:  128 << 20,
	MinBodyRate:      256,
	HeaderTimeout:    10 * time.Second,
	ReadTimeout:      time.Minute,
	IdleTimeout:      2 * time.Minute,
	UpstreamTimeout:  time.Minute,
	ShutdownTimeout:  20 * time.Second,
	FastPath:         true,
}

func (s *Server) read(n node) {
	var memory node
	n.fields(fields{
		"max_header_size":    size(&s.MaxHeaderSize, 1<<10),
		"max_inspected_body": size(&s.MaxInspectedBody, 64),
		"max_connections":    number(&s.MaxConnections, 1, 10_000_000),
		"max_client_memory":  func(n node) { memory = n; size(&s.MaxClientMemory, 4<<20)(n) },
		"min_body_rate":      parsed(&s.MinBodyRate, parseByteRate),
		"header_timeout":     span(&s.HeaderTimeout),
		"read_timeout":       span(&s.ReadTimeout),
		"idle_timeout":       span(&s.IdleTimeout),
		"upstream_timeout":   span(&s.UpstreamTimeout),
		"shutdown_timeout":   span(&s.ShutdownTimeout),
		"shutdown_delay":     s.readShutdownDelay,
		"fast_path":          boolean(&s.FastPath),
		"h2c":                func(n node) { s.h2c = new(bool); boolean(s.h2c)(n) },
	})
	if s.MaxInspectedBody > s.MaxClientMemory/4 {
		if memory.present() {
			memory.fail("max_client_memory has no room for the largest inspected body", "make it at least four times max_inspected_body")
		}
		s.MaxClientMemory = 4 * min(s.MaxInspectedBody, 1<<60)
	}
}

func (s *Server) readShutdownDelay(n node) {
	if text, _ := n.scalar(); text != "0" && text != "0s" {
		span(&s.ShutdownDelay)(n)
	}
}

func parseByteRate(text string) (int64, error) {
	bytes, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
	if err != nil || bytes > 1<<30 {
		return 0, fmt.Errorf("%q is not a rate of up to 1GiB/s: write one such as 256B/s or 1KiB/s, or 0 for none", text)
	}
	return int64(bytes), nil
}

// AcceptsH2C reports whether the gateway takes HTTP/2 in plain text. Unless the policy
// says, it does where a route's upstream speaks that.
func (s *Settings) AcceptsH2C() bool {
	if s.Server.h2c != nil {
		return *s.Server.h2c
	}
	return s.hasH2CUpstream()
}
