package gateway

import (
	"errors"
	"io"
	"net/http"
	"time"
)

// timedBody is a request's body that fails if the client pauses for too long.
type timedBody struct {
	io.ReadCloser
	gateway *Gateway
	// request is a copy that has this body. The server's own keeps the original, by which
	// it knows not to wait for a large or unsent body before it sends a refusal.
	request http.Request
	control *http.ResponseController
	err     error
	// read counts from the first byte, since choosing the route, which sets most, can read some.
	read, most int64
}

func (g *Gateway) timeBody(w http.ResponseWriter, r *http.Request) *timedBody {
	body := &timedBody{ReadCloser: r.Body, gateway: g, request: *r, control: http.NewResponseController(w)}
	if r.ProtoMajor == 1 { // before it sends a refusal, the server waits for a short body
		body.allowPause()
	}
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

func (b *timedBody) allowPause() {
	_ = b.control.SetReadDeadline(time.Now().Add(b.gateway.settings.Server.ReadTimeout)) // Read reports a broken connection
}

func (b *timedBody) Read(p []byte) (n int, err error) {
	if b.err != nil { // by now the server is watching the connection, and a deadline would cancel the request
		return 0, b.err
	}
	b.allowPause()
	n, b.err = b.ReadCloser.Read(p)
	if b.read += int64(n); b.most > 0 && b.read > b.most {
		n, b.err = n-int(b.read-b.most), &http.MaxBytesError{Limit: b.most}
	}
	if b.request.ProtoMajor > 1 { // there the deadline runs on while the upstream is the slow one
		_ = b.control.SetReadDeadline(time.Time{})
	}
	if errors.Is(b.err, io.EOF) {
		b.gateway.dropClaims(b.request.Trailer)
	}
	return n, b.err
}

// stream says that the rest of the body goes to the upstream piece by piece, and is not kept.
func (b *timedBody) stream() {}
