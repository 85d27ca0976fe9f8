package http1

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const version = "HTTP/1.1"

var errFieldName = errors.New("a header's name is invalid")

// ReadRequest is http.ReadRequest, except that it refuses a space in a header's name, as
// http.Server does. Closing the body reads nothing.
func ReadRequest(in *bufio.Reader) (*http.Request, error) {
	if r := plainRequest(in); r != nil {
		return r, nil
	}
	r, err := http.ReadRequest(in)
	if err != nil {
		return nil, err
	}
	for name := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, errFieldName
		}
	}
	return r, nil
}

func plainRequest(in *bufio.Reader) *http.Request {
	var h head
	if !h.parse(buffered(in), true) {
		return nil
	}
	method, rest, _ := strings.Cut(h.start, " ")
	target, proto, _ := strings.Cut(rest, " ")
	if proto != version || !httpguts.ValidHeaderFieldName(method) || !strings.HasPrefix(target, "/") {
		return nil
	}
	address, err := url.ParseRequestURI(target)
	if err != nil {
		return nil
	}
	return &http.Request{
		Method: method, URL: address, RequestURI: target, Proto: version, ProtoMajor: 1, ProtoMinor: 1,
		Header: h.header, Host: h.host, Close: h.close, ContentLength: max(0, h.length), Body: h.take(in),
	}
}

// ReadResponse is http.ReadResponse. The caller must read the body to its end or close the connection.
func ReadResponse(in *bufio.Reader, r *http.Request) (*http.Response, error) {
	var h head
	if r.Method == http.MethodHead || !h.parse(buffered(in), false) || h.length < 0 || h.close {
		return http.ReadResponse(in, r)
	}
	status, current := strings.CutPrefix(h.start, version+" ")
	digits, _, _ := strings.Cut(status, " ")
	code, _ := strconv.Atoi(digits)
	if !current || len(digits) != 3 || code < http.StatusOK || code == http.StatusNoContent || code == http.StatusNotModified {
		return http.ReadResponse(in, r)
	}
	return &http.Response{
		Status: status, StatusCode: code, Proto: version, ProtoMajor: 1, ProtoMinor: 1,
		Header: h.header, ContentLength: h.length, Body: h.take(in), Request: r,
	}, nil
}

// buffered returns what has arrived, once something has.
func buffered(in *bufio.Reader) []byte {
	if in.Buffered() == 0 {
		_, _ = in.Peek(1) // net/http meets the error again
	}
	text, _ := in.Peek(in.Buffered())
	return text
}

// take consumes the head, and returns the body that follows it.
func (h *head) take(in *bufio.Reader) io.ReadCloser {
	_, _ = in.Discard(h.size) // it is buffered
	if h.length <= 0 {
		return http.NoBody
	}
	return &body{in, h.length}
}

// body has a stated length. Its last bytes come with io.EOF, which saves its reader a flush.
type body struct {
	in   *bufio.Reader
	left int64
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.left > 0 {
		n, err = b.in.Read(p[:min(int64(len(p)), b.left)])
	}
	if b.left -= int64(n); b.left == 0 {
		err = io.EOF
	} else if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (*body) Close() error { return nil }
