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

func init() { commands = append(commands, banCommand) }

// An unset shell variable must not make a ban or an override endless.
var errEmptyFor = errors.New("--for is empty: give a length such as 1h, or leave it out for no end")

func banCommand() *cobra.Command {
	var call admin.BanCall
	var add *cobra.Command
	readTarget := func(args []string) (any, error) {
		call.Target = args[0]
		if add.Flags().Changed("for") && call.For == "" {
			return nil, misuse(errEmptyFor)
		}
		if _, _, err := controls.ParseTarget(call.Target); err != nil {
			return nil, misuse(err)
		}
		return call, nil
	}

	add = &cobra.Command{
		Use:     "add TARGET",
		Short:   "Refuse every request from an address, a range or user:NAME, on all instances",
		Example: "  weir ban add 192.0.2.0/24 --for 1h --reason scraping\n  weir ban add user:mallory",
		Args:    cobra.ExactArgs(1),
	}
	add.Flags().StringVar(&call.For, "for", "", "how `long` the ban lasts, such as 1h or 7d (default: until it is removed)")
	add.Flags().StringVar(&call.Reason, "reason", "", "`text` for the log and the list")
	add.Flags().BoolVar(&call.Force, "force", false, "allow a ban that covers a trusted proxy, or everyone")
	callsAdmin(add, http.MethodPost, "/v1/bans/add", readTarget, func(ban controls.Ban, w io.Writer) error {
		_, err := fmt.Fprintln(w, admin.DescribeBan(&ban))
		return err
	})

	list := &cobra.Command{Use: "list", Short: "List the bans in force", Args: cobra.NoArgs}
	callsAdmin(list, http.MethodGet, "/v1/bans", nil, admin.Bans.Print)

	remove := &cobra.Command{Use: "remove TARGET", Short: "End a ban", Example: "  weir ban remove 192.0.2.0/24", Args: cobra.ExactArgs(1)}
	remove.Flags().StringVar(&call.Reason, "reason", "", "`text` for the log")
	callsAdmin(remove, http.MethodPost, "/v1/bans/remove", readTarget, func(ban controls.Ban, w io.Writer) error {
		_, err := fmt.Fprintf(w, "The ban on %s has ended.\n", storekey.Printable(ban.Target))
		return err
	})

	cmd := &cobra.Command{Use: "ban", Short: "Ban an address, a range or a user on a running server"}
	cmd.AddCommand(add, list, remove)
	return cmd
}
