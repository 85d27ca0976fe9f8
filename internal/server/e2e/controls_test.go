package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// controlled counts the path /api by a query value. Loopback is a trusted proxy, so that a test can be any address.
func controlled(t *testing.T, store string) string {
	return before(echo(t, "app"), `
admin: {listen: $ADMIN, token: a-token-for-this-test}
secret: a-secret-that-is-only-for-this-test
trusted_proxies: [127.0.0.1]
limits: [{name: api, match: {path: /api}, key: "query:id", rate: 2/hour}]
`+store)
}

// operate runs a command against a server, and returns what it printed.
func operate(t *testing.T, s *binarytest.Server, command string) string {
	t.Helper()
	result := binarytest.Run(t, append(strings.Fields(command), "--config", s.Config)...)
	if result.Status != 0 {
		t.Fatalf("weir %s: status %d: %s", command, result.Status, result.Stderr)
	}
	return result.Stdout
}

func statusFrom(t *testing.T, s *binarytest.Server, address string) int {
	t.Helper()
	return get(t, s.URL, "X-Forwarded-For: "+address).status
}

func TestABanAnOverrideAndAResetReachAnotherInstance(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	policy := controlled(t, `store: {url: "`+redis.URL()+`", timeout: 30s}`)
	one, other := binarytest.Serve(t, policy), binarytest.Serve(t, policy)
	equal(t, "carol's passes", passes(t, 4, other.URL+"/api?id=carol"), 2)

	operate(t, one, "override set api alice 5/hour --for 7d")
	operate(t, one, "ban add 192.0.2.0/24 --for 1h --reason scraping")
	operate(t, one, "key reset api carol")
	contains(t, one.Output(), "scraping")
	one.Kill()

	testenv.Eventually(t, "the ban", func() bool { return statusFrom(t, other, "192.0.2.7") == http.StatusForbidden })
	equal(t, "a neighbour's status", statusFrom(t, other, "192.0.3.7"), http.StatusOK)
	equal(t, "alice's passes", passes(t, 7, other.URL+"/api?id=alice"), 5)
	equal(t, "bob's passes", passes(t, 7, other.URL+"/api?id=bob"), 2)
	testenv.Eventually(t, "the reset", func() bool { return passes(t, 1, other.URL+"/api?id=carol") == 1 })

	redis.Kill()
	other.Stop(t)
	other.Start(t)
	equal(t, "the status after a restart while Redis is out", statusFrom(t, other, "192.0.2.7"), http.StatusForbidden)
	equal(t, "the exit status of a ban that cannot be stored", binarytest.Run(t, "ban", "add", "198.51.100.1", "--config", other.Config).Status, 1)
	equal(t, "that address's status", statusFrom(t, other, "198.51.100.1"), http.StatusOK)

	other.Stop(t)
	redis.Restart()
	other.Start(t)
	equal(t, "the status after Redis has lost its data too", statusFrom(t, other, "192.0.2.7"), http.StatusForbidden)

	other.Stop(t)
	other.Write(t, strings.Replace(policy, "timeout: 30s", "timeout: 30s, prefix: another-app", 1))
	other.Start(t)
	equal(t, "the status at another app with the same state folder", statusFrom(t, other, "192.0.2.7"), http.StatusOK)
}

func TestABanAnOverrideAndAResetSurviveAKillWithoutRedis(t *testing.T) {
	t.Parallel()
	policy := controlled(t, "")
	s := binarytest.Serve(t, policy)
	restartAfter := func(command string) {
		operate(t, s, command)
		s.Kill()
		s.Start(t)
	}
	equal(t, "carol's passes", passes(t, 4, s.URL+"/api?id=carol"), 2)
	s.Stop(t)
	s.Start(t)

	restartAfter("key reset api carol")
	equal(t, "carol's passes after the reset", passes(t, 4, s.URL+"/api?id=carol"), 2)
	restartAfter("override set api alice 5/hour")
	restartAfter("ban add 192.0.2.7")
	s.Reload(t, policy+"log: {access: true}\n")
	equal(t, "alice's passes", passes(t, 7, s.URL+"/api?id=alice"), 5)
	equal(t, "the banned address's status", statusFrom(t, s, "192.0.2.7"), http.StatusForbidden)
	contains(t, operate(t, s, "ban list --json"), `"192.0.2.7"`)
	contains(t, operate(t, s, "override list"), "alice", "5/hour")

	restartAfter("ban remove 192.0.2.7")
	equal(t, "the status after the ban", statusFrom(t, s, "192.0.2.7"), http.StatusOK)
	refused := binarytest.Run(t, "ban", "add", "127.0.0.0/8", "--config", s.Config)
	contains(t, refused.Stderr, "trusted proxy", "--force")
	equal(t, "the proxy's own status", get(t, s.URL).status, http.StatusOK)
}

func TestLookUpResetAndOverrideReachEnvoysLimits(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "edge.yaml")
	must(t, os.WriteFile(file, []byte("domain: edge\ndescriptors: [{key: user, rate_limit: &two {rate: 2/hour, algorithm: sliding}}, {key: user, value: guest, rate_limit: *two}]"), 0o600))
	s := binarytest.Serve(t, "admin: {listen: $ADMIN, token: a-token-for-this-test}\nenvoy: {listen: $ENVOY, descriptors: '"+file+"'}")
	conn, err := grpc.NewClient(s.Envoy, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()
	passesOf := func(user string) (passed int) {
		entries := []*common.RateLimitDescriptor_Entry{{Key: "user", Value: user}}
		for range 7 {
			answer, err := rls.NewRateLimitServiceClient(conn).ShouldRateLimit(t.Context(),
				&rls.RateLimitRequest{Domain: "edge", Descriptors: []*common.RateLimitDescriptor{{Entries: entries}}})
			if must(t, err); answer.GetOverallCode() == rls.RateLimitResponse_OK {
				passed++
			}
		}
		return passed
	}

	equal(t, "alice's passes", passesOf("alice"), 2)
	contains(t, operate(t, s, "key show alice"), "envoy/edge/user", "0 of 2")
	operate(t, s, "key reset alice")
	equal(t, "her passes after a reset", passesOf("alice"), 2)
	operate(t, s, "override set envoy/edge/user alice 5/hour")
	equal(t, "her further passes under an override", passesOf("alice"), 3)
	equal(t, "bob's passes", passesOf("bob"), 2)

	equal(t, "the passes of a fixed value", passesOf("guest"), 2)
	operate(t, s, "key reset envoy/edge/user=guest guest")
	operate(t, s, "override set envoy/edge/user=guest guest 4/hour")
	equal(t, "its passes after a reset and an override", passesOf("guest"), 4)

	contains(t, binarytest.Run(t, "ban", "add", "user:bob", "--config", s.Config).Stderr, "only for Envoy")
	operate(t, s, "ban add user:bob --force")
	contains(t, operate(t, s, "key show bob --json"), `"verdict":"refused"`)
}
