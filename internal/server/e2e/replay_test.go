package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
	"github.com/weir/weir/internal/tools/replay"
)

// loggedRequests is how many requests sendLogged makes.
const loggedRequests = 4

// sendLogged sends three requests from one client and one from another, with what servers must
// escape. Through a proxy, the clients are named in X-Forwarded-For, after a forged entry.
func sendLogged(t *testing.T, addr string, throughProxy bool) {
	for i, client := range []byte{2, 2, 2, 3} {
		from, forwarded := client, ""
		if throughProxy {
			from, forwarded = 9, fmt.Sprintf("X-Forwarded-For: 203.0.113.%d, 127.0.0.%d\r\n", i, client)
		}
		dialAs(t, from, addr, fmt.Sprintf("GET /a%%20'b?q=\"%d\" HTTP/1.1\r\nHost: shop.example\r\nUser-Agent: x \"é\" \\\r\n%s\r\n", i, forwarded)).answer()
	}
}

// checkReplay waits until a log has the requests of sendLogged, and checks what a replay makes of them.
func checkReplay(t *testing.T, log func() string, format string, flags ...string) {
	t.Helper()
	testenv.Eventually(t, "the log to be written", func() bool { return strings.Count(log(), "/a%20") >= loggedRequests })
	file := filepath.Join(t.TempDir(), "access.log")
	must(t, os.WriteFile(file, []byte(log()), 0o600))
	result := binarytest.Run(t, append([]string{"replay", "--json", "--limit", "1/hour", "--trusted-proxies", "127.0.0.9", file}, flags...)...)
	var r replay.Report
	if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil || r.Refused == 0 {
		t.Fatalf("%+v from\n%s", result, log())
	}
	l := r.Limits[0]
	equal(t, "formats, requests, callers, refusals, the caller and the path",
		fmt.Sprint(r.Logs[0].Formats, r.Requests, l.Callers, r.Refused, " ", l.TopCallers[0].Caller, " ", l.TopPaths[0].Path),
		"["+format+`] 4 2 2 127.0.0.2 /a%20'b`)
	if off := time.Since(r.From).Abs(); off > 10*time.Minute {
		t.Errorf("the first request's time is off by %s", off)
	}
}

func TestReplayReadsWhatNginxWrites(t *testing.T) {
	t.Parallel()
	const (
		combined = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"`
		manager  = `$status - $request_method $scheme $host "$request_uri" [Client $remote_addr] [Length $body_bytes_sent] [Gzip $gzip_ratio] `
		object   = `{"time_iso8601":"$time_iso8601","remote_addr":"$remote_addr","request":"$request","status":$status,` +
			`"request_time":"$request_time","http_user_agent":"$http_user_agent","http_x_forwarded_for":"$http_x_forwarded_for"}`
	)
	cases := []struct {
		name, format, directive string
		throughProxy            bool
	}{
		{"combined", "combined", `'` + combined + `'`, false},
		{"list-last", "combined", `'` + combined + ` "$http_x_forwarded_for"'`, true},
		{"list-first", "combined", `'$http_x_forwarded_for ` + combined + `'`, true},
		{"quoted-list-first", "combined", `'"$http_x_forwarded_for" ` + combined + `'`, true},
		{"no-list-first", "combined", `'$http_x_forwarded_for ` + combined + `'`, false},
		{"manager-proxy", "Nginx Proxy Manager", `'[$time_local] $upstream_cache_status $upstream_status ` + manager + `[Sent-to app] "$http_user_agent" "$http_referer"'`, false},
		{"manager-standard", "Nginx Proxy Manager", `'[$time_local] ` + manager + `"$http_user_agent" "$http_referer"'`, false},
		{"json", "nginx JSON", `escape=json '` + object + `'`, true},
		{"json-badly-escaped", "nginx JSON", `'` + object + `'`, true},
		{"own", "--format", `'$msec $request_time $http_user_agent $status ' 'from=$remote_addr:$remote_port [$http_x_forwarded_for]\t$request_method $host$request_uri'`, true},
		{"own-json", "--format", `escape=json '{"t":$msec,"ip":"$remote_addr","r":{"m":"$request_method","u":"$scheme://$host$request_uri"}}'`, false},
	}
	program, dir := testenv.Program(t, "nginx", "apt-get install nginx"), t.TempDir()
	settings, addrs := "daemon off; master_process off; pid nginx.pid; events {}\nhttp {\n", map[string]string{}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		settings += kind + "_temp_path temp;\n"
	}
	for _, c := range cases {
		addrs[c.name] = testenv.FreeAddr(t)
		settings += fmt.Sprintf("log_format f-%s %s;\nserver { listen %s; access_log %[1]s.log f-%[1]s; return 204; }\n", c.name, c.directive, addrs[c.name])
	}
	must(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(settings+"access_log off; }"), 0o600))
	cmd := exec.Command(program, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Env = []string{"TZ=XST-5:30"}
	nginx := testenv.Start(t, cmd)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			nginx.WaitListening(t, addrs[c.name])
			sendLogged(t, addrs[c.name], c.throughProxy)
			var flags []string
			if c.format == "--format" {
				flags = []string{"--format", "log_format own " + c.directive + ";"}
			}
			checkReplay(t, func() string {
				log, _ := os.ReadFile(filepath.Join(dir, c.name+".log")) // checkReplay waits for it
				return string(log)
			}, c.format, flags...)
		})
	}
}

func TestReplayReadsWhatHAProxyWrites(t *testing.T) {
	t.Parallel()
	program := testenv.Program(t, "haproxy", "apt install haproxy")
	for _, c := range []struct{ syslog, option, format string }{
		{"raw", "httplog", "HAProxy"}, {"rfc3164", "httplog", "HAProxy"}, {"local", "httplog", "HAProxy"},
		{"rfc5424", "httpslog", "HAProxy"}, {"iso", "httplog", "HAProxy"}, {"short", "httplog clf", "combined"},
	} {
		t.Run(c.syslog, func(t *testing.T) {
			addr, file := testenv.FreeAddr(t), filepath.Join(t.TempDir(), "haproxy.cfg")
			must(t, os.WriteFile(file, fmt.Appendf(nil, `global
  maxconn 100
frontend web
  mode http
  timeout client 1m
  bind %s
  log stdout format %s local0
  option %s
  capture request header User-Agent len 64
  http-request return status 204
`, addr, c.syslog, c.option), 0o600))
			cmd := exec.Command(program, "-db", "-f", file)
			cmd.Env = []string{"TZ=UTC"}
			haproxy := testenv.Start(t, cmd)
			haproxy.WaitListening(t, addr)
			sendLogged(t, addr, false)
			checkReplay(t, haproxy.Output, c.format)
		})
	}
}

func TestReplayReadsWeirsOwnLog(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			s := binarytest.Serve(t, before(echo(t, "app"), "trusted_proxies: [127.0.0.9]\nlimits: [{name: all, rate: 2/hour}]\nlog: {access: true, format: "+format+"}"))
			sendLogged(t, s.Listen, true)
			s.Stop(t) // The log also tells of the start, one refusal and the end.
			checkReplay(t, s.Output, "Weir")
		})
	}
}
