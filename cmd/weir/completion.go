package main

import (
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/tools/lab"
)

// offerValues makes shells complete the flags that take one of a few words, in place of a file's name.
func offerValues(cmd *cobra.Command) {
	values := map[string][]string{"algorithm": {"sliding", "fixed", "token-bucket"}}
	for _, scenario := range lab.Scenarios {
		values["scenario"] = append(values["scenario"], scenario.Name)
	}
	for flag, words := range values {
		// It fails where the command has no such flag.
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	}
}
