package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/tools/demo"
)

func init() { commands = append(commands, demoCommand) }

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a sample app behind the gateway, and say what to try",
		Args:  cobra.NoArgs,
	}
	listen := cmd.Flags().String("listen", config.DefaultListen, "the gateway's `address`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		running, err := demo.Start(cmd.Context(), demo.Options{Listen: *listen, Log: cmd.ErrOrStderr()})
		if mistakes, ok := errors.AsType[config.Mistakes](err); ok { // nothing else in the policy is the user's
			return misuse(fmt.Errorf("--listen: %s", mistakes[0].Problem))
		} else if err != nil {
			return err
		}
		return errors.Join(running.PrintTour(cmd.OutOrStdout()), running.Wait())
	}
	return cmd
}
