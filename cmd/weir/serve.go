package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/server"
)

func init() { commands = append(commands, serveCommand) }

func serveCommand() *cobra.Command {
	var flags config.Flags
	var file, stateDir string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway, or whatever a policy file describes",
		Example: `  weir serve --upstream http://127.0.0.1:3000 --limit 100/min
  weir serve --config weir.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%q is not a flag: name a policy with --config weir.yaml, or an app with --upstream http://127.0.0.1:3000", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			load, err := settingsSource(cmd, file, flags)
			if err != nil {
				return misuse(err)
			}
			hangUp := make(chan os.Signal, 1)
			signal.Notify(hangUp, syscall.SIGHUP)
			signal.Ignore(syscall.SIGPIPE) // a log reader that dies must not take the site with it
			ignoreEchoes(cmd.Context())
			settings, err := load()
			if err != nil {
				return err
			}
			server.RelaxCollector()
			running, err := server.Start(cmd.Context(), settings, server.Options{
				StateDir: stateDir, Log: cmd.ErrOrStderr(), Version: version(), Load: load, Reload: hangUp,
			})
			if err != nil {
				return err
			}
			return running.Wait()
		},
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&flags.Upstream, "upstream", "", "`URL` of the app to stand in front of, or its replicas' with commas between")
	set.StringVar(&flags.Limit, "limit", "", "`rate` allowed to each caller, such as 100/min")
	set.StringVar(&flags.Algorithm, "algorithm", "sliding", "sliding, fixed or token-bucket")
	set.Int64Var(&flags.Burst, "burst", 0, "size of a token bucket (default: the rate's count)")
	set.StringVar(&flags.Key, "key", "ip", "what tells callers apart, such as header:X-Api-Key")
	set.StringVar(&flags.Listen, "listen", config.DefaultListen, "`address` to listen on")
	set.StringVar(&flags.Store, "store", "", "`URL` of a Redis to share counts through, with ?prefix=shop: to keep apps apart (default: memory)")
	set.StringSliceVar(&flags.TrustedProxies, "trusted-proxies", nil, "address `ranges` whose X-Forwarded-For is believed")
	set.StringVar(&flags.Admin, "admin", "", "`address` for metrics, health checks and the dashboard")
	set.StringVarP(&file, "config", "c", "", "policy `file`, instead of the flags above")
	set.StringVar(&stateDir, "state-dir", "", "`folder` for counts and credentials (default: one per listen address)")
	return cmd
}

// ignoreEchoes keeps a stop signal from counting as the second, which would lose the last
// counts, until a second after ctx ends. Wrappers such as timeout pass one on twice.
func ignoreEchoes(ctx context.Context) {
	echoes := make(chan os.Signal, 1)
	signal.Notify(echoes, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, func() { signal.Stop(echoes) }) })
}

// policyFlags are the flags that a policy file replaces, with their fields there.
var policyFlags = [][2]string{
	{"upstream", "routes"}, {"limit", "limits"}, {"algorithm", "limits"}, {"burst", "limits"}, {"key", "limits"},
	{"listen", "listen"}, {"store", "store"}, {"trusted-proxies", "trusted_proxies"}, {"admin", "admin"},
}

// settingsSource returns what loads the settings, or the mistake in the flags.
func settingsSource(cmd *cobra.Command, file string, flags config.Flags) (func() (*config.Settings, error), error) {
	if err := checkPolicyFlags(cmd, file, flags); err != nil {
		return nil, err
	}
	if file != "" {
		return func() (*config.Settings, error) { return config.Load(file) }, nil
	}
	if flags.Upstream == "" || flags.Limit == "" {
		return nil, errors.New("give both --upstream and --limit, as in --upstream http://127.0.0.1:3000 --limit 100/min, or give --config weir.yaml")
	}
	settings, err := flags.Settings()
	if err == nil && settings.Limits[0].Needs()&(config.NeedsUser|config.NeedsCaller) != 0 {
		err = fmt.Errorf("--key %s needs a policy file: give --config weir.yaml, or a key such as header:X-Api-Key", flags.Key)
	}
	return flags.Settings, err
}
