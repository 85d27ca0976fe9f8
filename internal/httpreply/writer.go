package httpreply

import (
	"bufio"
	"io"
	"net"
	"net/http"
)

// Serve calls next, and adds q to its answer at the last moment: when the final
// status goes out, when the connection is hijacked, or when next returns. Headers set
// any earlier would be lost to a proxy that relays a 1xx, and doubled by an upstream's own.
func (q *Quota) Serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	if q.isEmpty() {
		next.ServeHTTP(w, r)
		return
	}
	late := &lateWriter{ResponseWriter: w, request: r, quota: *q}
	defer late.addQuota()
	if canHijack(w) {
		next.ServeHTTP(lateHijacker{late}, r)
	} else {
		next.ServeHTTP(late, r)
	}
}

func canHijack(w http.ResponseWriter) bool {
	for {
		switch inner := w.(type) {
		case http.Hijacker:
			return true
		case interface{ Unwrap() http.ResponseWriter }:
			w = inner.Unwrap()
		default:
			return false
		}
	}
}

// lateWriter has the optional methods of net/http's own writers, since many
// handlers assert them directly rather than use http.ResponseController.
type lateWriter struct {
	http.ResponseWriter
	request *http.Request // nil once the quota is added
	quota   Quota
}

func (w *lateWriter) addQuota() {
	if w.request != nil {
		h := w.Header()
		w.quota.moveTo(h)
		expose(h, w.request)
		w.request = nil
	}
}

func (w *lateWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func isFinal(status int) bool {
	return status >= http.StatusOK || status == http.StatusSwitchingProtocols
}

func (w *lateWriter) WriteHeader(status int) {
	if isFinal(status) {
		w.addQuota()
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *lateWriter) Write(body []byte) (int, error) {
	w.addQuota()
	return w.ResponseWriter.Write(body)
}

func (w *lateWriter) WriteString(body string) (int, error) {
	w.addQuota()
	return io.WriteString(w.ResponseWriter, body)
}

// ReadFrom keeps the server's sendfile path.
func (w *lateWriter) ReadFrom(body io.Reader) (int64, error) {
	w.addQuota()
	return io.Copy(w.ResponseWriter, body)
}

func (w *lateWriter) FlushError() error {
	w.addQuota()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *lateWriter) Flush() { _ = w.FlushError() }

func (w *lateWriter) Push(target string, options *http.PushOptions) error {
	if pusher, ok := w.ResponseWriter.(http.Pusher); ok {
		return pusher.Push(target, options)
	}
	return http.ErrNotSupported
}

// CloseNotify is deprecated in net/http, but Gin panics on a stream without it.
func (w *lateWriter) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

type lateHijacker struct{ *lateWriter }

func (w lateHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.addQuota()
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
