package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/server/httpserver"
)

// timedBody is a request's body within its route's bound on size, and without the trailers
// that a client may not send. The listener bounds its time.
type timedBody struct {
	io.ReadCloser
	gateway *Gateway
	request http.Request // a copy that has this body
	err     error
	// read counts from the first byte, since choosing the route, which sets most, can read some.
	read, most int64
}

func (g *Gateway) timeBody(_ http.ResponseWriter, r *http.Request) *timedBody {
	body := &timedBody{ReadCloser: r.Body, gateway: g, request: *r}
	g.dropClaims(r.Trailer)
	body.request.Body = body
	return body
}

// limit makes the body fail once it is longer than most, and reports whether it may still fit.
func (b *timedBody) limit(most int64) (fits bool) {
	b.most = most
	return max(b.request.ContentLength, b.read) <= most
}

func (b *timedBody) failed() bool { return b != nil && b.err != nil && !errors.Is(b.err, io.EOF) }

func (b *timedBody) Read(p []byte) (n int, err error) {
	if b.err != nil {
		return 0, b.err
	}
	n, b.err = b.ReadCloser.Read(p)
	if b.read += int64(n); b.most > 0 && b.read > b.most {
		n, b.err = n-int(b.read-b.most), &http.MaxBytesError{Limit: b.most}
	}
	if errors.Is(b.err, io.EOF) {
		b.gateway.dropClaims(b.request.Trailer)
	}
	return n, b.err
}

// stream says that the rest of the body goes to the upstream piece by piece, and is not kept. b may be nil.
func (b *timedBody) stream() {
	if b == nil {
		return
	}
	if arriving, ok := b.ReadCloser.(*httpserver.Body); ok {
		arriving.Stream()
		if b.request.ProtoMajor == 2 && strings.HasPrefix(b.request.Header.Get("Content-Type"), "application/grpc") {
			arriving.AllowSilence()
		}
	}
}

// problemOfBody is the answer for an error in reading the client's body.
func problemOfBody(err error) httpreply.Problem {
	if problem, ok := httpserver.BodyProblem(err); ok {
		return problem
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return httpreply.Problem{Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf("The request's body is larger than the %d bytes allowed.", tooLarge.Limit)}
	}
	return httpreply.Problem{Status: http.StatusBadRequest, Detail: "The request's body is malformed or was cut short."}
}
