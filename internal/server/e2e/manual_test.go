package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// examplesOf returns a page's policies, to be served here with app as each upstream on port 3000.
func examplesOf(t *testing.T, page, app string) (policies []string) {
	here := strings.NewReplacer(
		"127.0.0.1:8080", "$LISTEN", " :8080", " $LISTEN", "127.0.0.1:8082", "$ADMIN", "http://127.0.0.1:3000", app,
		"127.0.0.1:4000", testenv.FreeAddr(t), "127.0.0.1:50051", testenv.FreeAddr(t), "https://id.example/.well-known", app,
		"${PROVIDER_KEY}", "provider", "${REDIS_URL}", "memory", "${WEIR_SECRET}", "a-secret-of-some-length",
	)
	for _, block := range docstest.Blocks(t, page, "yaml") {
		policies = append(policies, here.Replace(block))
	}
	return policies
}

func TestTheGatewayPagesCommands(t *testing.T) {
	t.Parallel()
	text := strings.ReplaceAll(docstest.Text(t, "docs/gateway.md"), "http://127.0.0.1:3000", echo(t, "app"))
	commands := regexp.MustCompile(`(?m)^weir serve (--upstream .*)$`).FindAllStringSubmatch(text, -1)
	equal(t, "the number of commands", len(commands), 2)
	for i, command := range commands {
		a := get(t, serveFlags(t, strings.Fields(command[1])...))
		equal(t, "the upstream", a.seen(t).Name, "app")
		if i == 0 {
			for _, name := range []string{"RateLimit", "RateLimit-Policy", "X-RateLimit-Limit", "X-RateLimit-Remaining"} {
				contains(t, text, name+": "+a.header.Get(name)+"\n")
			}
		}
	}
}

func TestTheGatewayAndAuthenticationPagesPolicies(t *testing.T) {
	t.Parallel()
	app := echo(t, "app")
	policies := append(examplesOf(t, "docs/gateway.md", app), examplesOf(t, "docs/authentication.md", app)...)
	for _, policy := range policies {
		path, want := "/app", http.StatusOK
		if strings.Contains(policy, "auth:") {
			path, want = "/api", http.StatusUnauthorized
		} else if strings.Contains(policy, "h2c:") {
			path, want = "/shop.v1.Orders/Create", http.StatusBadGateway
		}
		s := binarytest.Serve(t, policy)
		equal(t, "the status under\n"+policy, get(t, s.URL+path).status, want)
		s.Kill()
	}
}

func TestTheGatewayPagesRedirects(t *testing.T) {
	t.Parallel()
	app := upstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(r.Header.Get("Name"), r.Header.Get("Value"))
	})
	s := binarytest.Serve(t, `{listen: "$LISTEN", routes: [{path: /app, upstream: "`+app+`", strip_prefix: true}]}`)
	text := strings.ReplaceAll(docstest.Text(t, "docs/gateway.md"), "http://127.0.0.1:3000", app)
	rows := regexp.MustCompile("(?m)^\\| `(Location|Set-Cookie): (.*)` \\| `.*?: (.*)` \\|$").FindAllStringSubmatch(text, -1)
	equal(t, "the number of rows", len(rows), 6)
	for _, row := range rows {
		equal(t, row[1]+": "+row[2], get(t, s.URL+"/app", "Name: "+row[1], "Value: "+row[2]).header.Get(row[1]), row[3])
	}
}

func TestTheSaaSGuide(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl", "apt-get install curl")
	const page = "docs/guides/saas.md"
	files, keysFile := examplesOf(t, page, upstream(t, func(http.ResponseWriter, *http.Request) {})), filepath.Join(t.TempDir(), "keys.yaml")
	equal(t, "the number of files", len(files), 3)
	must(t, os.WriteFile(keysFile, []byte(files[1]), 0o600))
	s := binarytest.Serve(t, strings.ReplaceAll(files[0], "keys.yaml", keysFile))

	wait := regexp.MustCompile(`"retry_after":\d+`)
	for _, command := range docstest.Commands(t, page, "curl ") {
		run := exec.Command("sh", "-c", "curl "+strings.ReplaceAll(command.Args, "127.0.0.1:8080", s.Listen))
		run.Env = append(os.Environ(), "no_proxy=*")
		output, err := run.Output()
		must(t, err)
		equal(t, "the output of curl "+command.Args, wait.ReplaceAllString(string(output), ""), wait.ReplaceAllString(command.Output, ""))
	}

	s.AwaitLog(t, "policy reloaded", func() {
		must(t, os.WriteFile(keysFile, []byte(strings.ReplaceAll(files[1], "claims: {org_id: acme}", "tier: pro, claims: {org_id: acme}")), 0o600))
	})
	contains(t, get(t, s.URL+"/api/", "X-API-Key: bob-key").header.Get("RateLimit"), `"monthly";r=999994`)

	live := binarytest.Serve(t, strings.ReplaceAll(files[2], "keys.yaml", keysFile))
	equal(t, "the passes in production", passes(t, 5, live.URL+"/api/", "X-API-Key: ann-key"), 5)
}
