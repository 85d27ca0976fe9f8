package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"syscall"
	"time"
)

// watchDelay is how long an exchange runs before it starts to watch for its client
// leaving. Most are over by then, and are spared the cost of watching.
const watchDelay = 20 * time.Millisecond

var (
	errStale       = errors.New("the upstream closed an idle connection")
	errBadStatus   = errors.New("the upstream sent a status that does not answer the request")
	errLargeHeader = errors.New("the upstream's header is larger than 1 MiB")
)

func (u *Upstream) forwardFastPath(w http.ResponseWriter, r *http.Request, target Target, body []byte) *Failure {
	reached := false
	for c := u.fastPath.take(); ; {
		if c == nil {
			var err error
			if c, err = u.fastPath.dial(r.Context()); err != nil {
				return upstreamFailure(r.Context(), err, reached)
			}
		}
		u.address(&c.request, &c.url, r, target)
		if body != nil {
			c.request.Body = io.NopCloser(bytes.NewReader(body))
		}
		err := c.exchange(w, r)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errStale): // nothing was sent
			c = u.fastPath.take()
		case c.used && c.nothingRead() && safeMethod(r) && !errors.Is(err, os.ErrDeadlineExceeded):
			c, reached = nil, true // the upstream may have closed it as the request left
		default:
			return upstreamFailure(r.Context(), err, true)
		}
	}
}

// safeMethod reports whether a request that may have been served can be sent again.
func safeMethod(r *http.Request) bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// conn is a connection on the fast path. It serves one exchange at a time.
type conn struct {
	pool    *pool
	socket  net.Conn
	raw     syscall.RawConn
	in      *bufio.Reader // reads through conn
	out     bytes.Buffer
	onReady func(fd uintptr) bool // sendOnce, bound once
	used    bool                  // it has been in the pool

	current
}

// current is the state of one exchange.
type current struct {
	ctx     context.Context
	request http.Request
	url     url.URL

	sent    bool
	sendErr error
	// room is how many more bytes may be read.
	room int64
	// deadline is for the answer's header; it is zero once that has come.
	deadline time.Time
	// unwatch is nil until watchDelay is over.
	unwatch func() bool
}

// exchange sends c.request and relays the answer, and then pools or closes c.
func (c *conn) exchange(w http.ResponseWriter, r *http.Request) error {
	reusable := false
	defer func() { c.release(reusable) }()
	c.ctx, c.room = r.Context(), maxAnswerHeader
	if err := c.send(); err != nil {
		return err
	}
	answer, err := c.receive(w, r) //nolint:bodyclose // Close would wait for the rest of it; release closes the socket
	if err != nil {
		return err
	}
	relay(w, answer, c.in.Buffered() > 0)
	reusable = !answer.Close && c.in.Buffered() == 0
	return nil
}

func (c *conn) release(reusable bool) {
	if c.unwatch != nil && !c.unwatch() || !reusable {
		c.socket.Close()
		return
	}
	c.current, c.used = current{}, true
	c.pool.put(c)
}

func (c *conn) nothingRead() bool { return c.room == maxAnswerHeader }

// send writes the request, and waits until the answer begins or watchDelay is over.
func (c *conn) send() error {
	c.out.Reset()
	if err := c.request.Write(&c.out); err != nil {
		return err
	}
	now := time.Now()
	c.deadline = now.Add(c.pool.timeout)
	if err := c.socket.SetReadDeadline(now.Add(watchDelay)); err != nil {
		return err
	}
	err := c.raw.Read(c.onReady)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		if err = c.watch(); err == nil && !c.sent { // this goroutine was held up for all of watchDelay
			err = c.raw.Read(c.onReady)
		}
	}
	if err != nil {
		return err
	}
	return c.sendErr
}

// sendOnce is called when the socket may be readable. The first call makes sure that
// it is not: an idle connection with something to read is closed, or out of step and
// would give this client another's answer. Sending from here lets the goroutine sleep
// straight away, so the probe takes the place of a read that would have found nothing.
func (c *conn) sendOnce(fd uintptr) (done bool) {
	if c.sent {
		return true
	}
	c.sent = true
	if c.used && !idleAndOpen(fd) {
		c.sendErr = errStale
		return true
	}
	c.sendErr = c.write(fd)
	return c.sendErr != nil || !c.used // without the probe, an answer may be there already
}

// write sends the request, with a deadline only if the socket cannot take it at once.
func (c *conn) write(fd uintptr) error {
	rest := c.out.Bytes()[writeSome(fd, c.out.Bytes()):]
	if len(rest) == 0 {
		return nil
	}
	if err := c.socket.SetWriteDeadline(c.deadline); err != nil {
		return err
	}
	_, err := c.socket.Write(rest)
	return err
}

// receive returns the final answer, having relayed the interim ones.
func (c *conn) receive(w http.ResponseWriter, r *http.Request) (*http.Response, error) {
	for {
		if _, err := c.in.Peek(1); err != nil {
			return nil, err
		}
		answer, err := http.ReadResponse(c.in, &c.request)
		switch {
		case err != nil && time.Now().After(c.deadline): // half a line is reported as malformed
			return nil, os.ErrDeadlineExceeded
		case err != nil:
			return nil, err
		case answer.StatusCode < http.StatusContinue || answer.StatusCode == http.StatusSwitchingProtocols:
			return nil, errBadStatus
		case answer.StatusCode < http.StatusOK:
			relayInterim(w, r, answer.StatusCode, answer.Header)
			continue
		}
		c.room, c.deadline = math.MaxInt64, time.Time{}
		if c.unwatch != nil {
			err = c.socket.SetReadDeadline(c.deadline)
		}
		return answer, err
	}
}

// Read reads from the socket, within the exchange's bounds.
func (c *conn) Read(p []byte) (int, error) {
	if c.room <= 0 {
		return 0, errLargeHeader
	}
	n, err := c.socket.Read(p)
	if err != nil && c.unwatch == nil && errors.Is(err, os.ErrDeadlineExceeded) {
		if err = c.watch(); err == nil {
			n, err = c.socket.Read(p)
		}
	}
	c.room -= int64(n)
	return n, err
}

// watch makes the client's leaving close the socket.
func (c *conn) watch() error {
	socket := c.socket
	c.unwatch = context.AfterFunc(c.ctx, func() { socket.Close() })
	return socket.SetReadDeadline(c.deadline)
}
