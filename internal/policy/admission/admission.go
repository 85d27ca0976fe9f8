// Package admission takes a request through the steps that the gateway and forward-auth
// share: route it, authenticate it, and apply the limits. It also words the HTTP answer
// for each way in which that can end.
package admission

import (
	"context"
	"errors"
	"net/netip"

	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/config"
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
// refusal comes before its own. Admit may hold the request for a limit's max_wait.
func (c *Controller) Admit(ctx context.Context, t *rules.Ticket, front FrontEnd) error {
	err := c.route(ctx, t, front)
	if stop, ok := err.(stopped); ok { //nolint:errorlint // route does not wrap it
		return stop.error
	}
	return c.decide(ctx, t, err)
}

// Identify is Admit for a request that needs no route, and is free with a good credential of
// one of methods. Bans apply, and a failed authentication ends as it does in Admit.
func (c *Controller) Identify(ctx context.Context, t *rules.Ticket, methods config.AuthMethods) error {
	err := t.Engine().CheckCaller(t.Addr, "")
	if err == nil {
		err = c.authenticate(ctx, t, methods)
	}
	if err == nil && !t.AuthFailed {
		return nil
	}
	return c.decide(ctx, t, err)
}

// decide applies the limits, unless an earlier step gave err, and reports the outcome.
func (c *Controller) decide(ctx context.Context, t *rules.Ticket, err error) error {
	if err == nil && !t.Decided {
		err = t.Decide(ctx)
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	c.Observer.Decided(t, err)
	switch {
	case err != nil:
		return err
	case !t.Admitted:
		return ErrLimited
	}
	return t.AuthErr
}

// stopped holds a front end's own error.
type stopped struct{ error }

// route finds the route and the caller, and checks the caller against the bans as soon as each part of it is known.
func (c *Controller) route(ctx context.Context, t *rules.Ticket, front FrontEnd) error {
	if err := t.Engine().CheckCaller(t.Addr, ""); err != nil {
		return err
	}
	routing, err := t.Route()
	if err != nil && !errors.Is(err, rules.ErrNoRoute) {
		return err
	}
	if err := front.Routed(t, routing); err != nil {
		return stopped{err}
	}
	t.MayWait = true
	methods, err := t.RequiredAuth(ctx, routing)
	if methods == 0 {
		return err
	}
	return c.authenticate(ctx, t, methods)
}

// authenticate notes the caller, or the failure, in the ticket. Its error is for a banned user.
func (c *Controller) authenticate(ctx context.Context, t *rules.Ticket, methods config.AuthMethods) error {
	caller, err := c.Auth.Authenticate(ctx, t.Header, methods)
	if t.AuthErr, t.AuthFailed = err, err != nil; t.AuthFailed {
		return nil
	}
	t.User, t.Tier, t.Claims = caller.User, caller.Tier, caller.Claims
	return t.Engine().CheckCaller(netip.Addr{}, t.User)
}
