package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/docstest"
)

const replayLine = `192.0.2.1 - - [01/Mar/2026:12:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "curl/8"` + "\n"

// inReplayFolder moves the test to a folder that has a policy and logs.
func inReplayFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"access.log": strings.Repeat(replayLine, 3) + "damaged\n",
		"notes.txt":  "hello\n",
		"weir.yaml":  "secret: ${WEIR_NOT_SET}\nlimits: [{name: x, rate: 2/min}]\n",
		"none.yaml":  "limits: []\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func runReplay(t *testing.T, flags string) (output string, status int) {
	args := []string{"replay"}
	for i, part := range strings.Split(flags, "'") {
		if quoted := i%2 == 1; quoted {
			args = append(args, part)
		} else {
			args = append(args, strings.Fields(part)...)
		}
	}
	var both strings.Builder
	status = run(t.Context(), args, strings.NewReader(replayLine+replayLine), &both, &both)
	return both.String(), status
}

func TestReplayPrintsOneObject(t *testing.T) {
	inReplayFolder(t)
	for flags, want := range map[string]string{
		"--config weir.yaml access.log":                    `{"requests":3,"skipped":1,"refused":1,"limits":[{"name":"x","refused":1,`,
		"--config weir.yaml access.log -":                  `{"requests":5,"skipped":1,"refused":3,`,
		"--limit 1/s":                                      `{"requests":2,"skipped":0,"refused":1,"limits":[{"name":"default",`,
		"--limit 1/s --algorithm token-bucket --burst 2 -": `{"requests":2,"skipped":0,"refused":0,`,
	} {
		if got, status := runReplay(t, "--json "+flags); !strings.HasPrefix(got, want) || strings.Count(got, "\n") != 1 || status != 0 {
			t.Errorf("%s: status %d:\n%s", flags, status, got)
		}
	}
}

func TestReplayReplacesAReportButNeverALog(t *testing.T) {
	inReplayFolder(t)
	for range 2 {
		got, status := runReplay(t, "--limit 2/min --html report.html access.log")
		page, _ := os.ReadFile("report.html")
		if status != 0 || !strings.Contains(got, "access.log:4: not a known format") || !strings.Contains(string(page), "1 of 3 requests") {
			t.Errorf("status %d:\n%s\n%s", status, got, page)
		}
	}
	got, status := runReplay(t, "--limit 2/min --html access.log")
	if log, _ := os.ReadFile("access.log"); status != 2 || !strings.HasPrefix(string(log), replayLine) {
		t.Errorf("status %d:\n%s", status, got)
	}
}

func TestReplayNamesTheMistake(t *testing.T) {
	inReplayFolder(t)
	for flags, want := range map[string]struct {
		status int
		text   string
	}{
		"access.log":                              {2, "--limit 100/min"},
		"--limit fast access.log":                 {2, `"fast"`},
		"--limit 1/s -c weir.yaml":                {2, "does not go with --config"},
		"--limit 1/s access.log missing.log":      {1, "missing.log"},
		"--limit 1/s .":                           {1, "is a folder"},
		"--limit 1/s access.log notes.txt":        {1, "notes.txt: no line is readable"},
		"--limit 1/s --format $status access.log": {2, "--format: it has no time"},
		"-c none.yaml access.log":                 {1, "no limits to replay"},
	} {
		if got, status := runReplay(t, flags); status != want.status || !strings.Contains(got, want.text) {
			t.Errorf("%s: status %d:\n%s", flags, status, got)
		}
	}
}

// TestReplayManual runs the manual's examples, and holds them to the output that is shown.
func TestReplayManual(t *testing.T) {
	t.Chdir(filepath.Join("..", ".."))
	for _, c := range docstest.Commands(t, "docs/replay.md", "weir replay ") {
		if got, status := runReplay(t, c.Args); got != c.Output || status != 0 {
			t.Errorf("status %d:\n%s", status, got)
		}
	}
}

func TestReplayManualsProxiedLinesHaveOneClient(t *testing.T) {
	log := docstest.Blocks(t, "docs/replay.md", "log")[0]
	var got strings.Builder
	run(t.Context(), strings.Fields("replay --json --limit 1/min --trusted-proxies 10.0.0.0/8"), strings.NewReader(log), &got, &got)
	if !strings.Contains(got.String(), `"caller":"192.0.2.1","requests":4,`) {
		t.Error(&got)
	}
}
