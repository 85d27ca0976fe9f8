package server

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/observe"
)

// httpService is a service of net/http.
type httpService struct {
	server *http.Server
	capped *cappedListener
	cancel context.CancelFunc
	// tunnels is read-locked by each request that may take over its connection, which the server then forgets.
	tunnels sync.RWMutex
}

// overHTTP serves each request by the handler of the policy then in force.
func (s *Server) overHTTP(in listenerIn, handler func(*policy) http.Handler) service {
	settings := s.policy.Load().settings
	running, cancel := context.WithCancel(context.Background())
	h := &httpService{cancel: cancel}
	h.capped = &cappedListener{
		capacity: func() int64 { return s.policy.Load().settings.Server.MaxConnections },
		stall:    settings.Server.ReadTimeout,
		tls:      s.liveTLS(in, settings, "h2", "http/1.1"),
		observer: s.observer,
	}
	h.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header["Upgrade"] != nil {
				h.tunnels.RLock()
				defer h.tunnels.RUnlock()
			}
			handler(s.policy.Load()).ServeHTTP(w, r)
		}),
		MaxHeaderBytes:    int(settings.Server.MaxHeaderSize),
		ReadHeaderTimeout: settings.Server.HeaderTimeout,
		IdleTimeout:       settings.Server.IdleTimeout,
		BaseContext:       func(net.Listener) context.Context { return running },
		ConnState:         explainHeaderTimeout,
		ErrorLog:          log.New(serverLog{s.observer}, "", 0),
		HTTP2:             &http.HTTP2Config{SendPingTimeout: time.Minute},
	}
	return h
}

func (h *httpService) Serve(socket net.Listener) error {
	h.capped.Listener = socket
	if h.capped.tls != nil {
		return h.server.Serve(tls.NewListener(h.capped, h.capped.tls))
	}
	return h.server.Serve(h.capped)
}

func (h *httpService) Shutdown(ctx context.Context) {
	_ = h.server.Shutdown(ctx) // the caller sees that ctx has ended
	h.cancel()
	_ = h.server.Close()
	h.tunnels.Lock()
	defer h.tunnels.Unlock()
}

// serverLog takes net/http's complaints, which any client can provoke, to the thinned log.
type serverLog struct{ observer *observe.Observer }

func (l serverLog) Write(line []byte) (int, error) {
	l.observer.Warn("trouble with a connection", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}
