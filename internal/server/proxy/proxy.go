// Package proxy forwards requests to upstream servers and relays their answers.
//
// A request takes one of two paths. net/http's Transport serves TLS, HTTP/2, upgrades
// and streamed uploads. The fast path serves the rest on
// the caller's goroutine, without the Transport's two goroutines a connection. Both
// leave reading and writing HTTP to net/http.
package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Bounds on what is asked of an upstream and kept open to it.
const (
	dialTimeout     = 5 * time.Second
	idleTimeout     = time.Minute
	maxIdle         = 1024
	maxAnswerHeader = 1 << 20
)

// maxHeldBody is the largest body that is read whole before it is sent. It fits in a
// socket's buffer, so an upstream that answers without reading it cannot block the sender.
const maxHeldBody = 16 << 10

// Options describe an upstream. Equal Options can share one Upstream.
type Options struct {
	// Scheme is http or https, and Host the server's name with an optional port.
	Scheme, Host string
	// Timeout bounds the wait for an answer's header, and any stall in sending the request.
	Timeout time.Duration
}

// Upstream is one server and the connections to it. It is safe for concurrent use.
type Upstream struct {
	options   Options
	transport *http.Transport
	fastPath  *pool // nil if every request goes through the Transport
}

// New returns an Upstream. It connects when it is first used.
func New(options Options) *Upstream {
	u := &Upstream{options: options, transport: newTransport(options.Timeout)}
	if options.Scheme == "http" && canProbe {
		target := url.URL{Host: options.Host}
		port := target.Port()
		if port == "" {
			port = "80"
		}
		u.fastPath = &pool{addr: net.JoinHostPort(target.Hostname(), port), timeout: options.Timeout}
	}
	return u
}

// CloseIdle closes the connections that no request is using.
func (u *Upstream) CloseIdle() {
	u.transport.CloseIdleConnections()
	if u.fastPath != nil {
		u.fastPath.closeIdle()
	}
}

// Target is what the upstream is asked for.
type Target struct {
	// Host is the Host header. If empty, it is the upstream's own name.
	Host string
	// Path is sent as it stands, so it is in escaped form. The query is the request's.
	Path string
}

// Failure is why a request got no answer. Nothing but 1xx has been written to the client.
type Failure struct {
	// Status is the answer to give: 502 or 504 for the upstream's fault, 400, 408 or
	// 413 for a fault in the request's body, and StatusClientLeft.
	Status int
	// Reached is false only if the upstream cannot have seen the request.
	Reached bool
	Err     error
}

// StatusClientLeft is, by nginx's custom, the status of a request whose client did not wait.
const StatusClientLeft = 499

// Forward sends r to the upstream and relays the answer. The caller has passed r's
// header through DropHopByHop. If the answer breaks off, Forward panics with
// http.ErrAbortHandler, so that the client cannot take it for a whole one.
func (u *Upstream) Forward(w http.ResponseWriter, r *http.Request, target Target) *Failure {
	if _, named := r.Header["User-Agent"]; !named {
		r.Header["User-Agent"] = nil // or net/http would add its own
	}
	var body []byte
	if r.ContentLength > 0 && r.ContentLength <= maxHeldBody && r.Header["Expect"] == nil && r.Trailer == nil {
		body = make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, body); err != nil {
			return &Failure{BodyStatus(err), false, err}
		}
	}
	if u.fastPath != nil && r.ContentLength == int64(len(body)) && r.Header["Upgrade"] == nil {
		return u.forwardFastPath(w, r, target, body)
	}
	return u.forwardTransport(w, r, target, body)
}

// address fills in out, whose URL is to be at, as the request for target, less its body.
func (u *Upstream) address(out *http.Request, at *url.URL, r *http.Request, target Target) {
	*at = url.URL{Scheme: u.options.Scheme, Host: u.options.Host, Opaque: target.Path, RawQuery: r.URL.RawQuery, ForceQuery: r.URL.ForceQuery}
	if strings.HasPrefix(target.Path, "//") { // as Opaque, this would be read as a host
		at.Opaque, at.RawPath = "", target.Path
		at.Path, _ = url.PathUnescape(target.Path) // the server has refused bad escapes
	}
	*out = http.Request{Method: r.Method, URL: at, Host: target.Host, Header: r.Header, ContentLength: r.ContentLength}
}

// upstreamFailure judges an error on the way to the upstream.
func upstreamFailure(ctx context.Context, err error, reached bool) *Failure {
	status := http.StatusBadGateway
	var network net.Error
	switch {
	case ctx.Err() != nil:
		status = StatusClientLeft
	case reached && errors.As(err, &network) && network.Timeout():
		status = http.StatusGatewayTimeout
	}
	return &Failure{status, reached, err}
}

// BodyStatus returns the status for an error in reading a client's body.
func BodyStatus(err error) int {
	var network net.Error
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge
	case errors.As(err, &network) && network.Timeout():
		return http.StatusRequestTimeout
	}
	return http.StatusBadRequest
}

var dialer = net.Dialer{Timeout: dialTimeout}
