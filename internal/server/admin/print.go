package admin

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/lookup"
	"github.com/weir/weir/internal/store/storekey"
)

// Print writes the status for a terminal.
func (s Status) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "weir %s, up since %s\n", s.Version, s.Started.Format(time.RFC3339))
	fmt.Fprintf(table, "policy: %s, loaded %s\n", cmp.Or(s.Policy.File, "from flags"), s.Policy.Loaded.Format(time.RFC3339))
	if s.Policy.Error != "" {
		fmt.Fprintf(table, "the last reload was rejected:\n%s\n", s.Policy.Error)
	}
	fmt.Fprintf(table, "store: %s\n", s.Store.summary())
	if s.Store.SaveError != "" {
		fmt.Fprintf(table, "state folder: saves are failing since %s, so a restart would forget counts: %s\n",
			s.Store.SaveFailingSince.Format(time.RFC3339), s.Store.SaveError)
	}
	if s.Store.Evictions+s.Store.Full > 0 {
		fmt.Fprintf(table, "at a memory cap: keys evicted: %s; new keys without room: %s\n", humanize.Comma(s.Store.Evictions), humanize.Comma(s.Store.Full))
	}
	if len(s.Logins) > 0 {
		fmt.Fprintf(table, "logins: %s\n", strings.Join(s.Logins, ", "))
	}
	fmt.Fprintln(table, "\nLIMIT\tALLOWS\tKEY\tADMITTED\tREFUSED")
	for _, l := range s.Limits {
		refused := strconv.FormatUint(l.Refused, 10)
		if l.Shadow || l.WouldRefuse > 0 {
			refused += fmt.Sprintf(" (shadow: would refuse %d)", l.WouldRefuse)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", l.Name, cmp.Or(allows(l.Rate, l.InFlight), "-"), cmp.Or(l.Key, "-"), l.Admitted, refused)
	}
	return table.Flush()
}

func (s StoreStatus) summary() string {
	switch {
	case !s.Up:
		return fmt.Sprintf("%s at %s is down since %s, outage mode %s: %s", s.Kind, s.Address, s.Since.Format(time.RFC3339), s.Outage, s.Error)
	case s.Address != "":
		return fmt.Sprintf("%s at %s, healthy", s.Kind, s.Address)
	}
	return fmt.Sprintf("%s, %s %s in %s", s.Kind, humanize.Comma(s.Keys), english.PluralWord(int(s.Keys), "key", ""), humanize.IBytes(uint64(s.Bytes)))
}

func allows(rate string, inFlight int64) string {
	if inFlight == 0 {
		return rate
	}
	return strings.TrimPrefix(fmt.Sprintf("%s, %d at once", rate, inFlight), ", ")
}

// PrintReport writes a look-up's answer for a terminal, or with reset what was forgotten.
func PrintReport(report lookup.Report, w io.Writer, reset bool) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if report.Degraded {
		fmt.Fprintln(table, "The shared store is out: these are only the counts that this instance has made in outages.")
	}
	if len(report.Limits) == 0 {
		fmt.Fprintln(table, "No use was found on record for this caller.")
		if report.Address != "" && !reset {
			fmt.Fprintln(table, "Logins are counted apart: see weir login explain --address.")
		}
	} else if !reset {
		fmt.Fprintln(table, "LIMIT\tKEY\tALLOWS\tLEFT\tNEXT REQUEST")
	}
	for _, s := range report.Limits {
		if reset {
			fmt.Fprintf(table, "Reset %s for %s.\n", s.Limit, keyName(s.Stored))
			continue
		}
		allowed, left := cmp.Or(allows(s.Rate, s.InFlightCap), "unlimited"), "-"
		if s.Tier != "" {
			allowed += " (tier " + storekey.Printable(s.Tier) + ")"
		}
		if s.Override != nil {
			allowed += " (override)"
		}
		if s.Rate != "" {
			left = fmt.Sprintf("%d of %d", s.Remaining, s.Capacity)
		} else if s.Unlimited {
			left = fmt.Sprintf("%d used", s.Used)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", s.Limit, keyName(s.Stored), allowed, left, verdictOf(s))
	}
	if report.Denied {
		fmt.Fprintln(table, "The address is on the policy's deny list, so all its requests get 403.")
	}
	for _, ban := range report.Bans {
		fmt.Fprintln(table, DescribeBan(ban), "All its requests get 403; weir ban remove ends that.")
	}
	if (report.Denied || len(report.Bans) > 0) && slices.ContainsFunc(report.Limits, func(s lookup.State) bool { return s.Given }) {
		fmt.Fprintln(table, "That does not reach Envoy's limits, or those with key: given. An override does.")
	}
	if len(report.Unknown) > 0 {
		fmt.Fprintf(table, "These limits count by an address or a claim, and may hold this caller too: %s.\n", strings.Join(report.Unknown, ", "))
	}
	if report.Unchecked != nil {
		fmt.Fprintf(table, "Not checked, as their keys have several parts: %s. Name the limit, and give each part with commas between.\n", strings.Join(report.Unchecked, ", "))
	}
	return table.Flush()
}

func verdictOf(s lookup.State) string {
	if !s.Refused {
		return "passes"
	}
	verdict := fmt.Sprintf("refused while %d are in flight", s.InFlight)
	if s.RetryAfter > 0 {
		verdict = fmt.Sprintf("refused for %s, until %s", httpreply.WaitInWords(s.RetryAfter), s.Until.Format(time.RFC3339))
	}
	if s.BannedFor > 0 {
		verdict += " (ban_for)"
	}
	if s.Shadow {
		return "passes (shadow: would be " + verdict + ")"
	}
	return verdict
}
