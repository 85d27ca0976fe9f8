package main

import (
	"encoding/json"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/server/admin"
)

func init() { commands = append(commands, statusCommand) }

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show a running server's policy, store and counts",
		Example: "  weir status --config weir.yaml",
		Args:    cobra.NoArgs,
	}
	client := adminFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var status admin.Status
		if err := client.Do(cmd.Context(), http.MethodGet, "/v1/status", nil, &status); err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(status)
		}
		return status.Print(cmd.OutOrStdout())
	}
	return cmd
}

// adminFlags gives a command the flags that find a running server.
func adminFlags(cmd *cobra.Command) *admin.Client {
	client, flags := &admin.Client{}, cmd.Flags()
	flags.StringVarP(&client.Config, "config", "c", "", "the server's policy `file`, which names its admin listener")
	flags.StringVar(&client.Address, "admin", "", "the admin listener's `address` or URL (default: the policy's, or the running server's)")
	flags.StringVar(&client.StateDir, "state-dir", "", "the server's state `folder`, which holds the admin token")
	flags.StringVar(&client.Token, "token", "", "the admin `token`; $"+admin.TokenVariable+" keeps it out of the process list")
	return client
}
