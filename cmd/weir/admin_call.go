package main

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/server/admin"
)

// callsAdmin makes a command call the admin listener, and print the answer as text or as JSON.
// body makes the call's body from the arguments, and is nil for none.
func callsAdmin[Answer any](cmd *cobra.Command, method, path string, body func(args []string) (any, error), printText func(Answer, io.Writer) error) {
	client := adminFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var in any
		if body != nil {
			if in, err = body(args); err != nil {
				return err
			}
		}
		var answer Answer
		if err := client.Do(cmd.Context(), method, path, in, &answer); err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(answer)
		}
		return printText(answer, cmd.OutOrStdout())
	}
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
