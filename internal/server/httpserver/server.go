// Package httpserver serves HTTP to clients, within stated bounds on connections, sizes and time.
//
// net/http's Server does the work, with one optional short cut: the fast path. A plain
// HTTP/1.1 request that has arrived whole is parsed by net/http and answered in place,
// without the goroutine, context, timers and header copy that the Server spends on each.
// At the first request of any other kind, malformed ones included, the connection goes
// to the Server for good, with that request unread.
package httpserver

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/policy/config"
)

// Options describe a Server.
type Options struct {
	Handler http.Handler
	// FastPath opens the fast path. There the handler must name its
	// Content-Type, and send trailers by http.TrailerPrefix; and a request's context ends
	// when its client leaves or the server stops, but not when the handler returns.
	FastPath bool
	// Streams leaves it to the handler to time bodies. Otherwise a whole request must arrive within the read timeout.
	Streams bool
	TLS     *tls.Config // nil for plain text; it must have GetConfigForClient
	// Bounds' MaxConnections is not used: the function is, so that it can change.
	Bounds         config.Server
	MaxConnections func() int64
	// Warn takes complaints that any client can provoke.
	Warn func(message string, args ...any)
}

// Server serves one listener.
type Server struct {
	options  Options
	standard *http.Server

	// draining ends when Shutdown begins, and running when it runs out of patience.
	draining, running context.Context
	drain, cutOff     context.CancelFunc
	// Read locks, held by each connection on the fast path, and by each request that may
	// take over its connection. The standard server knows of neither.
	fast, tunnels sync.RWMutex
}

// New returns a server that is ready to Serve.
func New(options Options) *Server {
	s := &Server{options: options}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.running, s.cutOff = context.WithCancel(context.Background())
	s.standard = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header["Upgrade"] != nil {
				s.tunnels.RLock()
				defer s.tunnels.RUnlock()
			}
			options.Handler.ServeHTTP(w, r)
		}),
		MaxHeaderBytes:    int(options.Bounds.MaxHeaderSize),
		ReadHeaderTimeout: options.Bounds.HeaderTimeout,
		IdleTimeout:       options.Bounds.IdleTimeout,
		BaseContext:       func(net.Listener) context.Context { return s.running },
		ConnState:         explainHeaderTimeout,
		ErrorLog:          log.New(warnings(options.Warn), "", 0),
		HTTP2:             &http.HTTP2Config{SendPingTimeout: time.Minute},
	}
	if !options.Streams {
		s.standard.ReadTimeout = options.Bounds.ReadTimeout
	}
	return s
}

// Serve answers on a TCP listener, until it fails or Shutdown closes it.
func (s *Server) Serve(listener net.Listener) error {
	listener = &cappedListener{Listener: listener, options: &s.options}
	if s.options.FastPath {
		listener = s.fastPathFirst(listener)
	} else if s.options.TLS != nil {
		listener = tls.NewListener(listener, s.options.TLS)
	}
	return s.standard.Serve(listener)
}

// Shutdown waits for the requests in progress until ctx ends, and then cuts them off.
// Tunnels never finish by themselves, so they last only as long as other requests do.
func (s *Server) Shutdown(ctx context.Context) {
	defer context.AfterFunc(ctx, s.cutOff)()
	s.drain()
	_ = s.standard.Shutdown(ctx) // the caller sees that ctx has ended
	awaitReaders(&s.fast)
	s.cutOff()
	_ = s.standard.Close()
	awaitReaders(&s.tunnels)
}

func awaitReaders(lock *sync.RWMutex) {
	lock.Lock()
	defer lock.Unlock()
}

// warnings is the writer behind net/http's log.
type warnings func(message string, args ...any)

func (warn warnings) Write(line []byte) (int, error) {
	warn("trouble with a connection", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}
