package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestTheSixthRequestIsRefused(t *testing.T) {
	t.Parallel()
	url := serveFlags(t, "--upstream", echo(t, "app"), "--limit", "5/min")
	began := time.Now()
	for remaining := 4; remaining >= 0; remaining-- {
		a := get(t, url+"/a?b=c")
		equal(t, "the target", a.seen(t).Target, "/a?b=c")
		equal(t, "X-RateLimit-Remaining", a.header.Get("X-RateLimit-Remaining"), strconv.Itoa(remaining))
		equal(t, "RateLimit-Policy", a.header.Get("RateLimit-Policy"), `"default";q=5;w=60`)
	}
	a := get(t, url)
	equal(t, "the status", a.status, http.StatusTooManyRequests)
	equal(t, "the type", a.header.Get("Content-Type"), "application/problem+json")
	equal(t, "Cache-Control", a.header.Get("Cache-Control"), "no-store")
	if wait, _ := strconv.Atoi(a.header.Get("Retry-After")); wait > 60 || float64(wait) < 60-time.Since(began).Seconds() {
		t.Errorf("Retry-After is %d, %s after the first request", wait, time.Since(began))
	}
	contains(t, get(t, url, "Accept: text/html").body, "<html", "try again in")
}

func TestCurlWaitsAndThenSucceeds(t *testing.T) {
	t.Parallel()
	curl := testenv.Program(t, "curl", "apt-get install curl")
	url := serveFlags(t, "--upstream", echo(t, "app"), "--limit", "1/3s")
	// With one retry, a wait that was too short would fail. Without Retry-After, curl would wait for one second.
	began := time.Now()
	output, err := exec.Command(curl, "--disable", "--noproxy", "*", "--fail", "--silent", "--show-error", "--retry", "1", url+"/first", url+"/second").CombinedOutput()
	must(t, err)
	contains(t, string(output), "/first", "/second")
	if took := time.Since(began); took < 3*time.Second {
		t.Errorf("two requests passed within %s", took)
	}
}

func TestFlagsChooseTheAlgorithmTheKeyAndTheProxies(t *testing.T) {
	t.Parallel()
	url := serveFlags(t, "--upstream", echo(t, "app"), "--limit", "1/hour", "--algorithm", "token-bucket", "--burst", "3",
		"--key", "header:X-Team", "--trusted-proxies", "10.0.0.0/8,127.0.0.1")
	for _, header := range []string{"X-Team: a", "X-Team: b", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-For: 192.0.2.2"} {
		equal(t, "passes with "+header, passes(t, 5, url, header), 3)
	}
}

func TestBadSettingsNameTheValueAndShowAGoodOne(t *testing.T) {
	t.Parallel()
	app := echo(t, "app")
	taken := strings.TrimPrefix(app, "http://")
	for _, c := range []struct {
		flags  string
		status int
		says   []string
	}{
		{"--limit 0/min", 2, []string{"--limit", "0/min", "100/min"}},
		{"--limit -5/min", 2, []string{"-5/min", "100/min"}},
		{"--limit 5/0s", 2, []string{"5/0s", "100/min"}},
		{"--limit 5/-1s", 2, []string{"5/-1s"}},
		{"--limit lots", 2, []string{"lots", "100/min"}},
		{"--algorithm leaky", 2, []string{"leaky", "token-bucket"}},
		{"--algorithm token-bucket --burst 0", 2, []string{"--burst 0", "10"}},
		{"--algorithm token-bucket --burst -1", 2, []string{"-1"}},
		{"--burst 3", 2, []string{"burst", "token-bucket"}},
		{"--key user", 2, []string{"--key user", "--config"}},
		{"--upstream ftp://files", 2, []string{"ftp://files", "http://127.0.0.1:3000"}},
		{"--upstream=", 2, []string{"--upstream http://127.0.0.1:3000"}},
		{"--listen nowhere", 2, []string{"nowhere", "127.0.0.1:8080"}},
		{"--store postgres://db", 2, []string{"--store", "redis://"}},
		{"--trusted-proxies 10.0.0.0/99", 2, []string{"10.0.0.0/99", "10.0.0.0/8"}},
		{"my.yaml", 2, []string{"my.yaml", "--config weir.yaml"}},
		{"--state-dir /dev/null/state --listen 0", 1, []string{"/dev/null/state", "--state-dir"}},
		{"--config weir.yaml", 2, []string{"--upstream does not go with --config"}},
		{"--listen " + taken, 1, []string{taken, "in use", "--listen", "such as 127.0.0.1:"}},
	} {
		t.Run(c.flags, func(t *testing.T) {
			result := binarytest.Run(t, strings.Fields(fmt.Sprintf("serve --upstream http://127.0.0.1:1 --limit 5/min --listen %s %s", taken, c.flags))...)
			equal(t, "the exit status", result.Status, c.status)
			contains(t, result.Stderr, c.says...)
		})
	}
}

func TestAGatewayWillNotBeItsOwnUpstream(t *testing.T) {
	t.Parallel()
	addr := testenv.FreeAddr(t)
	result := binarytest.Run(t, "serve", "--listen", addr, "--upstream", "http://"+addr, "--limit", "5/min")
	equal(t, "the exit status", result.Status, 1)
	contains(t, result.Stderr, addr, "its own upstream")
}
