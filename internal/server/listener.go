package server

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weir/weir/internal/observe"
	"github.com/weir/weir/internal/web"
)

// Listen opens the address that a setting names.
func Listen(setting, addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err == nil {
		return listener, nil
	}
	host, port, _ := net.SplitHostPort(addr)
	example := "127.0.0.1:8080"
	if number, _ := strconv.Atoi(port); errors.Is(err, syscall.EADDRINUSE) {
		example = net.JoinHostPort(host, strconv.Itoa(max(8080, (number+10)%(1<<16))))
	}
	if detail, ok := errors.AsType[*net.OpError](err); ok {
		err = detail.Err
	}
	return nil, fmt.Errorf("cannot listen on %s (%w): set %s to a free address of this machine, such as %s", addr, err, setting, example)
}

// A connection over the cap is told so, within these bounds. Past them it is just closed.
const (
	maxRefusing = 256
	refusalTime = 2 * time.Second
)

// cappedListener keeps at most a number of connections open, and answers others with 503.
type cappedListener struct {
	net.Listener
	capacity func() int64
	// stall is how long a client may leave an answer unread.
	stall    time.Duration
	tls      *tls.Config // nil for plain text
	observer *observe.Observer

	open, refusing atomic.Int64
}

func (l *cappedListener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < l.capacity() {
			return newConn(socket, l), nil
		}
		l.observer.Warn("refused a connection: server.max_connections is reached", "listen", l.Addr().String(), "max_connections", l.capacity())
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
	if l.tls != nil {
		socket = tls.Server(socket, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			current, err := l.tls.GetConfigForClient(hello)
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
		lastWord(socket, web.Problem{Status: http.StatusServiceUnavailable, Detail: "The server has as many open connections as it allows."})
		_, _ = io.Copy(io.Discard, socket) // closing with input unread would destroy the answer
	}
}

// lastWord answers on a connection that has no request to answer.
func lastWord(conn io.Writer, problem web.Problem) {
	body := problem.JSON()
	answer := http.Response{
		StatusCode: problem.Status, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header:        http.Header{"Content-Type": {web.ProblemJSON}},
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
	if secure, ok := outer.(*tls.Conn); ok {
		inner = secure.NetConn()
	}
	if inner.(*conn).timedOut() {
		lastWord(outer, web.Problem{Status: http.StatusRequestTimeout, Detail: "The request's header took too long to arrive."})
		outer.Close()
	}
}
