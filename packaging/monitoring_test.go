package packaging

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command(testenv.Program(t, "promtool", "apt-get install prometheus"), args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %s:\n%s", args, output)
	}
}

func TestEachAlertFiresOnlyWhenItShould(t *testing.T) {
	t.Parallel()
	tests := docstest.Text(t, "packaging/monitoring/alerts_test.yaml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(docstest.Text(t, "packaging/monitoring/alerts.yaml"), -1) {
		if !strings.Contains(tests, alert[1]) {
			t.Errorf("%s has no test", alert[1])
		}
	}
	promtool(t, "test", "rules", "monitoring/alerts_test.yaml")
}

func TestTheGrafanaDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(docstest.Text(t, "packaging/monitoring/grafana.json")), &dashboard))
	var rules []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, fmt.Sprintf("{record: query%d, expr: %q}", len(rules), strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")))
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	file := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(file, []byte("groups: [{name: grafana, rules: ["+strings.Join(rules, ",")+"]}]"), 0o600))
	promtool(t, "check", "rules", file)
}

// everyMetric returns the metrics of a server that uses every feature with a metric of its own.
func everyMetric(t *testing.T) string {
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer app.Close()
	policy := `
listen: $LISTEN
admin: {listen: $ADMIN}
api: {listen: $API, tls: ` + certificateFiles(t) + `}
secret: a-secret-that-is-only-for-this-test
auth: {api_keys: [{user: ann, tier: gold, hash: "sha256:` + fmt.Sprintf("%x", sha256.Sum256([]byte("ann-key"))) + `"}]}
routes: [{upstream: "` + app.URL + `"}, {path: /api, auth: api-key, upstream: "` + app.URL + `"}]
limits:
  - {name: plans, key: user, rate: 5/min, tiers: {pro: 50/min}}
  - {name: places, in_flight: 5, max_wait: 1s}
  - {name: tokens, rate: 100/min, cost_header: X-Cost}
logins:
  - {name: app, match: {method: POST, path: /session}, account: "field:user", password: "field:password", success: {status: [302]}}
`
	var metrics string
	for _, store := range []string{"memory", redistest.Start(t).URL()} {
		s := binarytest.Serve(t, policy+"store: "+store)
		expect(t, http.StatusOK, s.URL+"/session", `{"user":"ann","password":"wrong"}`)
		expect(t, http.StatusOK, s.URL+"/api", "", "ann-key")
		_, text := call(t, "http://"+s.Admin+"/metrics", "")
		metrics += text
	}
	return metrics
}

// certificateFiles writes out httptest's certificate, and returns a tls setting.
func certificateFiles(t *testing.T) string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	file := filepath.Join(t.TempDir(), "both.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	must(t, os.WriteFile(file, both, 0o600))
	return fmt.Sprintf("{cert: %q, key: %q}", file, file)
}

func TestEveryMetricThatIsNamedExists(t *testing.T) {
	t.Parallel()
	metrics, name := everyMetric(t), regexp.MustCompile(`\bweir_[a-z_]+`)
	for _, file := range []string{"packaging/monitoring/alerts.yaml", "packaging/monitoring/grafana.json", "docs/operations.md"} {
		for _, used := range name.FindAllString(docstest.Text(t, file), -1) {
			if !strings.Contains(metrics, "# TYPE "+strings.TrimSuffix(used, "_bucket")+" ") {
				t.Errorf("%s names %s, which Weir does not serve", file, used)
			}
		}
	}
	pages, err := filepath.Glob("../docs/*.md")
	must(t, err)
	var manual string
	for _, page := range pages {
		manual += docstest.Text(t, "docs/"+filepath.Base(page))
	}
	for _, served := range regexp.MustCompile(`# TYPE (weir_\w+)`).FindAllStringSubmatch(metrics, -1) {
		if !strings.Contains(manual, "`"+served[1]+"`") {
			t.Errorf("the manual lacks %s", served[1])
		}
	}
}
