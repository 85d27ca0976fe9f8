package http1

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// AppendRequest appends what r.Write would send with body as r's whole body, but in no
// particular order of headers. It ignores r.Body, and r has no trailer.
func AppendRequest(out []byte, r *http.Request, body []byte) ([]byte, error) {
	if head, plain := appendHead(out, r, len(body)); plain {
		return append(head, body...), nil
	}
	whole := *r
	if whole.Body, whole.ContentLength = nil, int64(len(body)); len(body) > 0 {
		whole.Body = io.NopCloser(bytes.NewReader(body))
	}
	buffer := bytes.NewBuffer(out)
	err := whole.Write(buffer)
	return buffer.Bytes(), err
}

func appendHead(out []byte, r *http.Request, length int) (_ []byte, plain bool) {
	host, target := r.Host, r.URL.RequestURI()
	if host == "" {
		host = r.URL.Host
	}
	agents, named := r.Header["User-Agent"]
	if !named || len(agents) > 1 || len(agents) == 1 && agents[0] == "" || r.Close ||
		!httpguts.ValidHeaderFieldName(r.Method) || r.Method == http.MethodConnect ||
		!isText(target) || strings.IndexByte(target, '\t') >= 0 ||
		!httpguts.ValidHostHeader(host) || strings.IndexByte(host, '%') >= 0 {
		return nil, false
	}
	out = append(append(append(out, r.Method...), ' '), target...)
	out = append(append(append(out, " "+version+"\r\nHost: "...), host...), "\r\n"...)
	if length > 0 || r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		out = append(strconv.AppendInt(append(out, "Content-Length: "...), int64(length), 10), "\r\n"...)
	}
	for name, values := range r.Header {
		switch name {
		case "Host", "Content-Length", "Transfer-Encoding", "Trailer":
			continue
		}
		for _, value := range values {
			if out, plain = AppendField(out, name, value); !plain {
				return nil, false
			}
		}
	}
	return append(out, "\r\n"...), true
}
