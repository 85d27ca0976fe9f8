// Package dashboard is the operator's page on the admin listener, and the figures
// that only it needs: the callers refused most, and the accounts under attack.
// Everything else on the page comes from the admin API.
package dashboard

import (
	"encoding/json"
	"net/http"
	"time"
)

const (
	callerSpan  = 10 * time.Minute
	accountSpan = time.Hour
	rowsShown   = 10
	// attackFloor is how many failed or refused attempts make an attack. It also
	// keeps a password that was once typed as a name off the page.
	attackFloor = 5
)

// Board keeps the figures in bounded memory. An admitted request never touches it.
// It is safe for concurrent use.
type Board struct {
	callers, accounts *tally
	label             func(limit, key string) string
}

// New returns an empty board. label gives the text to show for a key.
func New(label func(limit, key string) string) *Board {
	return &Board{newTally(callerSpan), newTally(accountSpan), label}
}

// Refused notes that a limit refused a caller, or in shadow mode would have.
func (b *Board) Refused(limit, key string, shadow bool) { b.callers.add(limit, key, !shadow) }

// Guessed notes an attempt at an account that failed, or that the guard refused.
func (b *Board) Guessed(login, account string, refused bool) { b.accounts.add(login, account, refused) }

type figures struct {
	Callers  []caller  `json:"callers"`
	Accounts []account `json:"accounts"`
}

type caller struct {
	Limit       string `json:"limit"`
	Key         string `json:"key"`
	Label       string `json:"label"`
	Partial     bool   `json:"partial,omitempty"`
	Refused     int64  `json:"refused"`
	WouldRefuse int64  `json:"would_refuse"`
}

type account struct {
	Login   string `json:"login"`
	Account string `json:"account"`
	Partial bool   `json:"partial,omitempty"`
	Failed  int64  `json:"failed"`
	Refused int64  `json:"refused"`
}

// Figures answers with the figures as JSON. They name callers and accounts, so
// it belongs behind the admin token.
func (b *Board) Figures(w http.ResponseWriter, _ *http.Request) {
	answer := figures{Callers: []caller{}, Accounts: []account{}}
	for _, r := range b.callers.top(rowsShown, 1) {
		answer.Callers = append(answer.Callers, caller{r.group, r.name, b.label(r.group, r.name), r.partial, r.stopped, r.passed})
	}
	for _, r := range b.accounts.top(rowsShown, attackFloor) {
		answer.Accounts = append(answer.Accounts, account{r.group, r.name, r.partial, r.passed, r.stopped})
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(answer) // a client that has gone cannot be told
}
