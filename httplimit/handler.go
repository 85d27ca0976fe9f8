package httplimit

import (
	"errors"
	"net/http"
	"sync"
)

type handler struct {
	*settings
	next http.Handler
}

func (l *Limits) wrap(next http.Handler) http.Handler { return &handler{l.settings, next} }

var admissions = sync.Pool{New: func() any { return new(Admission) }}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a, _ := admissions.Get().(*Admission)
	defer admissions.Put(a)
	switch err := h.admit(r, a); {
	case err != nil && h.onError != nil && !errors.Is(err, errSetUp):
		h.onError(w, r, err)
	case err != nil:
		h.logError(r, err)
		Failure(err).Write(w, r)
	case a.Allowed:
		defer a.Release()
		h.headers.Serve(h.next, w, r, a.Results)
	case h.onRefusal != nil:
		h.headers.Refuse(w, r, a.Results, func(w http.ResponseWriter) { h.onRefusal(w, r, h.refusal(a)) })
	default:
		h.headers.Refuse(w, r, a.Results, nil)
	}
}
