package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/policy/lookup"
	"github.com/weir/weir/internal/server/httpserver"
)

// badCall is a call that the operator has to mend.
type badCall struct{ error }

// call serves a function of a JSON body. The example is shown for a body that cannot be read.
func call[In, Out any](example string, serve func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&in)
		if problem, ok := httpserver.BodyProblem(err); ok {
			problem.WriteJSON(w, r)
			return
		} else if err != nil {
			fail(w, r, http.StatusBadRequest, fmt.Sprintf("%v: send a body such as %s", err, example))
			return
		}
		if out, err := serve(r, in); err != nil {
			fail(w, r, statusOf(err), err.Error())
		} else {
			answer(w, out)
		}
	}
}

func statusOf(err error) int {
	switch {
	case errors.As(err, &badCall{}), errors.As(err, &lookup.QueryError{}), errors.Is(err, controls.ErrTooLong):
		return http.StatusBadRequest
	case errors.Is(err, controls.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, errNeedsForce), errors.Is(err, controls.ErrTooMany):
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable
}

// ResetCall names a caller to reset, and the reason for the log.
type ResetCall struct {
	lookup.Query
	Reason string `json:"reason,omitempty"`
}

const keyExample = `{"limit":"api","key":"alice"}`

func (h *handler) showKey(r *http.Request, query lookup.Query) (lookup.Report, error) {
	return h.Policy().Show(r.Context(), query)
}

func (h *handler) resetKey(r *http.Request, c ResetCall) (lookup.Report, error) {
	policy := h.Policy()
	report, err := policy.Reset(r.Context(), c.Query)
	if err != nil {
		return report, err
	}
	for _, s := range report.Limits {
		l, _ := policy.Limit(s.Limit) // the report names only limits that exist
		h.Observer.Logger.Info("an operator reset a key", "limit", s.Limit, "key", lookup.Loggable(l, s.Stored), "reason", c.Reason)
	}
	if h.Save != nil {
		err = h.Save()
	}
	return report, err
}

// label masks a key for the dashboard's ranking.
func (h *handler) label(limit, stored string) string {
	l, _ := h.Policy().Limit(limit) // nil after a reload has removed it
	return lookup.Label(l, stored)
}
