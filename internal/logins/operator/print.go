package operator

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/login"
)

var reasons = map[login.Reason]string{
	login.SourceDelayed: "this source has failed too often at this account",
	login.AccountSpent:  "the account's budget is spent, or the part of it that needs no challenge",
	login.TooFast:       "strangers are trying this account too fast",
	login.SourceSpent:   "this source has failed too often at all accounts together",
	codesSpent:          "the account's budget for second-factor codes is spent",
	login.TablesCrowded: "a flood of names has filled the guard's tables",
	login.TablesFull:    "the guard has no room for a new name or source",
}

// Print writes the standing for a terminal.
func (s Standing) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Login %s, %s\n", s.Login, s.Subject())
	if s.Outlook != s.NewClient {
		fmt.Fprintf(table, "The client at %s %s.\n", s.Clients[0].Address, s.inWords())
	}
	fmt.Fprintf(table, "%s %s.\n", s.newClient(), s.NewClient.inWords())
	if s.Account != "" {
		fmt.Fprintf(table, "Failures in the last %s: %d", httpreply.WaitInWords(s.FailureWindow), s.Failures)
		if s.Address != "" {
			fmt.Fprintf(table, " (%d count against %s)", s.SourceFailures, s.Address)
		}
		fmt.Fprintln(table)
	}
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{s.UnderAttack, "The account is under attack. Its known devices are not affected; for a new one, use weir login pass."},
		{!s.Revoked.IsZero(), "Its devices and networks were last revoked at " + s.Revoked.Format(time.RFC3339) + "."},
		{s.Shadow, "The login is in shadow mode, so nobody is refused."},
		{s.Degraded, "The shared store is out: these are the counts of one instance."},
	} {
		if note.applies {
			fmt.Fprintln(table, note.text)
		}
	}
	if len(s.Clients) > 0 {
		fmt.Fprintln(table, "\nRECENT CLIENT\tTYPED\tFAILURES\tNEXT ATTEMPT")
	}
	for _, c := range s.Clients {
		if c.Device {
			c.Address += " (known device)"
		}
		fmt.Fprintf(table, "%s\t%q\t%d\t%s\n", c.Address, c.Account, c.Failures, c.inWords())
	}
	fmt.Fprintln(table, "\nBUDGET\tLEFT\tWHOLE AGAIN IN")
	for _, b := range s.Budgets {
		whole := "-"
		if b.FullAfter > 0 {
			whole = httpreply.WaitInWords(b.FullAfter)
		}
		fmt.Fprintf(table, "%s\t%d of %d\t%s\n", b.Name, b.Left, b.Size, whole)
	}
	return table.Flush()
}

// Print writes the pass for a terminal. Site is the gateway's public URL, if that is known.
func (p Pass) Print(w io.Writer, site string) error {
	pass, hint := strings.TrimSuffix(site, "/")+p.Link, ""
	if p.Link == "" {
		pass, hint = p.Token, "The app redeems it through the API.\n"
	} else if site == "" {
		hint = "Put the site's address in front of it, or use --site https://example.com.\n"
	}
	_, err := fmt.Fprintf(w, "%s\n\nSend this to the owner of %q by a way that you trust. It works once, until %s.\n%s",
		pass, p.Account, p.Expires.Format(time.RFC3339), hint)
	return err
}

// Print writes the addresses for a terminal.
func (h Held) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(h.Addresses) == 0 {
		fmt.Fprintf(table, "This instance has held no address across accounts lately at login %s.\n", h.Login)
	} else {
		fmt.Fprintln(table, "ADDRESS\tNEXT ATTEMPT")
	}
	for _, held := range h.Addresses {
		fmt.Fprintf(table, "%s\t%s\n", held.Address, held.inWords())
	}
	return table.Flush()
}

// Subject names what the query is about.
func (q Query) Subject() string {
	switch {
	case q.Account == "":
		return "address " + q.Address
	case q.Address == "":
		return fmt.Sprintf("account %q", q.Account)
	}
	return fmt.Sprintf("account %q and address %s", q.Account, q.Address)
}

func (s Standing) newClient() string {
	if s.Address == "" {
		return "A new stranger"
	}
	return fmt.Sprintf("A client at %s without a device cookie (lane: %s)", s.Address, s.NewClient.Lane)
}

// inWords ends a sentence about a client.
func (o Outlook) inWords() string {
	must, wait := "must", httpreply.WaitInWords(o.RetryAfter)
	if o.Shadowed != "" {
		must = "may try now; without shadow mode it would have to"
	}
	switch cmp.Or(o.Shadowed, o.Verdict) {
	case login.Wait:
		if o.ChallengeFor > 0 {
			wait += " and then solve a challenge, or wait " + httpreply.WaitInWords(o.ChallengeFor)
		}
		return fmt.Sprintf("%s wait %s: %s", must, wait, reasons[o.Reason])
	case login.Challenge:
		return fmt.Sprintf("%s solve a challenge, or wait %s: %s", must, wait, reasons[o.Reason])
	default:
		return "may try now"
	}
}
