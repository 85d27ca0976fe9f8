package replay_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/tools/replay"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// hits writes a combined line for each time, in seconds after noon. The request is such as "GET /a 200".
func hits(client, request string, seconds ...float64) (log string) {
	words := strings.Fields(request)
	for _, second := range seconds {
		at := noon.Add(time.Duration(second*1e6) * time.Microsecond).Format("02/Jan/2006:15:04:05.999999 -0700")
		log += fmt.Sprintf("%s - - [%s] \"%s %s HTTP/1.1\" %s 5 \"-\" \"curl/8\"\n", client, at, words[0], words[1], words[2])
	}
	return log
}

func try(ctx context.Context, t *testing.T, policy string, options replay.Options, texts ...string) (*replay.Report, error) {
	t.Helper()
	settings, err := config.Parse("weir.yaml", []byte(policy))
	if err != nil {
		t.Fatal(err)
	}
	var logs []replay.Log
	for i, text := range texts {
		logs = append(logs, replay.Log{Name: fmt.Sprint("log", i), Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }})
	}
	return replay.Run(ctx, settings, logs, options)
}

func run(t *testing.T, policy string, texts ...string) *replay.Report {
	t.Helper()
	report, err := try(t.Context(), t, policy, replay.Options{}, texts...)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}

func refusals(r *replay.Report) (counts []int64) {
	for _, limit := range r.Limits {
		counts = append(counts, limit.Refused)
	}
	return append(counts, r.Refused)
}

func callers(limit replay.Limit) (names []string) {
	for _, c := range limit.TopCallers {
		names = append(names, c.Caller)
	}
	return names
}

const (
	ann, bob = "192.0.2.1", "192.0.2.2"
	get      = "GET / 200"
	oneAMin  = "limits: [{name: a, rate: 1/min}]"
)

func TestWhoWasRefusedWhereAndWhen(t *testing.T) {
	r := run(t, "limits: [{name: a, rate: 3/min}]",
		hits(ann, "GET /a?secret=1 200", 0, 1, 2, 30, 59)+hits(bob, get, 5, 6)+hits(ann, "GET /b 200", 60, 60.5, 61))
	l := r.Limits[0]
	expect(t, "totals", []int64{r.Requests, r.Skipped, r.Refused, l.Requests, l.Callers, l.CallersRefused}, "[10 0 3 10 2 1]")
	expect(t, "callers", l.TopCallers, "[{192.0.2.1 8 3 6 2026-03-01 12:00:30 +0000 UTC 2026-03-01 12:01:00.5 +0000 UTC}]")
	expect(t, "paths", l.TopPaths, "[{/a 2} {/b 1}]")
	expect(t, "peaks", *l.Peak, "{2 6 6 [0 1 0 1]}")
	expect(t, "timeline", []int64{r.Timeline.Seconds, l.Timeline[29], l.Timeline[30], r.Timeline.Requests[60], r.Timeline.Refused[60]}, "[1 0 1 2 1]")
}

func TestEachAlgorithmRunsInLogTime(t *testing.T) {
	log := hits(ann, get, 0.8, 0.84, 0.88, 0.92, 0.96, 1.02, 1.06, 1.1, 1.14, 1.18, 2.2, 2.4, 2.6, 2.8)
	for algorithm, want := range map[string]string{"fixed": "0 5/s", "sliding": "5 10/s", "token-bucket": "4 8/s"} {
		r := run(t, "limits: [{name: a, rate: 5/s, algorithm: "+algorithm+"}]", log)
		expect(t, algorithm, fmt.Sprint(r.Refused, " ", r.Limits[0].Sparing[2].Rate), want)
	}
}

