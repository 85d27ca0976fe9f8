package e2e

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestTwoGatewaysOnOneRedisShareALimitExactly(t *testing.T) {
	t.Parallel()
	var reached atomic.Int32
	// The window is one that no run crosses the edge of, and a slow machine is not an outage.
	policy := before(upstream(t, func(http.ResponseWriter, *http.Request) { reached.Add(1) }), `
store: {url: "`+redistest.Start(t).URL()+`", timeout: 30s}
limits:
  - {name: sliding, match: {path: /sliding}, rate: 100/3000d}
  - {name: fixed, match: {path: /fixed}, rate: 100/3000d, algorithm: fixed}
  - {name: bucket, match: {path: /bucket}, rate: 100/3000d, algorithm: token-bucket}`)
	gateways := []*binarytest.Server{binarytest.Serve(t, policy), binarytest.Serve(t, policy)}
	for _, path := range []string{"/sliding", "/fixed", "/bucket"} {
		var passed atomic.Int32
		var clients sync.WaitGroup
		for i := range 100 {
			clients.Go(func() { passed.Add(int32(passes(t, 20, gateways[i%2].URL+path))) })
		}
		clients.Wait()
		equal(t, path+": of 2,000, the passes and the requests upstream", [2]int32{passed.Load(), reached.Swap(0)}, [2]int32{100, 100})
	}
}

func TestTheGatewayStartsWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	redis.Kill()
	url := serveFlags(t, "--upstream", echo(t, "app"), "--limit", "3/hour", "--store", redis.URL())
	equal(t, "passes without Redis", passes(t, 5, url), 3)
	redis.Restart()
	testenv.Eventually(t, "the count to move to Redis", func() bool { return passes(t, 1, url) == 1 && len(redis.Keys()) > 0 })
}

func TestAWrongPasswordIsAnErrorAtStart(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	redis.Do("ACL", "SETUSER", "weir", "on", ">right-password", "+@all", "~*")
	result := binarytest.Run(t, "serve", "--upstream", echo(t, "app"), "--limit", "3/hour", "--listen", "127.0.0.1:0",
		"--store", "redis://weir:wrong-password@"+redis.Addr)
	equal(t, "the exit status", result.Status, 1)
	contains(t, result.Stderr, redis.Addr, "password")
	equal(t, "the error holds the password", strings.Contains(result.Stderr, "wrong-password"), false)
}
