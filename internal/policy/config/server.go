package config

import "time"

// Server bounds what one client can hold.
type Server struct {
	MaxHeaderSize    int64
	MaxInspectedBody int64 // the most that is read to find a field
	MaxConnections   int64
	HeaderTimeout    time.Duration // to read a request's headers
	ReadTimeout      time.Duration // the longest pause within a request's body
	IdleTimeout      time.Duration // between requests on one connection
	UpstreamTimeout  time.Duration // for routes that name no timeout
	ShutdownTimeout  time.Duration
}

var defaultServer = Server{
	MaxHeaderSize:    32 << 10,
	MaxInspectedBody: 1 << 20,
	MaxConnections:   10_000,
	HeaderTimeout:    10 * time.Second,
	ReadTimeout:      time.Minute,
	IdleTimeout:      2 * time.Minute,
	UpstreamTimeout:  time.Minute,
	ShutdownTimeout:  20 * time.Second,
}

func (s *Server) read(n node) {
	n.fields(fields{
		"max_header_size":    size(&s.MaxHeaderSize, 1<<10),
		"max_inspected_body": size(&s.MaxInspectedBody, 64),
		"max_connections":    number(&s.MaxConnections, 1, 10_000_000),
		"header_timeout":     span(&s.HeaderTimeout),
		"read_timeout":       span(&s.ReadTimeout),
		"idle_timeout":       span(&s.IdleTimeout),
		"upstream_timeout":   span(&s.UpstreamTimeout),
		"shutdown_timeout":   span(&s.ShutdownTimeout),
	})
}
