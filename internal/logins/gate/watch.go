package gate

import (
	"bufio"
	"net"
	"net/http"
)

// watch has the app answer. It calls onHead once, with the head of the answer, just
// before that is sent; reached is false if the app never saw the request.
func (q *loginRequest) watch(onHead func(a answer, reached bool)) {
	w := &watcher{ResponseWriter: q.w}
	w.onHead = func(status int) { onHead(answer{q.r, status, w.Header()}, !w.unreached) }
	q.next.ServeHTTP(w, q.r)
}

type watcher struct {
	http.ResponseWriter
	onHead    func(status int) // nil once it has been called
	unreached bool
}

func (w *watcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// UpstreamUnreached is how the proxy, or a endpoint further in, says that the app saw nothing.
func (w *watcher) UpstreamUnreached() {
	w.unreached = true
	noteUnreached(w.ResponseWriter)
}

func noteUnreached(w http.ResponseWriter) {
	if watching, ok := w.(interface{ UpstreamUnreached() }); ok {
		watching.UpstreamUnreached()
	}
}

func (w *watcher) head(status int) {
	if onHead := w.onHead; onHead != nil {
		w.onHead = nil
		onHead(status)
	}
}

func (w *watcher) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.head(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *watcher) Write(body []byte) (int, error) {
	w.head(http.StatusOK)
	return w.ResponseWriter.Write(body)
}

func (w *watcher) FlushError() error {
	w.head(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *watcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.head(http.StatusSwitchingProtocols)
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
