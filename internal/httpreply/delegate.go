package httpreply

import "net/http"

// Delegate sets the problem's headers and lets answer write the rest. The status is
// the problem's unless answer writes another, so that a forgotten WriteHeader cannot
// turn a refusal into a 200.
func (p Problem) Delegate(w http.ResponseWriter, r *http.Request, answer func(http.ResponseWriter)) {
	p.SetHeaders(w.Header(), r)
	fallback := &defaultStatus{w, p.Status}
	answer(fallback)
	fallback.send()
}

type defaultStatus struct {
	http.ResponseWriter
	status int // 0 once a final status has gone out
}

func (w *defaultStatus) send() {
	if w.status != 0 {
		w.WriteHeader(w.status)
	}
}

func (w *defaultStatus) WriteHeader(status int) {
	if isFinal(status) {
		w.status = 0
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *defaultStatus) Write(body []byte) (int, error) {
	w.send()
	return w.ResponseWriter.Write(body)
}

func (w *defaultStatus) FlushError() error {
	w.send()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *defaultStatus) Unwrap() http.ResponseWriter { return w.ResponseWriter }
