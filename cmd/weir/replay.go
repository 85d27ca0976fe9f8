package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/tools/replay"
	"github.com/weir/weir/internal/tools/replay/accesslog"
	"github.com/weir/weir/internal/tools/replay/render"
)

func init() { commands = append(commands, replayCommand) }

type replayFlags struct {
	limit              config.Flags
	file, format, html string
	json, showKeys     bool
}

func replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay [flags] LOG...",
		Short: "Show what limits would have refused in access logs",
		Long: "Run access logs through the real limiters, in the logs' own time.\n\nThe logs of " + accesslog.Formats + " are recognised.\n" +
			"Describe any other with --format.\n\nLogs may be compressed with " + accesslog.Compressions + ", and given in any order.\n" +
			"With none, or with -, standard input is read.",
		Example: "  weir replay --limit 100/min /var/log/nginx/access.log*\n" +
			"  weir replay --config weir.yaml --html report.html access.log\n" +
			`  weir replay --limit 100/min --format '$time_iso8601 $remote_addr "$request" $status' access.log`,
		RunE: f.run,
	}
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&f.limit.Limit, "limit", "", "`rate` allowed to each caller, such as 100/min")
	set.StringVar(&f.limit.Algorithm, "algorithm", "sliding", "sliding, fixed or token-bucket")
	set.Int64Var(&f.limit.Burst, "burst", 0, "size of a token bucket (default: the rate's count)")
	set.StringVar(&f.limit.Key, "key", "ip", "what tells callers apart, such as user or header:User-Agent")
	set.StringSliceVar(&f.limit.TrustedProxies, "trusted-proxies", nil, "address `ranges` whose logged X-Forwarded-For is believed")
	set.StringVarP(&f.file, "config", "c", "", "policy `file`, instead of the flags above")
	set.StringVar(&f.format, "format", "", "the lines' format, as the `text` of nginx's log_format (default: recognise each line)")
	set.BoolVar(&f.json, "json", false, "print the report as one JSON object")
	set.StringVar(&f.html, "html", "", "also write the report, with plots, to this `file`")
	set.BoolVar(&f.showKeys, "show-keys", false, "show header, cookie and query values, which may be secrets, instead of fingerprints")
	return cmd
}

func (f *replayFlags) run(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 && isTerminal(cmd.InOrStdin()) {
		return misuse(errors.New("give one or more access logs, as in: weir replay --limit 100/min access.log"))
	}
	if err := checkReportPath(f.html); err != nil {
		return misuse(err)
	}
	if _, err := accesslog.NewParser(f.format, nil); err != nil {
		return misuse(fmt.Errorf("--format: %w", err))
	}
	settings, err := f.settings(cmd)
	if err != nil {
		return err
	}
	progress := newReplayProgress(cmd.ErrOrStderr())
	logs, err := progress.logs(paths, cmd.InOrStdin())
	if err != nil {
		return err
	}
	report, err := replay.Run(cmd.Context(), settings, logs, replay.Options{Format: f.format, ShowKeys: f.showKeys, Judging: progress.judging})
	if progress.clear(); err != nil {
		return err
	}

	if f.json {
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
	} else {
		err = render.Text(cmd.OutOrStdout(), report)
	}
	if err != nil || f.html == "" {
		return err
	}
	var page bytes.Buffer
	if err := render.HTML(&page, report); err != nil {
		return err
	}
	return os.WriteFile(f.html, page.Bytes(), 0o644)
}

func (f *replayFlags) settings(cmd *cobra.Command) (*config.Settings, error) {
	if err := checkPolicyFlags(cmd, f.file, f.limit); err != nil {
		return nil, misuse(err)
	}
	if f.file != "" {
		settings, err := config.LoadLimits(f.file)
		if err == nil && len(settings.Limits) == 0 && settings.Deny == (config.Deny{}) {
			err = fmt.Errorf("%s has no limits to replay: add one, such as limits: [{name: per-address, rate: 100/min, key: ip}]", f.file)
		}
		return settings, err
	}
	if f.limit.Limit == "" {
		return nil, misuse(errors.New("give a limit, as in --limit 100/min, or a policy, as in --config weir.yaml"))
	}
	settings, err := f.limit.Settings()
	if err != nil {
		return nil, misuse(err)
	}
	return settings, nil
}

// checkReportPath keeps a forgotten file name, as in "--html access.log*", from costing a log.
func checkReportPath(path string) error {
	if path == "-" {
		return errors.New("--html needs a file's name, such as report.html")
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	const opening = "<!doctype html"
	start := make([]byte, len(opening))
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.ReadFull(file, start) // what cannot be read is no page
	}
	if !bytes.EqualFold(start, []byte(opening)) {
		return fmt.Errorf("--html would overwrite %s, which is not a page: name a new file, as in --html report.html", path)
	}
	return nil
}
