// Package proxy forwards requests to upstream servers and relays their answers.
//
// A Balancer spreads one route's requests over its Upstreams. An Upstream is one address
// from the policy, and has a replica for each server that its host name stands for. A
// replica keeps the connections to its server, and knows whether that server is well.
//
// A request takes one of two paths to a replica. net/http's Transport serves HTTP/2,
// upgrades and streamed uploads. The fast path serves the rest in HTTP/1.1 on the caller's
// goroutine, without the Transport's two goroutines a connection. It reads and writes
// HTTP through package http1.
package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Bounds on what is asked of a replica and kept open to it.
const (
	idleTimeout     = time.Minute
	maxIdle         = 1024
	maxAnswerHeader = 1 << 20
)

// Target is what the upstream is asked for.
type Target struct {
	// Host is the Host header. If empty, it is the upstream's own name.
	Host string
	// Path is sent as it stands, so it is in escaped form. The query is the request's.
	Path string
	// Header is sent. It has been through DropHopByHop.
	Header http.Header
	// Rewriter, if it is set, may change the final answer's header before it is relayed.
	Rewriter interface{ Rewrite(answer http.Header) }
}

// Failure is why a request got no answer. Nothing but 1xx has been written to the client.
type Failure struct {
	// Status is the answer to give: 502 or 504 for the upstream's fault, 503 if every
	// replica is down, 400, 408 or 413 for a fault in the request's body, and StatusClientLeft.
	Status int
	// Reached is false only if no replica can have acted on the request.
	Reached bool
	Err     error
}

// StatusClientLeft is, by nginx's custom, the status of a request whose client did not wait.
const StatusClientLeft = 499

// call is a request on its way to a replica.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	target Target
	// body is the request's whole body, if that is short. It is nil for one that is streamed.
	body []byte
	// streamed is set once any of a streamed body has been read, which cannot be done twice.
	streamed bool
}

// address fills in out, whose URL is to be at, as the request to send to u, less its body.
func (c *call) address(out *http.Request, at *url.URL, u *Upstream) {
	r, path := c.r, c.target.Path
	*at = url.URL{Scheme: u.scheme, Host: u.authority, Opaque: path, RawQuery: r.URL.RawQuery, ForceQuery: r.URL.ForceQuery}
	if strings.HasPrefix(path, "//") { // as Opaque, this would be read as a host
		at.Opaque, at.RawPath = "", path
		at.Path, _ = url.PathUnescape(path) // the server has refused bad escapes
	}
	*out = http.Request{Method: r.Method, URL: at, Host: c.target.Host, Header: c.target.Header, ContentLength: r.ContentLength}
}

// safeMethod reports whether a request that may have been served can be sent again.
func safeMethod(r *http.Request) bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// upstreamFailure judges an error on the way to the upstream.
func upstreamFailure(ctx context.Context, err error, reached bool) *Failure {
	status := http.StatusBadGateway
	switch {
	case ctx.Err() != nil:
		status = StatusClientLeft
	case reached && isTimeout(err) && !isConnectError(err):
		status = http.StatusGatewayTimeout
	}
	return &Failure{status, reached, err}
}

func isTimeout(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout()
}

// BodyStatus returns the status for an error in reading a client's body.
func BodyStatus(err error) int {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge
	case isTimeout(err):
		return http.StatusRequestTimeout
	}
	return http.StatusBadRequest
}