func TestTheOrderOfLinesAndOfLogsDoesNotMatter(t *testing.T) {
	older, newer := hits(ann, "GET /old 200", -86400, 0, 10), hits(ann, "GET /new 200", 10, 20, 7200)
	policy := "limits: [{name: a, rate: 2/min}]"
	want := run(t, policy, older+newer)
	expect(t, "paths", want.Limits[0].TopPaths, "[{/new 2}]")
	late := hits(ann, "GET /new 200", 7200, 20) + hits(ann, "GET /old 200", 10) + hits(ann, "GET /new 200", 10) + hits(ann, "GET /old 200", 0, -86400)
	for _, logs := range [][]string{{older, newer}, {newer, "", older}, {late}} {
		got := run(t, policy, logs...)
		if got.Logs = want.Logs; !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\n got %+v\nwant %+v", logs, got, want)
		}
	}
}

func TestThePolicysRulesApply(t *testing.T) {
	r := run(t, `
exempt: [{path: /healthz}]
limits:
  - {name: group, rate: 4/min, overrides: {192.0.2.2: {rate: 100/min}}}
  - {name: login, match: {path: /login}, rate: 2/min}
  - {name: trial, rate: 1/min, shadow: true, key: global}`,
		hits(ann, "GET /healthz 200", 0, 0)+hits(ann, "POST //Login 200", 1, 2, 3, 4)+hits(ann, get, 5, 6, 7)+hits(bob, get, slices.Repeat([]float64{8}, 9)...))
	expect(t, "refusals", refusals(r), "[1 2 15 3]")
	expect(t, "peak without the override", r.Limits[0].Peak.Highest, "7")
	expect(t, "the shadow limit's caller", callers(r.Limits[2]), "[everyone]")
}

func TestAnExemptionCanReadALoggedHeader(t *testing.T) {
	for agent, want := range map[string]string{"curl/8": "0", "probe": "1"} {
		expect(t, agent, run(t, "exempt: [{header: {User-Agent: "+agent+"}}]\n"+oneAMin, hits(ann, get, 0, 1)).Refused, want)
	}
}

func TestALimitCountsOnlyItsStatuses(t *testing.T) {
	r := run(t, "limits: [{name: a, rate: 2/min, count_statuses: [401]}]", hits(ann, get, 0, 1, 2, 6)+hits(ann, "GET / 401", 3, 5))
	expect(t, "refused, and the rate to spare", fmt.Sprint(r.Refused, " ", r.Limits[0].Sparing[2].Rate), "1 3/min")
}

func TestALimitIsJudgedOnlyIfTheLogHoldsWhatItReads(t *testing.T) {
	plain := hits(ann, "GET /?id=1 200", 0, 1)
	rich := strings.Repeat(`{"ts":1772366400,"user_id":"ann","request":{"remote_ip":"192.0.2.1","method":"GET","host":"shop.example","uri":"/?id=1",`+
		`"headers":{"X-Key":["k"],"User-Agent":["curl/8"],"Cookie":["REDACTED"]}}}`+"\n", 2)
	for settings, want := range map[string][2]bool{
		"key: user": {false, true}, `key: "header:x-key"`: {false, true}, "match: {host: shop.example}": {false, true},
		"match: {header: {X-Key: k}}": {false, true}, `key: "header:User-Agent"`: {true, true}, `key: [ip, "query:id", path]`: {true, true},
		`key: "cookie:id"`: {}, `key: "field:id"`: {}, "key: given": {}, "cost_header: X-Cost": {}, "cost_from: llm": {}, `cost_from: "json:units"`: {},
	} {
		for i, log := range []string{plain, rich} {
			l := run(t, "limits: [{name: a, rate: 1/min, "+settings+"}]", log).Limits[0]
			if l.Judged != want[i] || (l.Refused == 1) != want[i] || (l.Reason == "") != want[i] {
				t.Errorf("%s, log %d: got %+v", settings, i, l)
			}
		}
	}
}

func TestWhatALogCannotShowIsNoted(t *testing.T) {
	r := run(t, `limits: [{name: a, rate: 1/min, in_flight: 1, exempt: [{user: ann}]}, {name: b, in_flight: 1}]`, hits(ann, get, 0, 0))
	expect(t, "notes", len(r.Limits[0].Notes), "2")
	expect(t, "judged", []bool{r.Limits[0].Judged, r.Limits[1].Judged}, "[true false]")
}

