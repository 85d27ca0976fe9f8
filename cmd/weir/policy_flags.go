package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/policy/config"
)

// checkPolicyFlags finds the mistakes that only the presence of a flag shows.
func checkPolicyFlags(cmd *cobra.Command, file string, flags config.Flags) error {
	for _, flag := range policyFlags {
		if file != "" && cmd.Flags().Changed(flag[0]) {
			return fmt.Errorf("--%s does not go with --config: set %s in %s", flag[0], flag[1], file)
		}
	}
	if cmd.Flags().Changed("burst") && flags.Burst == 0 {
		return errors.New("--burst 0 would admit nothing: use a positive number, such as 10")
	}
	return nil
}
