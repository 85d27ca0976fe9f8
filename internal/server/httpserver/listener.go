package httpserver

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/httpreply"
)

// A connection over the cap is told so, within these bounds. Past them it is just closed.
const (
	maxRefusing = 256
	refusalTime = 2 * time.Second
)

// cappedListener keeps at most a number of connections open, and answers others with 503.
type cappedListener struct {
	net.Listener
	options        *Options
	open, refusing atomic.Int64
}

func (l *cappedListener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < l.options.MaxConnections() {
			return newConn(socket, l), nil
		}
		l.options.Warn("refused a connection: server.max_connections is reached", "listen", l.Addr().String(), "max_connections", l.options.MaxConnections())
		if l.refusing.Load() >= maxRefusing {
			socket.Close()
			continue
		}
		l.refusing.Add(1)
		go l.refuse(socket)
	}
}

func (l *cappedListener) refuse(socket net.Conn) {
	defer l.refusing.Add(-1)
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
	if _, err := bufio.NewReader(socket).Peek(1); err == nil {
		writeProblem(socket, httpreply.Problem{Status: http.StatusServiceUnavailable, Detail: "The server has as many open connections as it allows."})
		_, _ = io.Copy(io.Discard, socket) // closing with input unread would destroy the answer
	}
}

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

// explainHeaderTimeout is an http.Server's ConnState. The server would hang up on a
// late header without a word, or call it malformed.
func explainHeaderTimeout(outer net.Conn, state http.ConnState) {
	if state != http.StateActive {
		return
	}
	inner := outer
	if secure, ok := outer.(interface{ NetConn() net.Conn }); ok {
		inner = secure.NetConn()
	}
	if inner.(*conn).readTimedOut.Load() {
		writeProblem(outer, httpreply.Problem{Status: http.StatusRequestTimeout, Detail: "The request's header took too long to arrive."})
		outer.Close()
	}
}
