package admin

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/store/storekey"
)

func end(until time.Time) string {
	if until.IsZero() {
		return "no end"
	}
	return until.Format(time.RFC3339)
}

func lasting(until time.Time) string {
	if until.IsZero() {
		return "with no end"
	}
	return "until " + end(until)
}

// keyName is for a key in a sentence or a table. Some of Envoy's limits have only the empty one.
func keyName(key string) string { return cmp.Or(storekey.Printable(key), "everyone") }

func allowance(o *controls.Override) string {
	rate := o.Rate
	if o.Burst > 0 {
		rate = strings.TrimSpace(fmt.Sprintf("%s burst %d", rate, o.Burst))
	}
	return allows(rate, o.InFlight)
}

// DescribeBan is one sentence about a ban.
func DescribeBan(ban *controls.Ban) string {
	return fmt.Sprintf("%s is banned %s%s.", storekey.Printable(ban.Target), lasting(ban.Until), because(ban.Reason))
}

// DescribeOverride is one sentence about an override.
func DescribeOverride(o *controls.Override) string {
	return fmt.Sprintf("The limit %s allows %s %s %s%s.", o.Limit, keyName(o.Key), allowance(o), lasting(o.Until), because(o.Reason))
}

func because(reason string) string {
	if reason == "" {
		return ""
	}
	return " (" + storekey.Printable(reason) + ")"
}

// Print writes the list for a terminal.
func (list Bans) Print(w io.Writer) error {
	var rows []string
	for _, ban := range list.Bans {
		rows = append(rows, storekey.Printable(ban.Target)+termColumns(ban.Term))
	}
	return printList(w, "TARGET", rows, "No ban is in force.")
}

// Print writes the list for a terminal.
func (list Overrides) Print(w io.Writer) error {
	var rows []string
	for _, o := range list.Overrides {
		rows = append(rows, o.Limit+"\t"+keyName(o.Key)+"\t"+allowance(o)+termColumns(o.Term))
	}
	return printList(w, "LIMIT\tKEY\tALLOWS", rows, "No override is in force.")
}

func termColumns(term controls.Term) string {
	return "\t" + term.Since.Format(time.RFC3339) + "\t" + end(term.Until) + "\t" + cmp.Or(storekey.Printable(term.Reason), "-")
}

func printList(w io.Writer, columns string, rows []string, empty string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if rows == nil {
		fmt.Fprintln(table, empty)
	} else {
		fmt.Fprintf(table, "%s\tSINCE\tUNTIL\tREASON\n%s\n", columns, strings.Join(rows, "\n"))
	}
	return table.Flush()
}
