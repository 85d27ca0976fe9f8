package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/server/admin"
	"github.com/weir/weir/internal/store/storekey"
)

func init() { commands = append(commands, overrideCommand) }

func overrideCommand() *cobra.Command {
	var call admin.OverrideCall

	set := &cobra.Command{
		Use:   "set LIMIT KEY [RATE]",
		Short: "Give one key of one limit other numbers, on all instances",
		Long: `Give one key of one limit other numbers, on all instances.

KEY is as for weir key show. RATE is such as 500/min, or unlimited.`,
		Example: "  weir override set api alice 500/min --for 7d --reason 'data import'\n  weir override set streams alice --in-flight 20",
		Args:    cobra.RangeArgs(2, 3),
	}
	set.Flags().StringVar(&call.For, "for", "", "how `long` the override lasts, such as 1h or 7d (default: until it is removed)")
	set.Flags().StringVar(&call.Reason, "reason", "", "`text` for the log and the list")
	set.Flags().Int64Var(&call.Burst, "burst", 0, "a token bucket's `size`")
	set.Flags().Int64Var(&call.InFlight, "in-flight", 0, "how `many` requests may be in progress at once")
	callsAdmin(set, http.MethodPost, "/v1/overrides/set", func(args []string) (any, error) {
		if set.Flags().Changed("for") && call.For == "" {
			return nil, misuse(errEmptyFor)
		}
		if call.Limit, call.Key = args[0], args[1]; len(args) == 3 {
			call.Rate = args[2]
		} else if call.Burst == 0 && call.InFlight == 0 {
			return nil, misuse(errors.New("give a rate, as in: weir override set api alice 500/min"))
		}
		return call, nil
	}, func(o controls.Override, w io.Writer) error {
		_, err := fmt.Fprintln(w, admin.DescribeOverride(&o))
		return err
	})

	list := &cobra.Command{Use: "list", Short: "List the overrides in force", Args: cobra.NoArgs}
	callsAdmin(list, http.MethodGet, "/v1/overrides", nil, admin.Overrides.Print)

	remove := &cobra.Command{Use: "remove LIMIT KEY", Short: "End an override", Example: "  weir override remove api alice", Args: cobra.ExactArgs(2)}
	remove.Flags().StringVar(&call.Reason, "reason", "", "`text` for the log")
	callsAdmin(remove, http.MethodPost, "/v1/overrides/remove", func(args []string) (any, error) {
		call.Limit, call.Key = args[0], args[1]
		return call, nil
	}, func(o controls.Override, w io.Writer) error {
		_, err := fmt.Fprintf(w, "The override of %s for %s has ended.\n", o.Limit, storekey.Printable(o.Key))
		return err
	})

	cmd := &cobra.Command{Use: "override", Short: "Change one caller's limit on a running server"}
	cmd.AddCommand(set, list, remove)
	return cmd
}
