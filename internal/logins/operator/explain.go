package operator

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/login"
)

// Outlook is what a client's next attempt would be told. Waits are in seconds.
type Outlook struct {
	Verdict login.Verdict `json:"verdict"`
	// Shadowed is the refusal that shadow mode would turn into allow. Reason and the waits describe it.
	Shadowed     login.Verdict `json:"shadowed,omitempty"`
	Reason       login.Reason  `json:"reason,omitempty"`
	RetryAfter   int64         `json:"retry_after"`
	ChallengeFor int64         `json:"challenge_for,omitempty"`
	Lane         login.Lane    `json:"lane"`
}

// codesSpent is the reason for a login that would be held at its second factor.
const codesSpent login.Reason = "codes"

// outlookOf gives the longer of the waits for the password and for a code.
func outlookOf(e login.Explanation, shadow bool) Outlook {
	d := e.Decision
	if e.CodeWait > 0 && (d.Verdict != login.Wait || e.CodeWait > d.RetryAfter) {
		d = login.Decision{Verdict: login.Wait, Reason: codesSpent, RetryAfter: e.CodeWait, Lane: d.Lane}
	}
	o := Outlook{Verdict: d.Verdict, Reason: d.Reason, RetryAfter: store.Seconds(d.RetryAfter), ChallengeFor: store.Seconds(d.ChallengeFor), Lane: d.Lane}
	if shadow && d.Verdict != login.Allow {
		o.Verdict, o.Shadowed = login.Allow, d.Verdict
	}
	return o
}

// byStrictness orders a wait before a challenge before allow, and then longer waits first.
func byStrictness(a, b Outlook) int {
	rank := func(o Outlook) int {
		return slices.Index([]login.Verdict{login.Wait, login.Challenge, login.Allow}, cmp.Or(o.Shadowed, o.Verdict))
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.RetryAfter, a.RetryAfter))
}

// Client is one that has lately tried the account at this instance.
type Client struct {
	Account string `json:"account"` // as the client spelled it
	Address string `json:"address"`
	Device  bool   `json:"device"` // it is a known device
	// Failures is what its delay counts.
	Failures int `json:"failures"`
	Outlook
}

// Standing answers explain, for an account, an address or both.
type Standing struct {
	Query
	// Outlook is the strictest of NewClient's and the Clients'.
	Outlook
	// NewClient is for a browser without cookies, at the query's address or else at a new one.
	NewClient Outlook `json:"new_client"`
	// Clients has those with failures that count or with a refusal of their own, strictest first.
	Clients []Client `json:"clients"`

	Failures       int       `json:"failures"`
	FailureWindow  int64     `json:"failure_window"`
	SourceFailures int       `json:"source_failures"`
	UnderAttack    bool      `json:"under_attack"`
	Revoked        time.Time `json:"revoked,omitzero"`
	Shadow         bool      `json:"shadow"`
	Degraded       bool      `json:"degraded"`
	Budgets        []Budget  `json:"budgets"`
	// Resettable means that a reset with the same query has something to forget.
	Resettable bool `json:"resettable"`
}

// Budget is what is left of one budget. FullAfter is in seconds.
type Budget struct {
	Name      string `json:"name"`
	Left      int    `json:"left"`
	Size      int    `json:"size"`
	FullAfter int64  `json:"full_after"`
}

func explain(ctx context.Context, c call) (any, error) {
	var e login.Explanation
	var err error
	if c.Account == "" {
		e, err = c.entry.Guard.ExplainAddress(ctx, c.address)
	} else {
		e, err = c.entry.Guard.Explain(ctx, login.Request{Account: c.Account, Address: c.address})
	}
	if err != nil {
		return nil, err
	}
	settings := c.entry.Settings
	outlook := outlookOf(e, settings.Shadow)
	s := Standing{
		Query: c.Query, Outlook: outlook, NewClient: outlook,
		Failures: e.Failures, FailureWindow: store.Seconds(settings.Policy.FailureWindow), SourceFailures: e.SourceFailures,
		UnderAttack: e.UnderAttack, Revoked: e.Revoked, Shadow: settings.Shadow, Degraded: e.Degraded,
		Resettable: e.Failures+e.SourceFailures > 0,
	}
	for _, b := range e.Budgets {
		s.Budgets = append(s.Budgets, Budget{b.Name, b.Left, b.Size, store.Seconds(b.FullAfter)})
		s.Resettable = s.Resettable || b.Left < b.Size
	}
	if s.Clients, err = c.clients(ctx, outlook); err != nil {
		return nil, err
	}
	if len(s.Clients) > 0 && byStrictness(s.Clients[0].Outlook, outlook) < 0 {
		s.Outlook = s.Clients[0].Outlook
	}
	s.Resettable = s.Resettable || slices.ContainsFunc(s.Clients, func(client Client) bool { return client.Failures > 0 })
	return s, nil
}

func (c call) clients(ctx context.Context, newClient Outlook) ([]Client, error) {
	clients := []Client{}
	for _, r := range c.entry.RecentClients(c.Account) {
		if c.Account == "" || c.address.IsValid() && r.Address != c.address {
			continue
		}
		e, err := c.entry.Guard.Explain(ctx, r)
		if err != nil {
			return nil, err
		}
		client := Client{r.Account, r.Address.String(), e.Source == login.KnownDevice, e.SourceFailures, outlookOf(e, c.entry.Settings.Shadow)}
		if (client.Failures > 0 || byStrictness(client.Outlook, newClient) < 0) && !slices.Contains(clients, client) {
			clients = append(clients, client)
		}
	}
	slices.SortStableFunc(clients, func(a, b Client) int { return byStrictness(a.Outlook, b.Outlook) })
	return clients, nil
}

// Held answers addresses.
type Held struct {
	Login     string        `json:"login"`
	Addresses []HeldAddress `json:"addresses"`
}

// HeldAddress is one that this instance has refused for its failures across accounts,
// and that has not yet regained its whole budget.
type HeldAddress struct {
	Address netip.Addr `json:"address"`
	Outlook
}

func heldAddresses(ctx context.Context, c call) (any, error) {
	held := Held{c.Login, []HeldAddress{}}
	for _, address := range c.entry.RecentlyHeld() {
		e, err := c.entry.Guard.ExplainAddress(ctx, address)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(e.Budgets, func(b login.Balance) bool { return b.Left < b.Size }) {
			held.Addresses = append(held.Addresses, HeldAddress{address, outlookOf(e, c.entry.Settings.Shadow)})
		}
	}
	return held, nil
}
