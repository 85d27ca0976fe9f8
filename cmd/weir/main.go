// Command weir is a rate-limiting gateway, login guard, decision service and lab.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// commands makes the top-level commands. Each command's file adds its own.
var commands []func() *cobra.Command

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// misuseError is a mistake on the command line.
type misuseError struct{ error }

// misuse marks an error from a command's RunE as a mistake in a flag or an argument.
func misuse(err error) error { return misuseError{err} }

// run returns the exit status: 0, 1 for a failure, or 2 for misuse.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "weir",
		Short:         "Weir limits request rates and stops password guessing",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("weir {{.Version}}\n")
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	for _, command := range commands {
		cmd := command()
		offerValues(cmd)
		root.AddCommand(cmd)
	}
	started := false
	noteStart(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "weir:", err)
	if !started || errors.As(err, &misuseError{}) {
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

// noSubcommand refuses the arguments that a group was left with, since none named one of its commands.
func noSubcommand(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, cmd := range group.Commands() {
		names = append(names, cmd.Name())
	}
	return fmt.Errorf("unknown command %q for %q: use one of %s", args[0], group.CommandPath(), strings.Join(names, ", "))
}

// noteStart sets started once a command's own work begins. Any earlier error is
// cobra's verdict on the command line.
func noteStart(parent *cobra.Command, started *bool) {
	for _, cmd := range parent.Commands() {
		work := cmd.RunE
		if work == nil { // a group: cobra would answer an unknown subcommand with help and status 0
			cmd.Args = noSubcommand
			cmd.SetFlagErrorFunc(func(failed *cobra.Command, err error) error {
				if failed != cmd {
					return err
				}
				return cmp.Or(noSubcommand(cmd, cmd.Flags().Args()), err) // the flag may be the meant command's
			})
			work = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return work(cmd, args)
		}
		noteStart(cmd, started)
	}
}
