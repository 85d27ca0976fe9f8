package main

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/docstest"
)

// operate runs a command, and checks its status and that it prints each of want.
func operate(t *testing.T, status int, args []string, want ...string) string {
	t.Helper()
	var out strings.Builder
	if got := run(t.Context(), args, nil, &out, &out); got != status {
		t.Errorf("weir %s: status %d, want %d\n%s", args, got, status, &out)
	}
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			t.Errorf("weir %s does not print %q:\n%s", args, text, &out)
		}
	}
	return out.String()
}

func fileIn(t *testing.T, dir, name, contents string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestThePolicyAndOperationsPagesWork(t *testing.T) {
	for _, page := range []string{"docs/policy.md", "docs/operations.md"} {
		policies := docstest.Blocks(t, page, "yaml")
		for _, policy := range policies {
			operate(t, 0, []string{"check", fileIn(t, t.TempDir(), "weir.yaml", policy)}, "is valid")
		}
		server := binarytest.Serve(t, strings.NewReplacer("127.0.0.1:8080", "$LISTEN", "127.0.0.1:8082", "$ADMIN").Replace(policies[0]))
		for line := range strings.Lines(strings.Join(docstest.Blocks(t, page, "sh"), "")) {
			args := strings.Fields(line)[1:]
			if last := len(args) - 1; args[last] == "weir.yaml" {
				args[last] = server.Config
			}
			if page == "docs/operations.md" {
				args = append(args, "--state-dir", server.StateDir)
			}
			operate(t, 0, args)
		}
		operate(t, 0, []string{"status", "--state-dir", server.StateDir}, "per-address")
	}
}

func TestTheDashboardAndEnvoyPagesPoliciesAreValid(t *testing.T) {
	dir, envoy := t.TempDir(), docstest.Blocks(t, "docs/envoy.md", "yaml")
	if err := os.Mkdir(filepath.Join(dir, "descriptors"), 0o700); err != nil {
		t.Fatal(err)
	}
	fileIn(t, dir, "descriptors/edge.yaml", envoy[1])
	for _, policy := range append(docstest.Blocks(t, "docs/dashboard.md", "yaml"), envoy[0]) {
		operate(t, 0, []string{"check", fileIn(t, dir, "weir.yaml", policy)}, "is valid")
	}
}

func TestCheckReportsMistakesAndNotes(t *testing.T) {
	dir := t.TempDir()
	check := func(policy string) []string {
		return []string{"check", "--config", fileIn(t, dir, "weir.yaml", policy)}
	}
	operate(t, 1, check("limits:\n  - {name: a, rte: 1/s}\nlisen: 1"),
		`weir.yaml:2:15: unknown field "rte" in a limit: did you mean "rate"?`, "weir.yaml:3:1: ", "has 2 mistakes")
	operate(t, 0, check("api: {listen: 1}\nlimits: [{name: a, rate: 1/s, key: field:e}]\nlogins: [{name: b, preset: django}, {name: c}]"),
		`limit "a" cannot work through forward-auth`, `login "b" cannot work through forward-auth`, "0 routes, 1 limit, 2 logins")

	fileIn(t, dir, "good.yaml", "domain: shop\ndescriptors: [{key: user, rate_limit: {unit: minute, requests_per_unit: 5}}]")
	fileIn(t, dir, "bad.yaml", "domain: shop\ndescriptors: [{key: user, rate_limit: {unit: fortnight, requests_per_unit: 5}}]")
	operate(t, 0, check("envoy: {listen: 1, descriptors: good.yaml}"), "descriptors: ")
	operate(t, 1, check("envoy: {listen: 1, descriptors: bad.yaml}\nauth: {jwt: {jwks: bad.yaml, issuer: a, audience: b}}"), "fortnight", "weir.yaml:2:20: the jwks file")
	operate(t, 1, []string{"check", filepath.Join(dir, "gone.yaml")}, "gone.yaml")
	operate(t, 2, []string{"check", "a.yaml", "--config", "b.yaml"})
}

// ownCertificate returns a tls setting, with the certificate of a test server.
func ownCertificate(t *testing.T, from *httptest.Server) string {
	t.Helper()
	pair, dir := from.TLS.Certificates[0], t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	save := func(kind string, der []byte) string {
		return fileIn(t, dir, kind, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return fmt.Sprintf("{cert: '%s', key: '%s'}", save("CERTIFICATE", pair.Certificate[0]), save("PRIVATE KEY", key))
}

func TestAKeyIsMadeUsedLookedUpAndReset(t *testing.T) {
	operate(t, 2, []string{"api-key", "new"}, "--user alice")
	printed := operate(t, 0, []string{"api-key", "new", "--user", `Zoë "Z" O'Neil`, "--tier", "pro"})
	key, entry := regexp.MustCompile(`weir_\w+`).FindString(printed), regexp.MustCompile(`(?s)auth:.*`).FindString(printed)

	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Weir-User")) }))
	defer upstream.Close()
	secure := httptest.NewTLSServer(nil)
	secure.Close()
	server := binarytest.Serve(t, entry+`
listen: $LISTEN
admin: {listen: $ADMIN, tls: `+ownCertificate(t, secure)+`}
log: {access: true}
routes: [{upstream: `+upstream.URL+`, auth: api-key}]
limits: [{name: api, key: user, rate: 1/hour, tiers: {pro: 2/hour}}]`)
	send := func(want int) {
		t.Helper()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/?key="+key, nil)
		request.Header.Set("X-API-Key", key)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != want || want == http.StatusOK && string(body) != `Zoë "Z" O'Neil` {
			t.Errorf("got %d and %s, want %d", response.StatusCode, body, want)
		}
	}
	ask := func(args ...string) []string {
		return append(args, "--config", server.Config, "--state-dir", server.StateDir)
	}

	send(http.StatusOK)
	send(http.StatusOK)
	send(http.StatusTooManyRequests)
	operate(t, 0, ask("key", "show", `Zoë "Z" O'Neil`), "0 of 2", "refused for")
	var status struct {
		Limits []struct{ Admitted, Refused int }
	}
	if err := json.Unmarshal([]byte(operate(t, 0, ask("status", "--json"))), &status); err != nil || fmt.Sprint(status.Limits) != "[{2 1}]" {
		t.Errorf("the status is %+v (%v)", status, err)
	}
	operate(t, 1, ask("key", "reset", "api", `Zoë "Z" O'Neil`, "--token", "wrong"), "refused the admin token")
	send(http.StatusTooManyRequests)
	operate(t, 0, ask("key", "reset", "api", `Zoë "Z" O'Neil`), "Reset api")
	send(http.StatusOK)
	operate(t, 2, ask("key", "show"))

	server.Stop(t)
	operate(t, 1, ask("status"), "no answer from the admin listener")
	if log := server.Output(); strings.Contains(log, key) || !strings.Contains(log, "msg=refused") {
		t.Errorf("the log holds the key, or no refusal:\n%s", log)
	}
}

func TestAnUnknownSubcommandIsNamedAsOne(t *testing.T) {
	operate(t, 2, strings.Fields("key sho alice --json"), `unknown command "sho" for "weir key": use one of reset, show`)
	operate(t, 2, strings.Fields("key show alice --jsno"), "unknown flag: --jsno")
}
