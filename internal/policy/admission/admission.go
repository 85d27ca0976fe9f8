// Package admission takes a request through the steps that the gateway and forward-auth
// share: route it, authenticate it, and apply the limits. It also words the HTTP answer
// for each way in which that can end.
package admission

import (
	"context"
	"errors"

	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/rules"
)

// Controller admits requests under one policy. It is safe for concurrent use.
type Controller struct {
	Auth     *auth.Authenticator
	Observer Observer
}

// Observer is told of each request that was decided, or that could not be.
type Observer interface {
	Decided(t *rules.Ticket, err error)
}

// FrontEnd is the gateway or forward-auth.
type FrontEnd interface {
	// Routed is called before authentication, with a nil Route if no route matches.
	// An error ends the admission with nothing spent, and Admit returns it.
	Routed(t *rules.Ticket, routing rules.Routing) error
}

// ErrLimited is a request that a limit refused.
var ErrLimited = errors.New("a limit refused the request")

// Admit returns nil if the ticket's request may pass. Refusal gives the answer for any
// other error but the front end's own and context.Canceled, which means that the client left.
//
// A failed authentication still spends the limits that are keyed by address, and their
// refusal comes before its own.
func (c *Controller) Admit(ctx context.Context, t *rules.Ticket, front FrontEnd) error {
	routing, err := t.Route()
	if err != nil && !errors.Is(err, rules.ErrNoRoute) {
		c.Observer.Decided(t, err)
		return err
	}
	if err := front.Routed(t, routing); err != nil {
		return err
	}
	var authErr error
	if routing.Auth != 0 {
		var caller auth.Identity
		caller, authErr = c.Auth.Authenticate(ctx, t.Header, routing.Auth)
		t.User, t.Tier, t.AuthFailed = caller.User, caller.Tier, authErr != nil
	}
	if err = t.Decide(ctx); errors.Is(err, context.Canceled) {
		return err
	}
	c.Observer.Decided(t, err)
	switch {
	case err != nil:
		return err
	case !t.Admitted:
		return ErrLimited
	}
	return authErr
}
