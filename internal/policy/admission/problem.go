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
	var p httpreply.Problem
	switch {
	case errors.Is(err, ErrLimited):
		decider := t.Decider()
		p = httpreply.Problem{Status: http.StatusTooManyRequests, Detail: details[decider.Reason], Limits: t.Refusers(), RetryAfter: decider.Wait}
	case t.AuthFailed && t.Decided:
		p = auth.Problem(h, err)
	default:
		p = Problem(err)
	}
	p.ForLLM = t.ForLLM
	return p
}

var details = [...]string{
	rules.BannedByLimit:   "The limit was exceeded, so requests like this one are refused for a time.",
	rules.TooManyInFlight: "Too many requests are in progress at once.",
	rules.QueueFull:       "Too many requests are waiting for their turn.",
}

// Problem returns the answer for an error from package rules or fields.
func Problem(err error) httpreply.Problem {
	if bad, ok := errors.AsType[rules.BadRequest](err); ok {
		return httpreply.Problem{Status: http.StatusBadRequest, Detail: string(bad)}
	}
	if forbidden, ok := errors.AsType[*rules.Forbidden](err); ok {
		return httpreply.Problem{Status: http.StatusForbidden, Detail: "Requests from this caller are not accepted.", RetryAfter: forbidden.RetryAfter}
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
	return httpreply.NewQuota(t.Ops, t.Now, t.Engine().Settings().Headers)
}
