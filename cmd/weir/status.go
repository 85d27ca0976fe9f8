package main

import (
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
	callsAdmin(cmd, http.MethodGet, "/v1/status", nil, admin.Status.Print)
	return cmd
}
