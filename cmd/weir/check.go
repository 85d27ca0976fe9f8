package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server/envoy"
)

func init() { commands = append(commands, checkCommand) }

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Report every mistake in a policy file",
		Long: `Report every mistake in a policy file and in the files that it names, and note
the rules that cannot work as it stands. Nothing is contacted.`,
		Example: "  weir check --config weir.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	path := cmd.Flags().StringP("config", "c", "weir.yaml", "the policy `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			if cmd.Flags().Changed("config") {
				return misuse(errors.New("name the file once, as in: weir check --config weir.yaml"))
			}
			*path = args[0]
		}
		err := check(cmd.OutOrStdout(), *path)
		if mistakes, ok := errors.AsType[config.Mistakes](err); ok {
			fmt.Fprintln(cmd.ErrOrStderr(), mistakes)
			return fmt.Errorf("%s has %s", *path, english.Plural(len(mistakes), "mistake", ""))
		}
		return err
	}
	return cmd
}

func check(out io.Writer, path string) error {
	settings, err := config.Load(path)
	if err != nil {
		return err
	}
	for _, note := range settings.Notes() {
		fmt.Fprintln(out, note)
	}
	_, authErr := auth.New(settings.Auth, slog.Default(), nil)
	if err := errors.Join(authErr, checkDescriptors(out, settings.Envoy)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s is valid: %s, %s, %s\n", path, english.Plural(len(settings.Routes), "route", ""),
		english.Plural(len(settings.Limits), "limit", ""), english.Plural(len(settings.Logins), "login", ""))
	return err
}

func checkDescriptors(out io.Writer, service config.Envoy) error {
	if service.Listen == "" {
		return nil
	}
	descriptors, err := envoy.Load(service.Descriptors)
	if err != nil {
		return fmt.Errorf("%s: descriptors: %w", service.DescriptorsAt, err)
	}
	for _, warning := range descriptors.Warnings() {
		fmt.Fprintln(out, "note:", warning)
	}
	fmt.Fprintln(out, "descriptors:", descriptors.Summary())
	return nil
}
