package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weir/weir/internal/logins/operator"
	"github.com/weir/weir/internal/logins/verify"
	"github.com/weir/weir/internal/policy/config"
)

func init() { commands = append(commands, loginCommand) }

func loginCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "login", Short: "Test a login's settings, and help the owner of an account"}
	var site string
	pass := accountAction("pass", "Make a link that lets an account's owner in during an attack", "", func(p operator.Pass, w io.Writer) error {
		return p.Print(w, site)
	})
	pass.Flags().StringVar(&site, "site", "", "the site's public `URL`, to begin the link with")
	cmd.AddCommand(verifyCommand(), pass, addressesCommand(),
		accountAction("explain", "Say where an account or an address stands, and why",
			"a client's `address`; without an account, where it stands across accounts", operator.Standing.Print),
		accountAction("revoke", "End an account's known devices, known networks and passes", "", done("Revoked the devices, networks and passes of")),
		accountAction("reset", "Forget the failures of an account or an address, a guesser's too",
			"forget this `address`'s failures across accounts; it needs no account", done("Forgot the failures of")),
	)
	return cmd
}

func done(what string) func(operator.Query, io.Writer) error {
	return func(query operator.Query, w io.Writer) error {
		_, err := fmt.Fprintf(w, "%s %s at login %s.\n", what, query.Subject(), query.Login)
		return err
	}
}

const loginUsage = "the login's `name`; needed only where the policy has several"

// accountArgs reads [LOGIN] ACCOUNT, which flags can give instead. With an addressUsage,
// the command also takes --address, and then needs no account.
func accountArgs(cmd *cobra.Command, addressUsage string) func(args []string) (operator.Query, error) {
	var query operator.Query
	cmd.Use, cmd.Args = cmd.Use+" [LOGIN] ACCOUNT", cobra.MaximumNArgs(2)
	cmd.Flags().StringVar(&query.Login, "login", "", loginUsage)
	if addressUsage != "" {
		cmd.Flags().StringVar(&query.Address, "address", "", addressUsage)
	}
	cmd.Flags().StringVar(&query.Account, "account", "", "the account's `name`, exactly as its owner types it")
	return func(args []string) (operator.Query, error) {
		for _, slot := range []*string{&query.Account, &query.Login} {
			if *slot == "" && len(args) > 0 {
				*slot, args = args[len(args)-1], args[:len(args)-1]
			}
		}
		if query.Account == "" && query.Address == "" || len(args) > 0 {
			return query, misuse(fmt.Errorf("name one account, as in: %s alice --config weir.yaml", cmd.CommandPath()))
		}
		return query, nil
	}
}

func accountAction[Answer any](action, short, addressUsage string, show func(Answer, io.Writer) error) *cobra.Command {
	cmd := &cobra.Command{Use: action, Short: short, Example: "  weir login " + action + " alice --config weir.yaml"}
	return callOperator(cmd, action, accountArgs(cmd, addressUsage), show)
}

func addressesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "addresses", Short: "List the addresses that were lately held for failures across accounts", Args: cobra.NoArgs}
	name := cmd.Flags().String("login", "", loginUsage)
	return callOperator(cmd, "addresses", func([]string) (operator.Query, error) { return operator.Query{Login: *name}, nil }, operator.Held.Print)
}

// callOperator makes the command a call to a running server's admin listener.
func callOperator[Answer any](cmd *cobra.Command, action string, readArgs func([]string) (operator.Query, error), show func(Answer, io.Writer) error) *cobra.Command {
	client := adminFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query, err := readArgs(args)
		if err != nil {
			return err
		}
		var answer Answer
		if err := client.Do(cmd.Context(), http.MethodPost, operator.Prefix+action, query, &answer); err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(answer)
		}
		return show(answer, cmd.OutOrStdout())
	}
	return cmd
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that a login's settings tell a right password from a wrong one",
		Long: `Check that a login's settings tell a right password from a wrong one.

It asks for the password of a real account, or reads it from standard input. Then it
tries a wrong password, an invented name, the right password, and a wrong one while
signed in, straight at the app. The gateway need not be running.`,
		Example: "  weir login verify alice --config weir.yaml",
	}
	var v verify.Verification
	readArgs := accountArgs(cmd, "")
	file := cmd.Flags().StringP("config", "c", "weir.yaml", "the policy `file`")
	cmd.Flags().BoolVar(&v.JSON, "send-json", false, "send the credentials as JSON, not as a form")
	cmd.Flags().StringVar(&v.BasicPath, "basic-path", "", "try Basic credentials at this `path`, which must demand them")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query, err := readArgs(args)
		if err != nil {
			return err
		}
		if v.Settings, err = config.Load(*file); err != nil {
			return err
		}
		if v.Login, err = operator.Choose(query.Login, v.Settings.Logins); err != nil {
			return misuse(err)
		}
		v.Account = query.Account
		if v.Password, err = askPassword(cmd, v.Account); err != nil {
			return err
		}
		trials, err := v.Run(cmd.Context())
		if err != nil {
			return err
		}
		if sound, err := verify.PrintTrials(cmd.OutOrStdout(), trials); err != nil || sound {
			return err
		}
		return fmt.Errorf("login %q does not tell them apart", v.Login.Name)
	}
	return cmd
}

// askPassword takes no flag, which would show the password in the list of processes.
func askPassword(cmd *cobra.Command, account string) (string, error) {
	if input, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(input.Fd())) {
		cmd.PrintErrf("Password of %q: ", account)
		defer cmd.PrintErrln()
		password, err := term.ReadPassword(int(input.Fd()))
		return string(password), err
	}
	lines := bufio.NewScanner(cmd.InOrStdin())
	if lines.Scan(); lines.Text() == "" {
		return "", misuse(errors.New("no password: type it at a terminal, or give it as a line on standard input"))
	}
	return strings.TrimPrefix(lines.Text(), "\uFEFF"), nil
}
