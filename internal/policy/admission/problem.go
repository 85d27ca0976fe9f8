package admission

import (
	"errors"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/policy/rules/fields"
)

// Refusal returns the answer for an error from Admit. It sets an authentication challenge in h.
func Refusal(t *rules.Ticket, err error, h http.Header) httpreply.Problem {
	switch {
	case errors.Is(err, ErrLimited):
		return limited(t)
	case t.AuthFailed && t.Decided:
		return auth.Problem(h, err)
	}
	return Problem(err)
}

func limited(t *rules.Ticket) httpreply.Problem {
	p := httpreply.Problem{Status: http.StatusTooManyRequests, Limits: t.Refusers(), RetryAfter: t.RetryAfter()}
	if t.Reason() == rules.TooManyInFlight {
		p.Detail = "Too many requests are in progress at once."
	}
	return p
}

// Problem returns the answer for an error from package rules or fields.
func Problem(err error) httpreply.Problem {
	if bad, ok := errors.AsType[rules.BadRequest](err); ok {
		return httpreply.Problem{Status: http.StatusBadRequest, Detail: string(bad)}
	}
	status := http.StatusBadRequest
	switch {
	case errors.Is(err, rules.ErrNoRoute):
		status = http.StatusNotFound
	case errors.Is(err, fields.ErrTooLarge):
		status = http.StatusRequestEntityTooLarge
	case !errors.Is(err, fields.ErrUnreadable) && !errors.Is(err, fields.ErrNotText):
		return httpreply.Failure(err)
	}
	text := err.Error()
	return httpreply.Problem{Status: status, Detail: strings.ToUpper(text[:1]) + text[1:] + "."}
}

// Quota returns the rate limit headers of a ticket that is Decided.
func Quota(t *rules.Ticket) httpreply.Quota {
	return httpreply.NewQuota(t.Ops, t.Now, t.Settings().Headers)
}
