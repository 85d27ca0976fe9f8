package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestFailingSavesShowInHealthMetricsAndStatus(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, before(echo(t, "app"), "admin: {listen: $ADMIN, token: a-token-for-this-test}\nlimits: [{name: all, rate: 5/hour}]"))
	health := func() answer { return get(t, "http://"+s.Admin+"/healthz") }
	metrics := func() string { return get(t, "http://"+s.Admin+"/metrics").body }
	contains(t, metrics(), "weir_state_save_failing 0")

	must(t, os.Rename(s.StateDir, s.StateDir+"-away"))
	equal(t, "passes", passes(t, 2, s.URL), 2)
	testenv.Eventually(t, "health to say so", func() bool { return health().body == "degraded: the counts cannot be saved\n" })
	equal(t, "the health's status", health().status, http.StatusOK)
	contains(t, metrics(), "weir_state_save_failing 1")
	contains(t, binarytest.Run(t, "status", "--config", s.Config).Stdout, "saves are failing since", s.StateDir)
	contains(t, binarytest.Run(t, "status", "--config", s.Config, "--json").Stdout, `"save_error"`, `"save_failing_since"`)

	must(t, os.Rename(s.StateDir+"-away", s.StateDir))
	testenv.Eventually(t, "health to recover", func() bool { return health().body == "ok\n" })
	s.Kill()
	// A start does not depend on any write, which a full disk would refuse.
	announcement := filepath.Join(s.StateDir, "admin-url")
	must(t, errors.Join(os.Remove(announcement), os.Mkdir(announcement, 0o700)))
	s.Start(t)
	equal(t, "passes after a kill", passes(t, 5, s.URL), 3)
}

// onRedis has the API, a limit and a login.
func onRedis(redis *redistest.Node) string {
	return `
api: {listen: $API}
admin: {listen: $ADMIN, token: a-token-for-this-test}
secret: a-secret-that-is-only-for-this-test
store: {url: "` + redis.URL() + `", timeout: 30s}
limits: [{name: mail, key: given, rate: 2/day}]
logins: [{name: app}]`
}

// callAPI posts to the JSON API, and checks the status.
func callAPI(t *testing.T, s *binarytest.Server, path, body string, status int) (fields map[string]any) {
	t.Helper()
	a := send(t, http.MethodPost, "http://"+s.API+path, body)
	if a.status != status {
		t.Fatalf("%s gave %d %s, want %d", path, a.status, a.body, status)
	}
	must(t, json.Unmarshal([]byte(a.body), &fields))
	return fields
}

const checkMail = `{"checks":[{"limit":"mail","key":"alice"}],"receipt":true}`

func refundFor(check map[string]any) string { return `{"receipt":"` + check["receipt"].(string) + `"}` }

func TestAnOutagesCountsSurviveARestart(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	redis.Kill()
	s := binarytest.Serve(t, onRedis(redis))
	guesses := func() (allowed int) {
		for range 20 {
			var attempt struct{ Attempt string }
			begun := send(t, http.MethodPost, "http://"+s.API+"/v1/login/begin", `{"login":"app","account":"alice","address":"192.0.2.7"}`)
			if must(t, json.Unmarshal([]byte(begun.body), &attempt)); attempt.Attempt != "" {
				allowed++
				callAPI(t, s, "/v1/login/finish", `{"attempt":"`+attempt.Attempt+`","outcome":"failure"}`, http.StatusOK)
			}
		}
		return allowed
	}
	first := callAPI(t, s, "/v1/check", checkMail, http.StatusOK)
	callAPI(t, s, "/v1/check", checkMail, http.StatusOK)
	fresh := guesses()
	s.Stop(t)
	s.Start(t)
	callAPI(t, s, "/v1/check", checkMail, http.StatusTooManyRequests)
	equal(t, "fewer guesses after a restart, which may outlast a delay", guesses() < fresh-1, true)
	equal(t, "the refund of a charge made in the outage", callAPI(t, s, "/v1/refund", refundFor(first), http.StatusOK)["refunded"], true)
	equal(t, "its repeat", callAPI(t, s, "/v1/refund", refundFor(first), http.StatusOK)["refunded"], false)
	callAPI(t, s, "/v1/check", checkMail, http.StatusOK)
}

func TestRefundsAndResetsFailWhileRedisIsOut(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	s := binarytest.Serve(t, onRedis(redis))
	refund := refundFor(callAPI(t, s, "/v1/check", checkMail, http.StatusOK))
	redis.Do("CONFIG", "SET", "min-replicas-to-write", "1")
	callAPI(t, s, "/v1/refund", refund, http.StatusServiceUnavailable)
	for _, command := range [][]string{{"key", "reset", "mail", "alice"}, {"key", "reset", "alice"}, {"login", "reset", "alice"}, {"login", "revoke", "alice"}} {
		if result := binarytest.Run(t, append(command, "--config", s.Config)...); result.Status != 1 || !strings.Contains(result.Stderr, "unavailable") {
			t.Errorf("%v: %+v", command, result)
		}
	}
	redis.Do("CONFIG", "SET", "min-replicas-to-write", "0")
	testenv.Eventually(t, "Redis to be back", func() bool { return get(t, "http://"+s.Admin+"/healthz").body == "ok\n" })
	equal(t, "the refund afterwards", callAPI(t, s, "/v1/refund", refund, http.StatusOK)["refunded"], true)
	metrics := get(t, "http://"+s.Admin+"/metrics").body
	equal(t, "round trips are counted", regexp.MustCompile(`weir_store_call_duration_seconds_count [1-9]`).MatchString(metrics), true)
}
