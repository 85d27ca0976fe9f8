package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/login"
)

// scenario is one kind of attempt. prepare returns the function that makes the nth.
type scenario struct {
	name    string
	prepare func(st weir.Store, users int) (func(n int) error, error)
}

var secret = []byte("a secret for the benchmark alone")

func address(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(1 + n>>24), byte(n >> 16), byte(n >> 8), byte(n)})
}

// user is the nth person, at home.
func user(n int) login.Request {
	return login.Request{Account: "user" + strconv.Itoa(n) + "@example.com", Address: address(n), Password: "correct horse battery"}
}

// attempt goes through the guard, and fails unless it was allowed in that lane.
func attempt(g *login.Guard, r login.Request, lane login.Lane, outcome login.Outcome) (device string, err error) {
	a, err := g.Begin(ctx, r)
	if err != nil {
		return "", err
	}
	if a.Verdict != login.Allow || a.Lane != lane {
		return "", fmt.Errorf("%s got %+v, not the %s lane", r.Account, a.Decision, lane)
	}
	result, err := a.Finish(ctx, outcome)
	return result.Device, err
}

// guarded readies each user, and then has attempts go round them.
func guarded(name string, ready, each func(*login.Guard, *login.Request, int) error) scenario {
	return scenario{name, func(st weir.Store, users int) (func(int) error, error) {
		g, err := login.New("app", login.Options{Store: st, Secret: secret})
		requests := make([]login.Request, users)
		for i := 0; i < users && err == nil; i++ {
			requests[i] = user(i)
			err = ready(g, &requests[i], i)
		}
		return func(n int) error { return each(g, &requests[n%users], users+n) }, err
	}}
}

// firstLogin makes the user's network known, and with keep the device too.
func firstLogin(keep, basic bool) func(*login.Guard, *login.Request, int) error {
	return func(g *login.Guard, r *login.Request, _ int) error {
		r.Basic = basic
		device, err := attempt(g, *r, login.Stranger, login.Success)
		if keep {
			r.Device = device
		}
		return err
	}
}

func succeedIn(lane login.Lane) func(*login.Guard, *login.Request, int) error {
	return func(g *login.Guard, r *login.Request, _ int) error {
		_, err := attempt(g, *r, lane, login.Success)
		return err
	}
}

var scenarios = []scenario{
	guarded("known device, success", firstLogin(true, false), func(g *login.Guard, r *login.Request, _ int) (err error) {
		r.Device, err = attempt(g, *r, login.KnownDevice, login.Success)
		return err
	}),
	guarded("known network, success", firstLogin(false, false), succeedIn(login.KnownNetwork)),
	guarded("stranger, success", firstLogin(false, false), func(g *login.Guard, r *login.Request, n int) error {
		r.Address = address(n)
		return succeedIn(login.Stranger)(g, r, n)
	}),
	guarded("invented name, failure", firstLogin(false, false), func(g *login.Guard, _ *login.Request, n int) error {
		_, err := attempt(g, user(n), login.Stranger, login.Failure)
		return err
	}),
	guarded("verified Basic request", firstLogin(false, true), succeedIn(login.KnownNetwork)),
	guarded("refusal", func(g *login.Guard, r *login.Request, n int) (err error) {
		for i := range g.Policy().StrangerPace.Count {
			_, failed := attempt(g, login.Request{Account: r.Account, Address: address(1<<24 + 8*n + i)}, login.Stranger, login.Failure)
			err = cmp.Or(err, failed)
		}
		return err
	}, func(g *login.Guard, r *login.Request, _ int) error {
		a, err := g.Begin(ctx, *r)
		if err == nil && a.Verdict == login.Allow {
			return fmt.Errorf("%s was not refused: keep -time under a minute", r.Account)
		}
		return err
	}),
}

// plainLimits is what apps do without a guard: 5 a minute per account and per address.
// It bounds nothing worth having, and is here as a yardstick for the machine. Each
// name is new, since a repeated refusal would be answered without asking Redis.
var plainLimits = scenario{"two plain limits", func(st weir.Store, _ int) (func(int) error, error) {
	byAccount, accountErr := weir.New("account", weir.SlidingWindow(5, time.Minute), weir.WithStore(st))
	byAddress, addressErr := weir.New("address", weir.SlidingWindow(5, time.Minute), weir.WithStore(st))
	return func(n int) error {
		r := user(n)
		d, err := weir.AllowAll(ctx, byAccount.Check(r.Account), byAddress.Check(r.Address.String()))
		if err == nil && !d.Allowed {
			return fmt.Errorf("%s was refused", r.Account)
		}
		return err
	}, cmp.Or(accountErr, addressErr)
}}
