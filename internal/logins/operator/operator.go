// Package operator is what the admin listener does for logins: it explains where an
// account stands, issues passes, revokes trust and resets failures.
package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/registry"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/login"
)

// Prefix is the path below which Handler serves explain, pass, revoke and reset.
const Prefix = "/v1/logins/"

// Query is the body of every call. Login can be left out where the policy has only one.
type Query struct {
	Login   string `json:"login,omitempty"`
	Account string `json:"account"`
	Address string `json:"address,omitempty"` // for explain
}

// Standing answers explain.
type Standing struct {
	Query
	Verdict    login.Verdict `json:"verdict"`
	Reason     login.Reason  `json:"reason,omitempty"`
	RetryAfter int64         `json:"retry_after"`
	Lane       login.Lane    `json:"lane"`

	Failures       int       `json:"failures"`
	FailureWindow  int64     `json:"failure_window"`
	SourceFailures int       `json:"source_failures"`
	UnderAttack    bool      `json:"under_attack"`
	Revoked        time.Time `json:"revoked,omitzero"`
	Shadow         bool      `json:"shadow"`
	Degraded       bool      `json:"degraded"`
	Budgets        []Budget  `json:"budgets"`
}

// Budget is what is left of one budget. FullAfter is in seconds.
type Budget struct {
	Name      string `json:"name"`
	Left      int    `json:"left"`
	Size      int    `json:"size"`
	FullAfter int64  `json:"full_after"`
}

// Pass answers pass. Link is a path on the gateway, unless the login serves only the API.
type Pass struct {
	Query
	Token   string    `json:"pass"`
	Link    string    `json:"link,omitempty"`
	Expires time.Time `json:"expires"`
}

type action func(context.Context, *registry.Entry, Query) (any, error)

// Handler serves the calls for the guards in force. The caller checks the admin token.
func Handler(current func() *registry.Set) http.Handler {
	mux := http.NewServeMux()
	for name, act := range map[string]action{"explain": explain, "pass": pass, "revoke": revoke, "reset": reset} {
		mux.HandleFunc("POST "+Prefix+name, func(w http.ResponseWriter, r *http.Request) {
			set := current()
			entry, query, err := readQuery(set, w, r)
			var result any
			if err == nil {
				result, err = act(r.Context(), entry, query)
			}
			if err != nil {
				problemFor(err).WriteJSON(w, r)
				return
			}
			if name != "explain" {
				set.Observer.Logger.Info("operator's action on a login", "action", name, "login", query.Login, "account", query.Account)
			}
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Cache-Control", "no-store")
			_ = json.NewEncoder(w).Encode(result) // a client that has gone cannot be told
		})
	}
	return mux
}

// mistake is something wrong with a query.
type mistake struct{ error }

func problemFor(err error) httpreply.Problem {
	if errors.As(err, &mistake{}) || errors.Is(err, login.ErrRequest) {
		return httpreply.Problem{Status: http.StatusBadRequest, Detail: err.Error()}
	}
	return httpreply.Problem{Status: http.StatusServiceUnavailable, Detail: err.Error()}
}

func readQuery(set *registry.Set, w http.ResponseWriter, r *http.Request) (entry *registry.Entry, query Query, err error) {
	const maxBody = 16 << 10
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&query) != nil || query.Account == "" {
		return nil, query, mistake{errors.New(`name an account, as in {"login":"app","account":"alice"}`)}
	}
	chosen, err := Choose(query.Login, set.Logins)
	if err != nil {
		return nil, query, mistake{err}
	}
	query.Login = chosen.Name
	return set.Get(chosen.Name), query, nil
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

func explain(ctx context.Context, entry *registry.Entry, query Query) (any, error) {
	address, ok := clientip.ParseAddr(query.Address)
	if !ok && query.Address != "" {
		return nil, mistake{fmt.Errorf("%q is not an address: write one such as 192.0.2.7", query.Address)}
	}
	e, err := entry.Guard.Explain(ctx, login.Request{Account: query.Account, Address: address})
	standing := Standing{
		Query: query, Verdict: e.Verdict, Reason: e.Reason, RetryAfter: store.Seconds(e.RetryAfter), Lane: e.Lane,
		Failures: e.Failures, FailureWindow: store.Seconds(entry.Settings.Policy.FailureWindow), SourceFailures: e.SourceFailures,
		UnderAttack: e.UnderAttack, Revoked: e.Revoked, Shadow: entry.Settings.Shadow, Degraded: e.Degraded,
	}
	for _, b := range e.Budgets {
		standing.Budgets = append(standing.Budgets, Budget{b.Name, b.Left, b.Size, store.Seconds(b.FullAfter)})
	}
	return standing, err
}

func pass(ctx context.Context, entry *registry.Entry, query Query) (any, error) {
	issued, err := entry.Guard.IssuePass(ctx, query.Account)
	answer := Pass{Query: query, Token: issued.Token, Expires: issued.Expires}
	if entry.Settings.AtGateway() {
		answer.Link = entry.PassLink(issued.Token)
	}
	return answer, err
}

func revoke(ctx context.Context, entry *registry.Entry, query Query) (any, error) {
	return query, entry.Guard.Revoke(ctx, query.Account)
}

func reset(ctx context.Context, entry *registry.Entry, query Query) (any, error) {
	return query, entry.Guard.Reset(ctx, query.Account)
}
