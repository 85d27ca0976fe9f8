// Package httpserver serves HTTP to clients, within bounds on sizes and time, and within
// budgets for connections and memory that no one client can keep from the others.
//
// net/http's Server does the work, with one optional short cut: the fast path. There an
// ordinary HTTP/1.1 request is answered on its connection's goroutine, without the second
// goroutine, the context, the timers and the header copy that the Server spends on each. At a
// request of any other kind, malformed ones included, the connection goes to the Server, with
// that request unread.
package httpserver

import (
	"bytes"
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/httpreply"
)

// Server serves one listener.
type Server struct {
	handler  http.Handler
	options  Options
	standard *http.Server

	// retiring is set once each answer is to be its connection's last.
	retiring atomic.Bool
	// stopping ends when Shutdown begins, and running when it runs out of patience.
	stopping, running context.Context
	stop, cutOff      context.CancelFunc
	// Read locks, held by each connection on the fast path, and by each request that may
	// take over its connection. The standard server knows of neither.
	fast, tunnels sync.RWMutex
}

// New returns a server that is ready to Serve.
func New(handler http.Handler, options Options) *Server {
	s := &Server{handler: answerGeneralOptions(handler), options: options}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.running, s.cutOff = context.WithCancel(context.Background())
	s.standard = &http.Server{
		Handler:           http.HandlerFunc(s.serveStandard),
		MaxHeaderBytes:    int(options.MaxHeaderSize),
		ReadHeaderTimeout: options.HeaderTimeout,
		WriteTimeout:      options.ReadTimeout,
		IdleTimeout:       options.IdleTimeout,
		ConnContext:       s.connContext,
		ConnState:         noteState,
		ErrorLog:          log.New(warnings(options.Warn), "", 0),
		HTTP2:             &http.HTTP2Config{SendPingTimeout: time.Minute, MaxReadFrameSize: maxFrameSize},
		Protocols:         new(http.Protocols),

		DisableGeneralOptionsHandler: true,
	}
	// The standard server sees only plain text. Server.serve decides who may speak HTTP/2.
	s.standard.Protocols.SetHTTP1(true)
	s.standard.Protocols.SetUnencryptedHTTP2(true)
	return s
}

// Serve answers on a TCP listener, until it fails or Shutdown closes it.
func (s *Server) Serve(socket net.Listener) error {
	return s.standard.Serve(listen(s.stopping, socket, &s.options, s.serve))
}

var noH2C = httpreply.Problem{Status: http.StatusHTTPVersionNotSupported, Detail: "HTTP/2 needs TLS with ALPN here."}

// serve keeps a connection for as long as it is on the fast path. It returns what is left
// for the standard server, or nil if it has closed the connection.
func (s *Server) serve(c *conn, text net.Conn) net.Conn {
	var secure *tls.ConnectionState
	if t, ok := text.(*tls.Conn); ok {
		secure = new(t.ConnectionState())
	}
	unread := s.serveFast(c, text, secure)
	if unread == nil {
		return nil
	}
	rest := &servedConn{Conn: text, raw: c, secure: secure, unread: unread}
	switch settings := s.options.Settings(); {
	case !bytes.HasPrefix(unread, []byte("PRI * HTTP/2.0")):
		if settings.FastPath {
			s.options.Meter.LeftFastPath()
		}
	case secure == nil && settings.H2C || secure != nil && secure.NegotiatedProtocol == "h2":
		// A few compressed bytes can stand for the largest header, which a stream keeps until it closes.
		// The second bound leaves room for an honest burst where headers may be very large.
		rest.streams = newStreamTable(c, 1, streamCost+min(bufferFactor*s.options.MaxHeaderSize, s.options.Memory.Limit()/1024))
	default:
		s.options.Warn("refused HTTP/2 that TLS did not negotiate; for plain text, set server.h2c", "peer", c.peer)
		writeProblem(text, noH2C)
		linger(text)
		text.Close()
		return nil
	}
	return rest
}

// Drain makes each answer its connection's last, so that clients go to other servers before Shutdown.
func (s *Server) Drain() { s.retiring.Store(true) }

// Shutdown waits for the requests in progress until ctx ends, and then cuts them off.
// Tunnels never finish by themselves, so they last only as long as other requests do.
func (s *Server) Shutdown(ctx context.Context) {
	defer context.AfterFunc(ctx, s.cutOff)()
	s.Drain()
	s.stop()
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
