package replay_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/tools/replay"
)

func TestABanOutlastsTheWindow(t *testing.T) {
	// The third request starts a ban that ends at 602 s, and the last starts another.
	log := hits(ann, get, 0, 1, 2, 100, 601, 602, 603, 604) + hits(bob, get, 100)
	for shadow, want := range map[bool]string{false: "4 0 4 2", true: "0 4 4 2"} {
		r := run(t, fmt.Sprintf("limits: [{name: a, rate: 2/min, ban_for: 10min, shadow: %t}]", shadow), log)
		expect(t, "refused, in shadow, by the limit, and bans", fmt.Sprint(r.Refused, r.ShadowRefused, r.Limits[0].Refused, r.Limits[0].Bans), want)
	}
}

func TestABanForProbingRefusesGoodRequestsToo(t *testing.T) {
	r := run(t, "limits: [{name: a, rate: 2/min, count_statuses: [404], ban_for: 1h}]",
		hits(ann, get, 0, 1, 2)+hits(ann, "GET /x 404", 3, 4, 5)+hits(ann, get, 1800, 3605))
	expect(t, "paths", r.Limits[0].TopPaths, "[{/ 1} {/x 1}]")
}

func TestADeniedClientReachesNoLimit(t *testing.T) {
	r := run(t, "deny: [192.0.2.1]\ntrusted_proxies: [10.0.0.0/8]\nlimits: [{name: a, rate: 1/min, key: global}]",
		hits(ann, get, 0)+hits(ann+" 10.0.0.1", get, 1)+hits(bob, get, 2))
	expect(t, "denied, refused and seen by the limit", fmt.Sprint(r.Denied, r.Refused, r.Limits[0].Requests), "2 0 1")
}

func TestEachSettingThatIsNotJudgedIsNamed(t *testing.T) {
	log := strings.ReplaceAll(hits(ann, get, 0, 0), "- - ", "- ann ")
	for settings, want := range map[string]string{
		"rate: 1/s, in_flight: 1": "judged in_flight",
		"rate: 1/s, max_wait: 2s": "judged max_wait refused",
		"rate: 1/s, key: global, in_flight: 1, max_wait: 2s, fair_by: ip": "judged in_flight max_wait fair_by",
		"key: global, in_flight: 1, max_wait: 2s, fair_by: ip":            "skipped in_flight max_wait fair_by",
		"rate: 1/s, cost_from: llm":                                       "skipped cost_from",
		"rate: 1/s, cost_header: X-Cost":                                  "skipped cost_header",
		`rate: 1/s, key: "claim:org"`:                                     "skipped claim",
	} {
		l := run(t, "limits: [{name: a, "+settings+"}]", log).Limits[0]
		got := map[int64]string{0: "skipped ", 1: "judged "}[l.Refused] + l.Reason + strings.Join(l.Notes, " ")
		for word := range strings.FieldsSeq(want) {
			if !strings.Contains(got, word) {
				t.Errorf("%s: no %s in %q", settings, word, got)
			}
		}
	}
}

func TestAFormatWithoutQueriesOrStatusesJudgesNeither(t *testing.T) {
	r, err := try(t.Context(), t, `limits: [{name: a, rate: 1/min, key: "query:id"}, {name: b, rate: 1/min, count_statuses: [404]}]`,
		replay.Options{Format: "$msec $remote_addr $request_method $uri"}, "1772366400 192.0.2.1 GET /a")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "reasons", r.Limits[0].Reason+"; "+r.Limits[1].Reason, "the logs leave out queries; no line of the logs holds a status")
}

func TestAProxyThatIsCountedAsACallerEarnsAWarning(t *testing.T) {
	const trusting = "trusted_proxies: [10.0.0.0/8]\n"
	for _, c := range []struct{ policy, client, want string }{
		{"", ann + " 10.0.0.1", "set trusted_proxies: [10.0.0.1]"},
		{"", ann + ", 10.0.0.1", "--trusted-proxies"},
		{trusting, "10.0.0.1", "under a trusted proxy's address"},
		{trusting, ann + " 10.0.0.1", ""},
		{"", "10.0.0.1 10.0.0.1", ""},
		{"", ann + " 100.64.0.1", "set trusted_proxies: [100.64.0.1]"},
		{"", ann + " " + bob, "your CDN's or load balancer's"},
		{"", "10.0.0.7 " + bob, ""},
		{"", ann, ""},
		{"", "10.0.0.1", "say where with --format"},
	} {
		got := strings.Join(run(t, c.policy+oneAMin, hits(c.client, get, 0, 1)).Warnings, " ")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%q from %s: got %q, want %q", c.policy, c.client, got, c.want)
		}
	}
}

func TestManyPrivateCallersEarnNoWarning(t *testing.T) {
	var log string
	for i := range 5 {
		log += hits(fmt.Sprint("10.0.0.", i+1), get, 0)
	}
	expect(t, "warnings", run(t, oneAMin, log).Warnings, "[]")
}

func TestALogThatIsMostlyUnreadEarnsAWarning(t *testing.T) {
	expect(t, "warnings", run(t, oneAMin, hits(ann, get, 0)+"a\nb\n").Warnings,
		"[2 of 3 lines could not be read, and are left out. If they are requests, describe them with --format.]")
}

func TestTheClientHeaderCanAlsoBeAKey(t *testing.T) {
	const line = `{"msec":1772366400,"remote_addr":"10.0.0.1","request":"GET /","http_x_real_ip":"192.0.2.1"}` + "\n"
	r := run(t, `{trusted_proxies: [10.0.0.1], client_header: X-Real-IP, limits: [{name: a, rate: 1/min}, {name: b, rate: 1/min, key: "header:X-Real-IP"}]}`, line+line)
	expect(t, "callers and refusals", fmt.Sprint(callers(r.Limits[0]), refusals(r)), "[192.0.2.1] [1 1 1]")
}

func TestTheReportNamesItsLogs(t *testing.T) {
	const own = "time=2026-03-01T12:00:00.000Z level=INFO msg=%s client=192.0.2.1 method=GET path=/\n"
	r := run(t, oneAMin, hits(ann, get, 0)+"hello\n", "", fmt.Sprintf(own+own, "refused", "request")+hits(bob, get, 0))
	expect(t, "logs", r.Logs, "[{log0 [combined] 1 1} {log1 [] 0 0} {log2 [Weir combined] 2 0}]")
}
