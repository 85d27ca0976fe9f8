package httpserver

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/httpreply"
)

// A connection that finds no room is told so, within these bounds. Past them it is just closed.
const (
	maxRefusing = 256
	refusalTime = 2 * time.Second
)

// listener admits connections within the budgets, reads their PROXY headers and ends their TLS.
type listener struct {
	net.Listener
	options *Options
	// serve takes each admitted connection and its plain text. It returns what Accept is
	// to yield, or nil if it has closed the connection.
	serve func(c *conn, text net.Conn) net.Conn

	open     context.Context
	close    context.CancelFunc
	conns    chan net.Conn
	errs     chan error
	refusing atomic.Int64
}

func listen(ctx context.Context, socket net.Listener, options *Options, serve func(*conn, net.Conn) net.Conn) net.Listener {
	l := &listener{Listener: socket, options: options, serve: serve, conns: make(chan net.Conn), errs: make(chan error)}
	l.open, l.close = context.WithCancel(ctx)
	go l.acceptAll()
	return l
}

// NewGRPCListener returns the listener for a gRPC server that has no TLS of its own. Its
// connections, their open streams and the messages of those are charged to the budgets.
func NewGRPCListener(socket net.Listener, options Options) net.Listener {
	open, stop := context.WithCancel(context.Background())
	return grpcListener{listen(open, socket, &options, func(c *conn, text net.Conn) net.Conn {
		streams := newStreamTable(c, parsedFactor, streamCost)
		// A gRPC server that is stopping would wait for a silent client's handshake.
		forget := context.AfterFunc(open, streams.closeIfUnused)
		context.AfterFunc(c.ctx, func() { forget() })
		return &servedConn{Conn: text, raw: c, streams: streams}
	}), stop}
}

// grpcListener calls stop when it is closed.
type grpcListener struct {
	net.Listener
	stop context.CancelFunc
}

func (l grpcListener) Close() error {
	defer l.stop()
	return l.Listener.Close()
}

// acceptAll pauses after an error for as long as the caller of Accept does.
func (l *listener) acceptAll() {
	for {
		socket, err := l.Listener.Accept()
		if err == nil {
			go l.handle(newConn(socket, l.options))
			continue
		}
		select {
		case l.errs <- err:
		case <-l.open.Done():
			return
		}
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case err := <-l.errs:
		return nil, err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return l.Listener.Close()
}

func (l *listener) handle(c *conn) {
	text := l.establish(c)
	if text == nil {
		c.Close()
		return
	}
	if text = l.serve(c, text); text == nil {
		return
	}
	select {
	case l.conns <- text:
	case <-l.open.Done():
		text.Close()
	}
}

// establish returns the connection's plain text, or nil if it is not to be served.
func (l *listener) establish(c *conn) net.Conn {
	defer context.AfterFunc(l.open, func() { c.Close() })()
	_ = c.SetReadDeadline(time.Now().Add(l.options.HeaderTimeout)) // the first Read reports a broken socket
	if !c.identify() {
		return nil
	}
	if !c.admit() {
		l.refuse(c)
		return nil
	}
	if l.options.TLS == nil {
		return c
	}
	c.parsing.Store(true)
	defer c.endParsing()
	secure := tls.Server(c, l.options.TLS)
	err := secure.Handshake()
	if err == nil {
		return secure
	}
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && record.Conn != nil {
		writeProblem(c, httpreply.Problem{Status: http.StatusBadRequest, Detail: "This port speaks TLS: use https."})
	}
	if !errors.Is(err, io.EOF) && c.ctx.Err() == nil { // a health check may only connect
		l.options.Warn("a TLS handshake failed", "peer", c.peer, "error", err)
	}
	return nil
}

func (l *listener) refuse(socket net.Conn) {
	defer l.refusing.Add(-1)
	if l.refusing.Add(1) > maxRefusing {
		return
	}
	if l.options.TLS != nil {
		socket = tls.Server(socket, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			current, err := l.options.TLS.GetConfigForClient(hello)
			if err == nil {
				current.NextProtos = nil // the answer is in HTTP/1.1
			}
			return current, err
		}})
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(refusalTime))
	// Clients drop an answer that comes before their request.
	if _, err := socket.Read(make([]byte, 1)); err == nil {
		writeProblem(socket, httpreply.Problem{Status: http.StatusServiceUnavailable, Detail: "The server has as many open connections as it allows."})
		linger(socket)
	}
}

// lingerTime is how long input is discarded after a connection's last answer.
const lingerTime = 500 * time.Millisecond

// linger comes before closing with input unread, which could destroy the answer on its way.
func linger(socket net.Conn) {
	_ = closeWrite(socket) // a client that has gone ends the copy at once
	_ = socket.SetReadDeadline(time.Now().Add(lingerTime))
	_, _ = io.Copy(io.Discard, socket)
}

var (
	lateHeader = httpreply.Problem{Status: http.StatusRequestTimeout, Detail: "The request's header took too long to arrive."}
	noRoom     = httpreply.Problem{Status: http.StatusServiceUnavailable, Detail: "The server has no room for more from this client at the moment."}
)

// writeProblem answers on a connection that has no request to answer.
func writeProblem(conn io.Writer, problem httpreply.Problem) {
	body := problem.JSON()
	answer := http.Response{
		StatusCode: problem.Status, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header:        http.Header{"Content-Type": {httpreply.ProblemJSON}},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
	problem.SetHeaders(answer.Header, &http.Request{})
	whole := bufio.NewWriter(conn)
	_ = answer.Write(whole) // a client that has gone cannot be told
	_ = whole.Flush()
}
