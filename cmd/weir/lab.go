package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/tools/lab"
)

func init() { commands = append(commands, labCommand) }

func labCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Try limits and the login guard in a browser",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			addr, err := config.ParseListen(listen)
			if err != nil {
				return misuse(fmt.Errorf("--listen: %w", err))
			}
			listener, err := server.Listen("--listen", addr)
			if err != nil {
				return err
			}
			site := &http.Server{Handler: lab.Handler(), ReadTimeout: time.Minute, WriteTimeout: time.Minute}
			defer context.AfterFunc(cmd.Context(), func() { site.Close() })()
			fmt.Fprintf(cmd.OutOrStdout(), "The lab is at http://%s/ (Ctrl+C stops it)\n", listener.Addr())
			if err := site.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8090", "the `address` to serve the lab on")
	return cmd
}
