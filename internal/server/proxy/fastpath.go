package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"syscall"
	"time"

	"github.com/weir/weir/internal/server/httpserver/http1"
)

// watchDelay is how long an exchange runs before it starts to watch for its client
// leaving. Most are over by then, and are spared the cost of watching.
const watchDelay = 20 * time.Millisecond

var (
	errUnreceived  = errors.New("the upstream closed the connection before the request arrived")
	errBadStatus   = errors.New("the upstream sent a status that does not answer the request")
	errLargeHeader = errors.New("the upstream's header is larger than 1 MiB")
)

func (a *attempt) forwardFastPath() *Failure {
	pool, ctx, reached := a.replica.fastPath, a.r.Context(), false
	for c := pool.take(); ; {
		if c == nil {
			var err error
			if c, err = pool.dial(ctx); err != nil {
				return upstreamFailure(ctx, err, reached)
			}
		}
		a.address(&c.request, &c.url, a.replica.upstream)
		err := c.exchange(a)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errUnreceived) && c.used:
			c = pool.take()
		case errors.Is(err, errUnreceived):
			return upstreamFailure(ctx, connectError{err}, reached)
		case c.used && c.nothingRead() && safeMethod(a.r) && !errors.Is(err, os.ErrDeadlineExceeded):
			c, reached = nil, true // the upstream may have closed it as the request left
		default:
			return upstreamFailure(ctx, err, true)
		}
	}
}

// conn is a connection on the fast path. It serves one exchange at a time.
type conn struct {
	pool    *pool
	socket  net.Conn
	secure  *tls.Conn     // nil for plain text
	stream  io.ReadWriter // secure, or else socket
	spare   [1]byte       // for tlsDrained to read into
	raw     syscall.RawConn
	in      *bufio.Reader // reads through conn
	out     []byte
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
func (c *conn) exchange(a *attempt) error {
	reusable := false
	defer func() { c.release(reusable) }()
	c.ctx, c.room = a.r.Context(), maxAnswerHeader
	if err := c.send(a.body); err != nil {
		return err
	}
	answer, err := c.receive(a.w, a.r) //nolint:bodyclose // Close would wait for the rest of it; release closes the socket
	if errors.Is(err, io.EOF) && c.nothingRead() && c.unreceived() {
		return errUnreceived
	} else if err != nil {
		return err
	}
	a.answered(answer)
	relay(a.w, answer, c.in.Buffered() > 0)
	reusable = !answer.Close && c.in.Buffered() == 0 && c.tlsDrained()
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

// unreceived reports whether the close that has just been read was sent before any of the
// request arrived, as when an upstream's idle timeout ends while the request is on its way.
// A TCP close acknowledges all that its sender has received.
func (c *conn) unreceived() (yes bool) {
	if c.pool.endpoint.network != "tcp" {
		return false
	}
	_ = c.raw.Control(func(fd uintptr) { yes = unacknowledged(fd) >= len(c.out) }) // a closed socket tells nothing
	return yes
}

// send writes the request, and waits until the answer begins or watchDelay is over.
func (c *conn) send(body []byte) (err error) {
	if c.out, err = http1.AppendRequest(c.out[:0], &c.request, body); err != nil {
		return err
	}
	now := time.Now()
	c.deadline = now.Add(c.pool.timeout)
	if err := c.socket.SetReadDeadline(now.Add(watchDelay)); err != nil {
		return err
	}
	err = c.raw.Read(c.onReady)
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
		c.sendErr = errUnreceived
		return true
	}
	c.sendErr = c.write(fd)
	return c.sendErr != nil || !c.used // without the probe, an answer may be there already
}

// write sends the request, and spares a plain socket that takes it at once the deadline.
func (c *conn) write(fd uintptr) error {
	rest := c.out
	if c.secure == nil {
		rest = rest[writeSome(fd, rest):]
	}
	if len(rest) == 0 {
		return nil
	}
	if err := c.socket.SetWriteDeadline(c.deadline); err != nil {
		return err
	}
	_, err := c.stream.Write(rest)
	return err
}

// receive returns the final answer, having relayed the interim ones.
func (c *conn) receive(w http.ResponseWriter, r *http.Request) (*http.Response, error) {
	for {
		if _, err := c.in.Peek(1); err != nil {
			return nil, err
		}
		answer, err := http1.ReadResponse(c.in, &c.request)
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
	n, err := c.stream.Read(p)
	if err != nil && c.unwatch == nil && errors.Is(err, os.ErrDeadlineExceeded) {
		if err = c.watch(); err == nil {
			n, err = c.stream.Read(p)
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
