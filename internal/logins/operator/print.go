package operator

import (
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
	login.TablesCrowded: "a flood of names has filled the guard's tables",
	login.TablesFull:    "the guard has no room for a new name or source",
}

// Print writes the standing for a terminal.
func (s Standing) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Account %q at login %s\n", s.Account, s.Login)
	fmt.Fprintf(table, "Failures in the last %s: %d", httpreply.WaitInWords(s.FailureWindow), s.Failures)
	if s.Address != "" {
		fmt.Fprintf(table, " (%d count against %s)", s.SourceFailures, s.Address)
	}
	fmt.Fprintf(table, "\n%s\n", s.verdict())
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

func (s Standing) verdict() string {
	who, wait := "A new stranger", httpreply.WaitInWords(s.RetryAfter)
	if s.Address != "" {
		who = fmt.Sprintf("A client at %s without a device cookie (lane: %s)", s.Address, s.Lane)
	}
	switch s.Verdict {
	case login.Wait:
		return fmt.Sprintf("%s must wait %s: %s.", who, wait, reasons[s.Reason])
	case login.Challenge:
		return fmt.Sprintf("%s must solve a challenge, or wait %s: %s.", who, wait, reasons[s.Reason])
	default:
		return who + " may try now."
	}
}
