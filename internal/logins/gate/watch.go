package gate

import (
	"bufio"
	"net"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/config"
)

// watch passes a request on, and calls onAnswer at most once, just before any of the answer
// is sent. Where some evidence needs the body, the answer is held until that has come.
func (q *loginRequest) watch(r *http.Request, onAnswer func(*evidence.Answer), inBody ...*config.Evidence) {
	w := &watcher{ResponseWriter: q.w, onAnswer: onAnswer, inBody: inBody}
	sent := *r
	sent.Header = r.Header.Clone() // before the gateway rewrites it
	w.answer = evidence.Answer{Request: &sent, Header: q.w.Header()}
	if len(inBody) > 0 {
		evidence.AcceptReadable(r.Header)
		if q.body != nil {
			w.answer.RequestBody = q.body.Text()
		}
	}
	q.pass(w, r)
	if w.holding() {
		_ = w.release() // a client that has gone cannot be told
	}
}

type watcher struct {
	http.ResponseWriter
	onAnswer func(*evidence.Answer) // nil once it has been called
	inBody   []*config.Evidence
	answer   evidence.Answer
}

func (w *watcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *watcher) holding() bool { return w.onAnswer != nil && w.answer.Status != 0 }

func (w *watcher) report() {
	if onAnswer := w.onAnswer; onAnswer != nil {
		w.onAnswer = nil
		onAnswer(&w.answer)
	}
}

// release reports the answer, and sends what has been held of it.
func (w *watcher) release() (err error) {
	w.report()
	w.ResponseWriter.WriteHeader(w.answer.Status)
	if held := w.answer.Body; len(held) > 0 {
		w.answer.Body = nil
		_, err = w.ResponseWriter.Write(held)
	}
	return err
}

func (w *watcher) WriteHeader(status int) {
	switch {
	case w.answer.Status != 0:
	case status < http.StatusOK:
		w.ResponseWriter.WriteHeader(status)
	default:
		if w.answer.Status = status; !slices.ContainsFunc(w.inBody, w.answer.NeedsBody) {
			_ = w.release() // it has no body to write
		}
	}
}

func (w *watcher) Write(body []byte) (int, error) {
	if w.WriteHeader(http.StatusOK); !w.holding() {
		return w.ResponseWriter.Write(body)
	}
	if w.answer.Body = append(w.answer.Body, body...); len(w.answer.Body) > evidence.MaxBody {
		return len(body), w.release()
	}
	return len(body), nil
}

func (w *watcher) FlushError() error {
	if w.WriteHeader(http.StatusOK); w.holding() {
		return nil
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *watcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.answer.Status = http.StatusSwitchingProtocols
	w.report()
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
