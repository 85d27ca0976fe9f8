package front

import "net"

// handover is the standard server's listener where connections start on the lean way.
// It yields those that have left it, and the real listener's errors.
type handover struct {
	net.Listener
	server *Server
	conns  chan net.Conn
	errs   chan error
}

func (s *Server) leanFirst(listener net.Listener) net.Listener {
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
	if unread := h.server.serveLean(socket); unread != nil {
		socket.unread = unread
		select {
		case h.conns <- socket:
			return
		case <-h.server.draining.Done():
		}
	}
	socket.Close()
}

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