func TestClients(t *testing.T) {
	proxied := func(header string) string {
		return strings.ReplaceAll(hits("10.0.0.1", get, 0, 1), "\n", ` "`+header+"\"\n")
	}
	log := proxied("203.0.113.9, 198.51.100.1") + hits("198.51.100.2, 10.0.0.2", get, 0, 1) +
		hits("2001:db8::1", get, 0) + hits("2001:db8::2", get, 0) + hits("a.example", get, 0, 1) + hits("b.example", get, 0)
	expect(t, "no proxies", callers(run(t, oneAMin, log).Limits[0]), "[10.0.0.1 10.0.0.2 2001:db8::/56 a.example]")
	expect(t, "trusted proxies", callers(run(t, "trusted_proxies: [10.0.0.0/8]\n"+oneAMin, log).Limits[0]), "[198.51.100.1 198.51.100.2 2001:db8::/56 a.example]")
}

func TestKeysThatMayBeSecretAreShownOnlyOnRequest(t *testing.T) {
	log := hits(ann, "GET /?token=abc 200", 0, 1) + hits(ann, "GET /?token=a&token=b 200", 2)
	for show, want := range map[bool]string{false: "[192.0.2.1, sha256:ba7816bf]", true: "[192.0.2.1, abc]"} {
		r, err := try(t.Context(), t, `limits: [{name: a, rate: 1/min, key: [ip, "query:token"]}]`, replay.Options{ShowKeys: show}, log)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, "callers", callers(r.Limits[0]), want)
		expect(t, "malformed", r.Malformed, "1")
	}
}

func TestUnreadableLines(t *testing.T) {
	r := run(t, oneAMin, hits(ann, get, 0), hits(ann, get, 1)+"\nGET /?token=abc\n"+strings.Repeat("\x1b[2J\n", 9))
	expect(t, "counts", []int{int(r.Requests), int(r.Skipped), len(r.SkippedLines)}, "[2 10 5]")
	expect(t, "examples", r.SkippedLines[:2], `[{log1 3 not a known format GET /…} {log1 4 not a known format "\x1b[2J"}]`)

	for want, logs := range map[string][]string{
		"log1: no line is readable (line 2: not a known format: hello)\n": {hits(ann, get, 0), "\nhello\n"},
		"Describe any other with --format":                                {"hello"},
		"(line 1: binary data, not text)":                                 {"PK\x03\x04\x14\x00"},
		"log: {access: true}":                                             {"time=2026-03-01T12:00:00.000Z level=INFO msg=listening"},
		"no lines":                                                        {"", "\n"},
	} {
		if _, err := try(t.Context(), t, oneAMin, replay.Options{}, logs...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAReplayCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := try(ctx, t, oneAMin, replay.Options{Judging: func(_, _ int64) { cancel() }}, strings.Repeat(hits(ann, get, 0), 40_000))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAFloodOfPathsKeepsTheCommonOnes(t *testing.T) {
	var log strings.Builder
	before, after, _ := strings.Cut(hits(ann, "GET /* 200", 0), "*")
	for i := range 60_000 {
		if i%100 == 0 {
			i = 0
		}
		fmt.Fprint(&log, before, i, after)
	}
	l := run(t, oneAMin, log.String()).Limits[0]
	expect(t, "the commonest", l.TopPaths[0], "{/0 599}")
	expect(t, "notes", len(l.Notes), "1")
}

func TestAPostThatAsksForAnotherMethodMatchesAsInTheGateway(t *testing.T) {
	r := run(t, "limits: [{name: a, rate: 1/min, match: {method: DELETE}}]", hits(ann, "POST /a?_method=DELETE 200", 0, 1), hits(ann, "POST /a?b=DELETE 200", 2))
	expect(t, "refusals", refusals(r), "[1 1]")
}
