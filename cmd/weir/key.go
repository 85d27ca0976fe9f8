package main

import (
	"errors"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/policy/lookup"
	"github.com/weir/weir/internal/server/admin"
)

func init() { commands = append(commands, keyCommand) }

func keyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "key", Short: "Look up or reset a caller on a running server"}
	cmd.AddCommand(
		keyAction("show", "Say whether a caller is refused, by which limit, and until when"),
		keyAction("reset", "Forget what a caller has used"),
	)
	return cmd
}

func keyAction(action, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   action + " [LIMIT] KEY",
		Short: short,
		Long: short + `.

KEY is an address, a user, or the value that the limit counts by. For a key with
several parts, put commas between their values. Without LIMIT, every limit that
has use on record for the caller is included.`,
		Example: "  weir key " + action + " 192.0.2.7 --config weir.yaml\n  weir key " + action + " api alice --config weir.yaml",
		Args:    cobra.MaximumNArgs(2),
	}
	var query admin.ResetCall
	if action == "reset" {
		cmd.Flags().StringVar(&query.Reason, "reason", "", "`text` for the log")
	}
	cmd.Flags().StringVar(&query.Limit, "limit", "", "the limit's `name`; with a global limit, KEY can be left out")
	cmd.Flags().StringVar(&query.Tier, "tier", "", "the caller's `tier` (default: each that the caller may be in)")
	callsAdmin(cmd, http.MethodPost, "/v1/keys/"+action, func(args []string) (any, error) {
		switch {
		case len(args) == 2 && query.Limit == "":
			query.Limit, query.Key = args[0], args[1]
		case len(args) == 1:
			query.Key = args[0]
		case len(args) == 2 || query.Limit == "":
			return nil, misuse(errors.New("name one caller, as in: weir key " + action + " 192.0.2.7"))
		}
		return query, nil
	}, func(report lookup.Report, w io.Writer) error { return admin.PrintReport(report, w, action == "reset") })
	return cmd
}
