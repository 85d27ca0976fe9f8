package httpserver

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"
)

// handover is the standard server's listener where connections start on the fast path.
// It yields those that have left it, and the real listener's errors.
type handover struct {
	net.Listener
	server *Server
	conns  chan net.Conn
	errs   chan error
}

func (s *Server) fastPathFirst(listener net.Listener) net.Listener {
	h := &handover{Listener: listener, server: s, conns: make(chan net.Conn), errs: make(chan error)}
	go h.acceptAll()
	return h
}

// acceptAll pauses after an error for as long as the standard server does.
func (h *handover) acceptAll() {
	for {
		socket, err := h.Listener.Accept()
		if err == nil {
			go h.serve(socket.(*conn))
			continue
		}
		select {
		case h.errs <- err:
		case <-h.server.draining.Done():
			return
		}
	}
}

func (h *handover) serve(socket *conn) {
	rest := h.server.begin(socket)
	if rest == nil {
		return
	}
	select {
	case h.conns <- rest:
	case <-h.server.draining.Done():
		rest.Close()
	}
}

// begin serves a connection for as long as it keeps to the fast path. It returns what is
// left for the standard server, or nil if it has closed the connection.
func (s *Server) begin(socket *conn) net.Conn {
	if s.options.TLS == nil {
		unread := s.serveFast(socket, nil)
		if unread == nil { // a watcher may still be reading
			return nil
		}
		socket.unread = unread
		return socket
	}
	secure := tls.Server(socket, s.options.TLS)
	_ = socket.SetReadDeadline(time.Now().Add(s.options.Bounds.HeaderTimeout)) // the handshake reports a broken socket
	err := secure.HandshakeContext(s.draining)
	if errors.Is(err, io.EOF) { // a health check that only connects is no trouble
		socket.Close()
		return nil
	}
	state := secure.ConnectionState()
	if socket.multiplexed = state.NegotiatedProtocol == "h2"; err != nil || socket.multiplexed {
		return secure // it remembers its error, which the standard server reports
	}
	if unread := s.serveFast(secure, &state); unread != nil {
		return resumed{secure, io.MultiReader(bytes.NewReader(unread), secure)}
	}
	return nil
}

// resumed is a TLS connection with some of its plain text put back.
type resumed struct {
	*tls.Conn
	text io.Reader
}

func (r resumed) Read(p []byte) (int, error) { return r.text.Read(p) }

func (h *handover) Accept() (net.Conn, error) {
	select {
	case socket := <-h.conns:
		return socket, nil
	case err := <-h.errs:
		return nil, err
	case <-h.server.draining.Done():
		return nil, net.ErrClosed
	}
}
