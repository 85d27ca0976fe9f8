// Package operator is what the admin listener does for logins: it explains where an
// account or an address stands, issues passes, revokes trust and resets failures.
package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/login"
)

// Prefix is the path below which NewHandler serves explain, addresses, pass, revoke and reset.
const Prefix = "/v1/logins/"

// Query is the body of every call. Login can be left out where the policy has only one.
type Query struct {
	Login   string `json:"login,omitempty"`
	Account string `json:"account,omitempty"`
	// Address is for explain and reset, which take it with an account or alone.
	Address string `json:"address,omitempty"`
}

// Pass answers pass. Link is a path on the gateway, unless the login serves only the API.
type Pass struct {
	Query
	Token   string    `json:"pass"`
	Link    string    `json:"link,omitempty"`
	Expires time.Time `json:"expires"`
}

// call is a query that has been checked.
type call struct {
	Query
	entry   *registry.Entry
	address netip.Addr
}

// subject is what a call must name.
type subject uint8

const (
	nothing subject = iota
	account
	accountOrAddress
)

var actions = map[string]struct {
	needs   subject
	changes bool
	do      func(context.Context, call) (any, error)
}{
	"explain":   {accountOrAddress, false, explain},
	"addresses": {nothing, false, heldAddresses},
	"pass":      {account, true, pass},
	"revoke":    {account, true, revoke},
	"reset":     {accountOrAddress, true, reset},
}

// NewHandler serves the calls for the guards in force. The caller checks the admin token.
// A reset is acknowledged only once save has put it on disk. Passes and revocations need
// no call, since the store itself saves them at once.
func NewHandler(current func() *registry.Set, save func() error) http.Handler {
	mux := http.NewServeMux()
	for name, action := range actions {
		mux.HandleFunc("POST "+Prefix+name, func(w http.ResponseWriter, r *http.Request) {
			set := current()
			c, err := readCall(set, w, r, action.needs)
			var result any
			if err == nil {
				result, err = action.do(r.Context(), c)
			}
			if err != nil {
				problemFor(err).WriteJSON(w, r)
				return
			}
			if action.changes {
				set.Observer.Logger.Info("operator's action on a login", "action", name, "login", c.Login, "account", c.Account, "address", c.Address)
			}
			if name == "reset" {
				if err := save(); err != nil {
					problemFor(fmt.Errorf("the reset is in force, but could not be saved, so a restart may undo it: %w", err)).WriteJSON(w, r)
					return
				}
			}
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Cache-Control", "no-store")
			_ = json.NewEncoder(w).Encode(result) // a client that has gone cannot be told
		})
	}
	return mux
}

// queryError is something wrong with a query.
type queryError struct{ error }

func problemFor(err error) httpreply.Problem {
	if errors.As(err, &queryError{}) || errors.Is(err, login.ErrRequest) {
		return httpreply.Problem{Status: http.StatusBadRequest, Detail: err.Error()}
	}
	return httpreply.Problem{Status: http.StatusServiceUnavailable, Detail: err.Error()}
}

func readCall(set *registry.Set, w http.ResponseWriter, r *http.Request, needs subject) (c call, err error) {
	const maxBody = 16 << 10
	err = json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&c.Query)
	if err != nil || c.Account == "" && (needs == account || needs == accountOrAddress && c.Address == "") {
		return c, queryError{errors.New(`name an account, as in {"login":"app","account":"alice"}; explain and reset also take an "address"`)}
	}
	if c.Address != "" {
		if c.address, err = parseAddress(c.Address); err != nil {
			return c, queryError{err}
		}
	}
	chosen, err := Choose(c.Login, set.Logins)
	if err != nil {
		return c, queryError{err}
	}
	c.Login, c.entry = chosen.Name, set.Get(chosen.Name)
	return c, nil
}

// parseAddress also takes an address as a limit's key shows it: ip:192.0.2.7, or ip:2001:db8::/64.
func parseAddress(text string) (netip.Addr, error) {
	const sourceBits = 48 // the guard counts an IPv6 address by this prefix
	bare := strings.TrimPrefix(strings.TrimSpace(text), "ip:")
	if prefix, err := netip.ParsePrefix(bare); err == nil && (prefix.IsSingleIP() || prefix.Bits() >= sourceBits) {
		return prefix.Addr(), nil
	}
	address, ok := clientip.ParseAddr(bare)
	if !ok {
		return address, fmt.Errorf("%q is not an address: write one such as 192.0.2.7", text)
	}
	return address, nil
}

// Choose returns the login that is wanted among a policy's, or with no name the only one.
func Choose(wanted string, logins []config.Login) (*config.Login, error) {
	var names []string
	for i, l := range logins {
		if l.Name == wanted || wanted == "" && len(logins) == 1 {
			return &logins[i], nil
		}
		names = append(names, l.Name)
	}
	switch {
	case names == nil:
		return nil, errors.New("the policy has no logins: add one, such as logins: [{name: admin, preset: django}]")
	case wanted == "":
		return nil, fmt.Errorf("the policy has several logins: name one of %s", strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("no login is named %q: the policy has %s", wanted, strings.Join(names, ", "))
}

func pass(ctx context.Context, c call) (any, error) {
	issued, err := c.entry.Guard.IssuePass(ctx, c.Account)
	answer := Pass{Query: c.Query, Token: issued.Token, Expires: issued.Expires}
	if c.entry.Settings.AtGateway() {
		answer.Link = c.entry.PassLink(issued.Token)
	}
	return answer, err
}

func revoke(ctx context.Context, c call) (any, error) {
	return c.Query, c.entry.Guard.Revoke(ctx, c.Account)
}

// reset also resets the spellings that were lately tried, since each has budgets of its
// own for known devices and networks.
func reset(ctx context.Context, c call) (any, error) {
	if c.Account != "" {
		spellings := map[string]bool{c.Account: true}
		for _, client := range c.entry.RecentClients(c.Account) {
			spellings[client.Account] = true
		}
		for spelling := range spellings {
			if err := c.entry.Guard.Reset(ctx, spelling); err != nil {
				return nil, err
			}
		}
	}
	if c.address.IsValid() {
		return c.Query, c.entry.Guard.ResetAddress(ctx, c.address)
	}
	return c.Query, nil
}
