package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/tools/lab"
)

func init() { commands = append(commands, simulateCommand) }

type simulateFlags struct {
	rate, algorithm, scenario string
	at                        []string
	burst                     int64
	json                      bool
}

func simulateCommand() *cobra.Command {
	var f simulateFlags
	var scenarios strings.Builder
	for _, scenario := range lab.Scenarios {
		fmt.Fprintf(&scenarios, "\n  %-17s %s", scenario.Name, scenario.Lesson)
	}
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Explain what a limit does with requests at given times",
		Long:  "Run the real limiter on a fake clock, and explain each decision.\n\nScenarios, all at 5/s:" + scenarios.String(),
		Example: "  weir simulate --rate 3/min --at 0,1,2,30,61.5\n" +
			"  weir simulate --scenario boundary-fixed\n" +
			"  weir simulate --scenario burst --burst 8 --json",
		// The shell splits "--at 0.8, 0.84" and "--at $(seq 100)" into words.
		Args: cobra.ArbitraryArgs,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.rate, "rate", "", "the limit, such as 5/s or 100/min")
	flags.StringVar(&f.rate, "limit", "", "the same as --rate, as serve and replay call it")
	flags.StringVar(&f.algorithm, "algorithm", "", "sliding (the default), fixed or token-bucket")
	flags.Int64Var(&f.burst, "burst", 0, "the size of a token bucket (default: the rate's count)")
	flags.StringArrayVar(&f.at, "at", nil, "the requests' `times` in seconds, such as 0.8,0.84,1.02")
	flags.StringVar(&f.scenario, "scenario", "", "the `name` of a preset; other flags replace its settings")
	flags.BoolVar(&f.json, "json", false, "print one JSON object a request")
	return cmd
}

func (f *simulateFlags) run(cmd *cobra.Command, moreTimes []string) (err error) {
	if len(moreTimes) > 0 && len(f.at) == 0 {
		return misuse(fmt.Errorf("unexpected %.40q: times follow --at, such as --at 0.8,0.84, and a preset follows --scenario", moreTimes[0]))
	}
	var preset lab.Scenario
	if f.scenario != "" {
		if preset, err = lab.FindScenario(f.scenario); err != nil {
			return misuse(err)
		}
	}
	rate := cmp.Or(f.rate, preset.Rate)
	if rate == "" {
		return misuse(errors.New("give a limit and some times, such as --rate 5/s --at 0.8,0.84,1.02, or a preset, such as --scenario boundary-fixed"))
	}
	if cmd.Flags().Changed("burst") && f.burst == 0 {
		return misuse(errors.New("burst 0 would admit nothing: use 1 or more, such as --burst 10"))
	}
	rule, err := algo.ParseRule(cmp.Or(f.algorithm, preset.Algorithm), rate, f.burst)
	if err != nil {
		return misuse(err)
	}
	if len(f.at) == 0 {
		f.at = []string{preset.At}
	}
	times, err := lab.ParseTimes(strings.Join(append(f.at, moreTimes...), " "))
	if err != nil {
		return misuse(err)
	}
	if len(times) == 0 {
		return misuse(errors.New("give the requests' times in seconds, such as --at 0.8,0.84,1.02"))
	}
	run, err := lab.Simulate(cmd.Context(), rule, times)
	switch {
	case err != nil:
		return err
	case f.json:
		return run.WriteJSON(cmd.OutOrStdout())
	}
	return run.WriteText(cmd.OutOrStdout())
}
