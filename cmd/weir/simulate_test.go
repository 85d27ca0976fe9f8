package main

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/docstest"
)

func runSimulate(t *testing.T, flags string) (output string, status int) {
	var both strings.Builder
	status = run(t.Context(), strings.Fields("simulate "+flags), nil, &both, &both)
	return both.String(), status
}

func TestSimulatePrintsOneObjectARequest(t *testing.T) {
	want := `{"at":0,"allowed":true,"remaining":2,"retry_after":0}
{"at":1,"allowed":true,"remaining":1,"retry_after":0}
{"at":2,"allowed":true,"remaining":0,"retry_after":0}
{"at":30,"allowed":false,"remaining":0,"retry_after":30}
{"at":58.6,"allowed":false,"remaining":0,"retry_after":2}
{"at":61.5,"allowed":true,"remaining":1,"retry_after":0}
`
	for _, at := range []string{"0,1,2 --at 61.5,30,58.6", "0, 1, 2, 30, 58.6, 61.5", "0 1 2 30 58.6 61.5"} {
		if got, status := runSimulate(t, "--rate 3/60s --at "+at+" --json"); got != want || status != 0 {
			t.Errorf("--at %s: status %d:\n%s", at, status, got)
		}
	}
}

func TestSimulateEndsWithTheTotals(t *testing.T) {
	for flags, want := range map[string]string{
		"--scenario boundary-fixed":        "14 admitted, 0 refused.\nThe most admitted in any span of 1 s: 10, within 0.38 s (from 0.8 s to 1.18 s).\n",
		"--scenario 1 --algorithm sliding": "9 admitted, 5 refused.\nThe most admitted in any span of 1 s: 5, within 0.16 s (from 0.8 s to 0.96 s).\n",
		"--scenario burst --burst 1":       "1 admitted, 9 refused.\nThe most admitted in any span of 1 s: 1.\n",
	} {
		if got, status := runSimulate(t, flags); !strings.HasSuffix(got, want) || status != 0 {
			t.Errorf("%s: status %d:\n%s", flags, status, got)
		}
	}
}

func TestSimulateNamesTheBurst(t *testing.T) {
	if got, _ := runSimulate(t, "--scenario burst --burst 8"); !strings.HasPrefix(got, "5/s, token-bucket, burst 8\n\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestSimulateQuotesOnlyTheStartOfALongMistake(t *testing.T) {
	if got, status := runSimulate(t, "--rate 5/s --at "+strings.Repeat("9", 100_000)); len(got) > 300 || status != 2 {
		t.Errorf("status %d and %d bytes", status, len(got))
	}
}

func TestSimulateNamesTheMistake(t *testing.T) {
	for flags, want := range map[string]string{
		"":                                    "--rate 5/s",
		"--rate 5/s":                          "--at 0.8",
		"--rate 0/s --at 0":                   `"0/s"`,
		"--rate 5/s --at 0,soon":              `"soon"`,
		"--rate 5/s --at 0 --algorithm leaky": `"leaky"`,
		"--rate 5/s --at 0 --burst 9":         "only the token-bucket",
		"--scenario burst --burst 0":          "burst 0",
		"--scenario 1 --at=":                  "--at 0.8",
		"burst":                               "--scenario",
		"--scenario flood":                    "boundary-fixed, boundary-sliding",
	} {
		if got, status := runSimulate(t, flags); !strings.Contains(got, want) || status != 2 {
			t.Errorf("%q: status %d: %s", flags, status, got)
		}
	}
}

func TestSimulateDoesWhatTheManualShows(t *testing.T) {
	for _, command := range docstest.Commands(t, "docs/lab.md", "weir simulate ") {
		if got, _ := runSimulate(t, command.Args); got != command.Output {
			t.Errorf("%s prints\n%s", command.Args, got)
		}
	}
	boundary := docstest.Commands(t, "docs/algorithms.md", "weir simulate ")[0].Args
	for algorithm, want := range map[string]int{"fixed": 10, "token-bucket": 6, "sliding": 5} {
		if got, _ := runSimulate(t, boundary+" --json --algorithm "+algorithm); strings.Count(got, `"allowed":true`) != want {
			t.Errorf("%s does not admit %d:\n%s", algorithm, want, got)
		}
	}
}

func TestSimulateTakesTheRateAsServeDoes(t *testing.T) {
	want, _ := runSimulate(t, "--rate 1/min --at 0,1")
	if got, status := runSimulate(t, "--limit 1/min --at 0,1"); got != want || status != 0 {
		t.Errorf("status %d:\n%s", status, got)
	}
}
