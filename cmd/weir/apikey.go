package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/config"
)

func init() { commands = append(commands, apiKeyCommand) }

func apiKeyCommand() *cobra.Command {
	var made struct {
		Key  string `json:"key"`
		Hash string `json:"hash"`
		User string `json:"user"`
		Tier string `json:"tier,omitempty"`
	}
	create := &cobra.Command{
		Use:     "new --user NAME",
		Short:   "Make an API key, and print it with the policy's entry for it",
		Example: "  weir api-key new --user alice --tier pro",
		Args:    cobra.NoArgs,
	}
	create.Flags().StringVar(&made.User, "user", "", "the `name` that limits count the key under, and that the upstream is told")
	create.Flags().StringVar(&made.Tier, "tier", "", "the `tier` whose numbers apply")
	asJSON := create.Flags().Bool("json", false, "print JSON")
	create.RunE = func(cmd *cobra.Command, _ []string) error {
		if made.User == "" {
			return misuse(errors.New("say whose key it is, as in: weir api-key new --user alice"))
		}
		if _, err := config.ParseIdentity(made.User); err != nil {
			return misuse(fmt.Errorf("--user: %w", err))
		}
		made.Key, made.Hash = auth.NewAPIKey()
		entry := fmt.Sprintf("hash: %q, user: %q", made.Hash, made.User)
		if made.Tier != "" {
			if _, err := config.ParseIdentity(made.Tier); err != nil {
				return misuse(fmt.Errorf("--tier: %w", err))
			}
			entry += fmt.Sprintf(", tier: %q", made.Tier)
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(made)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), `Give this key to the caller. It is stored nowhere, so it cannot be shown again:

%s

Add its hash to the policy:

auth:
  api_keys:
    - {%s}
`, made.Key, entry)
		return err
	}
	cmd := &cobra.Command{Use: "api-key", Short: "Make API keys for the gateway"}
	cmd.AddCommand(create)
	return cmd
}
