package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/docstest"
	"github.com/weir/weir/internal/testutil/testenv"
)

const nginxGuide = "docs/guides/nginx.md"

// serveNginx runs nginx with the guide's rules, as edit changes them, and returns its URL.
func serveNginx(t *testing.T, app string, edit func(string) string) string {
	path, dir, addr := testenv.Program(t, "nginx", "apt-get install nginx"), t.TempDir(), testenv.FreeAddr(t)
	rules := strings.NewReplacer("127.0.0.1:8080", addr, "http://127.0.0.1:3000", app).Replace(edit(docstest.Blocks(t, nginxGuide, "nginx")[0]))
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "scgi", "uwsgi"} {
		rules += kind + "_temp_path " + kind + ";\n"
	}
	must(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte("pid nginx.pid; events {} http { access_log off;\n"+rules+"}"), 0o600))
	cmd := exec.Command(path, "-p", dir, "-c", "nginx.conf", "-e", "stderr", "-g", "daemon off; master_process off;")
	testenv.Start(t, cmd).WaitListening(t, addr)
	return "http://" + addr
}

func TestTheNginxGuide(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl", "apt-get install curl")
	app := upstream(t, func(http.ResponseWriter, *http.Request) {})
	command := docstest.Commands(t, nginxGuide, "curl ")[0]
	for exempt, want := range map[string]string{"10.0.0.0/8": command.Output, "127.0.0.0/8": strings.Repeat("200\n", 5)} {
		edit := strings.NewReplacer("10.0.0.0/8", exempt).Replace
		weir, nginx := binarytest.Serve(t, edit(examplesOf(t, nginxGuide, app)[0])).URL, serveNginx(t, app, edit)
		for url, refusal := range map[string]string{weir: "429", nginx: "503"} {
			run := exec.Command("sh", "-c", "curl "+strings.ReplaceAll(command.Args, "http://127.0.0.1:8080", url))
			run.Env = append(os.Environ(), "no_proxy=*")
			output, err := run.Output()
			must(t, err)
			equal(t, "the output with "+exempt+" exempt", string(output), strings.ReplaceAll(want, "429", refusal))
		}
	}
}

func TestTheNginxGuidesEquivalents(t *testing.T) {
	t.Parallel()
	rows := regexp.MustCompile("(?m)^\\| `(.*)` \\| `(.*)` \\| (\\d+) \\| (\\d+) \\| (\\d+) \\|$").FindAllStringSubmatch(docstest.Text(t, nginxGuide), -1)
	equal(t, "the number of rows", len(rows), 6)
	for _, row := range rows {
		directives, fields := row[1], row[2]
		var want [3]int64
		for i := range want {
			want[i], _ = strconv.ParseInt(row[3+i], 10, 64)
		}
		if strings.Contains(fields, "burst") {
			fields += ", rate: 1/min, algorithm: token-bucket"
		}
		t.Run("nginx "+directives, func(t *testing.T) {
			wantOfTwenty(t, want, http.StatusServiceUnavailable, func(app string) string {
				return serveNginx(t, app, strings.NewReplacer("limit_req zone=requests burst=3 nodelay;", directives, "limit_conn connections 4;", "").Replace)
			})
		})
		t.Run("weir "+row[2], func(t *testing.T) {
			wantOfTwenty(t, want, http.StatusTooManyRequests, func(app string) string {
				return binarytest.Serve(t, before(app, "limits: [{name: limit, key: ip, "+fields+"}]")).URL
			})
		})
	}
}

// wantOfTwenty sends 20 requests at once through a proxy to an app that never answers,
// and checks how many pass, wait and are refused.
func wantOfTwenty(t *testing.T, want [3]int64, refusal int, serve func(app string) string) {
	const sent = 20
	var passed, refused atomic.Int64
	var clients sync.WaitGroup
	ctx, leave := context.WithCancel(t.Context())
	defer clients.Wait()
	defer leave()
	url := serve(upstream(t, func(http.ResponseWriter, *http.Request) {
		passed.Add(1)
		<-ctx.Done()
	}))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	must(t, err)
	for range sent {
		clients.Go(func() {
			response, err := client.Do(request.Clone(ctx))
			if err == nil {
				response.Body.Close()
				refused.Add(1)
			}
			if ctx.Err() == nil && (err != nil || response.StatusCode != refusal) {
				t.Errorf("got %v, %v; want status %d", response, err, refusal)
			}
		})
	}
	testenv.Eventually(t, fmt.Sprint("the answers of ", want), func() bool { return passed.Load()+refused.Load() >= sent-want[1] })
	if want[1] > 0 {
		time.Sleep(100 * time.Millisecond) // a waiting request shows only by staying unanswered
	}
	equal(t, "passed, waiting and refused", [3]int64{passed.Load(), sent - passed.Load() - refused.Load(), refused.Load()}, want)
}
