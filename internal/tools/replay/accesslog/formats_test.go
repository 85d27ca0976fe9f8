package accesslog_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/testenv"
)

const (
	afterPeer = ` - - ` + noon + ` "GET /a HTTP/1.1" 200 5 "-" "curl/8"`
	haproxy   = ` [01/Mar/2026:12:00:00.250] web~ app/s1 0/0/1/2/3 `
	envoy     = `[2026-03-01T12:00:00.250Z] "GET /a?b HTTP/2" `
	manager   = ` - GET https shop.example "/a?b" [Client 192.0.2.1] [Length 5] [Gzip -] `

	iisFields        = "#Software: IIS\n#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query cs-username c-ip cs(User-Agent) cs-host sc-status X-Forwarded-For\n"
	cloudFrontFields = "#Version: 1.0\n#Fields: date time x-edge-location c-ip cs-method cs(Host) cs-uri-stem sc-status cs(User-Agent) cs-uri-query x-host-header x-forwarded-for\n"
)

// serverLines is like lines. Where a log has several lines, the last one is described.
var serverLines = map[string]string{
	`192.0.2.1 10.0.0.1` + afterPeer:                           `12:00:00 10.0.0.1 GET /a 200 agent=curl/8 forwarded=192.0.2.1`,
	`2001:db8::1 10.0.0.1` + afterPeer:                         `12:00:00 10.0.0.1 GET /a 200 agent=curl/8 forwarded=2001:db8::1`,
	`unknown, 192.0.2.1 10.0.0.1` + afterPeer:                  `12:00:00 10.0.0.1 GET /a 200 agent=curl/8 forwarded=unknown, 192.0.2.1`,
	`"203.0.113.9, 192.0.2.1" 10.0.0.1` + afterPeer + ` "0.1"`: `12:00:00 10.0.0.1 GET /a 200 agent=curl/8 forwarded=203.0.113.9, 192.0.2.1`,
	`"203.0.113.9, 192.0.2.1"` + afterPeer:                     `12:00:00 192.0.2.1 GET /a 200 agent=curl/8`,
	`- 10.0.0.1` + afterPeer:                                   `12:00:00 10.0.0.1 GET /a 200 agent=curl/8`,
	`shop.example 192.0.2.1 10.0.0.1` + afterPeer:              `12:00:00 10.0.0.1 GET /a 200 host=shop.example agent=curl/8 forwarded=192.0.2.1`,
	`shop.example - 10.0.0.1` + afterPeer:                      `12:00:00 10.0.0.1 GET /a 200 host=shop.example agent=curl/8`,
	`10.0.0.9:80 192.0.2.1` + afterPeer:                        `12:00:00 192.0.2.1 GET /a 200 host=10.0.0.9:80 agent=curl/8`,
	`intranet 192.0.2.1` + afterPeer:                           `12:00:00 192.0.2.1 GET /a 200 host=intranet agent=curl/8`,
	`192.0.2.1 shop.example` + afterPeer:                       `12:00:00 192.0.2.1 GET /a 200 host=shop.example agent=curl/8`,
	`10.0.0.1 (203.0.113.9, 192.0.2.1)` + afterPeer:            `12:00:00 10.0.0.1 GET /a 200 agent=curl/8 forwarded=203.0.113.9, 192.0.2.1`,
	`192.0.2.1 - [192.0.2.1]` + afterPeer:                      `12:00:00 192.0.2.1 GET /a 200 agent=curl/8`,
	`192.0.2.1 shop.example 10.0.0.1` + afterPeer:              `not a known format`,
	`"192.0.2.1" "10.0.0.1"` + afterPeer:                       `not a known format`,
	`unix:` + afterPeer:                                        `12:00:00 unix: GET /a 200 agent=curl/8`,

	`192.0.2.1:5000` + haproxy + `200 5 - - ---- 1/1/0/0/0 0/0 "GET /a#22?b HTTP/1.1"`:                                          `12:00:00.25 192.0.2.1 GET /a" 200 query=b`,
	`2001:db8::1:5000` + haproxy + `-1 0 - - CD-- 1/1/0/0/0 0/0 {a b|c} {} "GET https://shop.example/a HTTP/2.0" 0/0/0/0/0 -/-`: `12:00:00.25 2001:db8::1 GET /a 0 host=shop.example`,
	`::ffff:192.0.2.1:5000` + haproxy + `200 +5 - - ---- 1/1/0/0/0 0/0 "GET /cut-sho`:                                           `12:00:00.25 192.0.2.1 GET /cut-sho 200`,
	`192.0.2.1:5000` + haproxy + `400 0 - - PR-- 1/1/0/0/0 0/0 "<BADREQ>"`:                                                      `no method and path`,

	envoy + `200 - 0 5 1 - "203.0.113.9,192.0.2.1" "a "b" c\" "id" "shop.example" "-"`:                                                                                     `12:00:00.25 192.0.2.1 GET /a 200 query=b host=shop.example agent=a "b" c\ forwarded=203.0.113.9,192.0.2.1`,
	envoy + `200 - 0 5 1 - "-" "curl/8" "id" "shop.example" "-"`:                                                                                                           `no readable client address`,
	envoy + `503 UF,URX upstream_reset{x} - "TLS error: 1" 0 5 1 - "-" "curl/8" "id" "shop.example" "10.0.0.2:80" outbound|80||app - 10.0.0.3:80 192.0.2.1:4711 - default`: `12:00:00.25 192.0.2.1 GET /a 503 query=b host=shop.example agent=curl/8`,
	`{"authority":"shop.example","downstream_remote_address":"[2001:db8::1]:0","duration":900,"method":"GET","path":"/a?b","response_code":200,` +
		`"start_time":"2026-03-01T12:00:00.250Z","user_agent":"curl/8","x_forwarded_for":null}`: `12:00:00.25 2001:db8::1 GET /a 200 query=b host=shop.example agent=curl/8`,
	`{":authority":"shop.example","method":"GET","response_code":"429","start_time":"2026-03-01T12:00:00.250Z","user-agent":"\ud83d\ude00",` +
		`"x-envoy-origin-path":"\/a","x-forwarded-for":"192.0.2.1"}`: `12:00:00.25 192.0.2.1 GET /a 429 host=shop.example agent=😀 forwarded=192.0.2.1`,

	noon + ` - 502, 200 : 200 200` + manager + `[Sent-to app] "curl/8" "-"`: `12:00:00 192.0.2.1 GET /a 200 query=b host=shop.example agent=curl/8`,
	noon + ` HIT - 200` + manager + `[Sent-to app] "curl/8" "-"`:            `12:00:00 192.0.2.1 GET /a 200 query=b host=shop.example agent=curl/8`,
	noon + ` 301` + manager + `"curl/8" "-"`:                                `12:00:00 192.0.2.1 GET /a 301 query=b host=shop.example agent=curl/8`,

	`{"time_local": "01/Mar/2026:12:00:02 +0000", "request_time": "2.900", "remote_addr": "192.0.2.1", "request": "GET /a?b HTTP/1.1", "status": "200", "http_user_agent": "\x22"}`:        `12:00:00 192.0.2.1 GET /a 200 query=b agent="`,
	`{"msec":"1772366401.500","request_time":1.25,"remote_addr":"192.0.2.1","request_method":"GET","uri":"/a","args":"b","host":"shop.example","status":200,"tags":[],"geo":{"host":"x"}}`: `12:00:00.25 192.0.2.1 GET /a 200 query=b host=shop.example`,
	`{"ts":"1772366400.5","duration":"0.25","request":{"remote_ip":"192.0.2.1","method":"GET","uri":"/a"},"status":"200"}`:                                                                 `12:00:00.25 192.0.2.1 GET /a 200`,
	`{"msec":1772366400,"remote_addr":"10.0.0.1","proxy_protocol_addr":"192.0.2.1","request_method":"GET","document_uri":"/a","vhost":"shop.example"}`:                                     `12:00:00 192.0.2.1 GET /a 0 host=shop.example`,
	`{"msec":1772366400,"remote_addr":"10.0.0.1","proxy_add_x_forwarded_for":"192.0.2.1, 10.0.0.1","request":"GET /a"}`:                                                                    `12:00:00 10.0.0.1 GET /a 0 forwarded=192.0.2.1, 10.0.0.1`,
	`{"remote_addr":` + strings.Repeat("[", 1000): `broken JSON, or an object that spans several lines`,

	`time=2026-03-01T13:00:01.000+01:00 level=INFO msg=request status=200 bytes=5 seconds=0.75 user="ann \"b\"" client=192.0.2.1 method=GET host=shop.example path=/a\n`: `12:00:00.25 192.0.2.1 GET /a\n 200 host=shop.example user=ann "b"`,

	iisFields + `2026-03-01 12:00:00 10.0.0.2 GET /a+b c=d+e SHOP\ann 10.0.0.1 curl+8 shop.example 200 203.0.113.9,+192.0.2.1`:               `12:00:00 10.0.0.1 GET /a+b 200 query=c=d+e host=shop.example user=SHOP\ann agent=curl 8 forwarded=203.0.113.9, 192.0.2.1`,
	iisFields + cloudFrontFields + "2026-03-01\t12:00:00\tFRA2\t192.0.2.1\tGET\td1.cdn.example\t/a%2520b\t000\tcurl%208\t-\tshop.example\t-": `12:00:00 192.0.2.1 GET /a%20b 0 host=shop.example agent=curl 8`,
	iisFields + common:                         `12:00:00 192.0.2.1 GET /a 200`,
	"#Fields: time c-ip cs-method cs-uri-stem": "#Fields must list date, time, c-ip, cs-method, and cs-uri-stem or cs-uri",
}

func TestServers(t *testing.T) {
	for log, want := range serverLines {
		if got := parseWith(builtin, log); got != want {
			t.Errorf("%s\n got %s\nwant %s", log, got, want)
		}
	}
}

const stamp = "2026-03-02T09:00:00.123456789Z "

func dockerLine(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return `{"log":` + string(quoted) + `,"stream":"stdout","time":"2026-03-02T09:00:00Z"}`
}

var wrappers = map[string]func(line string) string{
	"Docker": func(line string) string { return dockerLine(line + "\n") },
	"split by containerd": func(line string) string {
		return stamp + "stdout P " + line[:3] + "\n" + stamp + "stderr F # other\n" + stamp + "stdout F " + line[3:]
	},
}

func init() {
	for _, prefix := range []string{
		stamp, stamp + "stdout F ", "[pod/web-7d4b9c-x2x9z/nginx] ", "[pod/web-0/nginx] " + stamp, "web-1  | ", "web-1  | " + stamp,
		"Mar  2 09:00:00 web.example nginx: ", "<134>Mar 12 09:00:00 haproxy[7]: ", "<6>", "2026-03-02T09:00:00.5+01:00 10.0.0.9 app[7]: ",
		"<134>1 " + stamp + "web.example app 7 - - ", "<134>1 " + stamp + `web.example app 7 - [a@1 b="c d"][e@1 f="\]"] `,
	} {
		wrappers[prefix] = func(line string) string { return prefix + line }
	}
}

func TestEveryFormatReadsTheSameInEveryWrapper(t *testing.T) {
	for name, wrap := range wrappers {
		for _, set := range []map[string]string{lines, serverLines} {
			for log, want := range set {
				var wrapped strings.Builder
				for line := range strings.SplitSeq(log, "\n") {
					wrapped.WriteString(wrap(line) + "\n")
				}
				if got := parseWith(builtin, wrapped.String()); got != want {
					t.Errorf("%s:\n%s got %s\nwant %s", name, &wrapped, got, want)
				}
			}
		}
	}
}

func TestAnUnknownPrefixIsNotAHost(t *testing.T) {
	for _, prefix := range []string{"web-7d4b9c-x2x9z ", "web-0 nginx ", "[web-0] ", "nginx: ", "Mar  1 12:00:00 web daemon.info nginx: "} {
		if got := parse("", prefix+common); got != lines[common] {
			t.Errorf("%q: got %s", prefix, got)
		}
	}
}

func TestLinesThatWereSplitOrMerged(t *testing.T) {
	long := common + ` "` + strings.Repeat("x", 20<<10) + `" "curl/8"` + "\n"
	for log, want := range map[string][]string{
		dockerLine(long[:16<<10]) + "\n" + dockerLine(long[16<<10:]):             {"2: " + lines[common] + " agent=curl/8"},
		strings.Repeat(dockerLine(long[:16<<10])+"\n", 20) + dockerLine("x\n"):   {"21: longer than 256 KiB"},
		stamp + "stdout P " + common:                                             {"1: the log ends within a line that the container runtime split"},
		"Mar  1 12:00:00 web nginx: message repeated 2 times: [ " + common + "]": {"1: " + lines[common], "1: " + lines[common]},
	} {
		if got, err := read(strings.NewReader(log)); !slices.Equal(got, want) || err != nil {
			t.Errorf("%.80s: got %q, %v", log, got, err)
		}
	}
}

func TestALineDependsOnEarlierChunks(t *testing.T) {
	const each = 20_000 // lines, which fill several chunks
	log := "#Fields: date time c-ip cs-method cs-uri-stem\n" + strings.Repeat("2026-03-01 12:00:00 192.0.2.1 GET /a\n", each) +
		"#Fields: date time c-ip cs-method cs-uri-query cs-uri-stem\n" + strings.Repeat("2026-03-01 12:00:00 192.0.2.1 GET /q /b\n", each) +
		stamp + "stdout P " + common[:9] + "\n" + strings.Repeat(stamp+"stderr F # other\n", each) + stamp + "stdout F " + common[9:]
	var want []string
	for i := range each {
		want = append(want, fmt.Sprint(2+i, ": 12:00:00 192.0.2.1 GET /a 0"))
	}
	for i := range each {
		want = append(want, fmt.Sprint(3+each+i, ": 12:00:00 192.0.2.1 GET /b 0 query=/q"))
	}
	want = append(want, fmt.Sprint(4+3*each, ": ", lines[common]))
	if got, err := read(strings.NewReader(log)); !slices.Equal(got, want) || err != nil {
		t.Errorf("got %d lines, which end with %q, and %v", len(got), got[max(len(got), 2)-2:], err)
	}
}

func TestAUsersFormat(t *testing.T) {
	const want = `12:00:00 192.0.2.1 GET /a 200 query=b host=shop.example agent=curl 8 (x)`
	for format, line := range map[string]string{
		`$time_iso8601 $remote_addr $host "$request" $status "$http_user_agent"`:                                                                                                `2026-03-01T12:00:00+00:00 192.0.2.1 shop.example "GET /a?b HTTP/1.1" 200 "curl 8 (x)"`,
		`$time_local $request $http_user_agent $upstream_status $status ${remote_addr}:$remote_port $http_host`:                                                                 `01/Mar/2026:12:00:00 +0000 GET /a?b HTTP/1.1 curl 8 (x) 502, 200 200 192.0.2.1:80 shop.example`,
		`$msec\t$request_time\t$remote_addr\t$request_method\t$scheme://$host$uri$is_args$args\t$status\t$http_user_agent`:                                                      "1772366400.500\t0.500\t192.0.2.1\tGET\thttps://shop.example/a?b\t200\tcurl 8 (x)",
		"log_format main escape=json '[$time_local] ' # when\n  \"$remote_addr \\\"$request\\\" \"\n '$status|$server_name|$http_user_agent';":                                  noon + ` 192.0.2.1 "GET /a?b HTTP/1.1" 200|shop.example|curl\u00208 (x)`,
		`log_format j escape=json '{"at":"$time_iso8601","code":${status},' '"who":{"ip":"$remote_addr","ua":"$http_user_agent"},"what":"$request_method $host$request_uri"}';`: `{"what":"GET shop.example/a?b","at":"2026-03-01T12:00:00Z","code":200,"who":{"ip":"192.0.2.1","ua":"curl 8 (x)"}}`,
	} {
		if got := parse(format, line); got != want {
			t.Errorf("%s\n got %s\nwant %s", format, got, want)
		}
		for name, wrap := range wrappers {
			if got := parse(format, wrap(line)); got != want {
				t.Errorf("%s in %q\n got %s\nwant %s", format, name, got, want)
			}
		}
	}
}

func TestAFormatAsItIsCopiedFromAConfiguration(t *testing.T) {
	const text = `$remote_addr $msec $request_method $uri`
	for _, format := range []string{
		`"` + text + `"`,
		`'` + text + `\n';`,
		"# Ours.\n  # It's short.\n  log_format main '" + text + "';",
		"log_format main '" + text + "';\n\naccess_log /var/log/nginx/access.log main;",
	} {
		if got := parse(format, "192.0.2.1 1772366400.000 GET /a"); got != "12:00:00 192.0.2.1 GET /a 0" {
			t.Errorf("%s: got %s", format, got)
		}
	}
}

// With escape=json or escape=none, nginx writes nothing for a missing value.
func TestALineMayBeginAndEndWithEmptyValues(t *testing.T) {
	for _, space := range []string{"\t", " "} {
		format := strings.ReplaceAll(`escape=json '$request_id $remote_addr $msec $request_method $request_uri $status $http_referer $http_user_agent'`, " $", space+"$")
		for line, want := range map[string]string{
			"7 192.0.2.1 1772366400 GET /a 200  ":  "12:00:00 192.0.2.1 GET /a 200",
			" 192.0.2.1 1772366400 GET /a 200  b":  "12:00:00 192.0.2.1 GET /a 200 agent=b",
			"7 192.0.2.1 1772366400 GET /a 200 b ": "12:00:00 192.0.2.1 GET /a 200",
		} {
			if got := parse(format, strings.ReplaceAll(line, " ", space)); got != want {
				t.Errorf("%q with %q: got %s, want %s", line, space, got, want)
			}
		}
	}
}

func TestAFormatsMistakeIsNamed(t *testing.T) {
	for format, want := range map[string]string{
		` -  [] "" `:                                        "no variables",
		`$remote_addr "$request"`:                           "no time",
		`$msec $http_x_real_ip "$request"`:                  "no client address",
		`$msec $remote_addr $request_uri`:                   "no method and path",
		`$msec$remote_addr "$request"`:                      "nothing separates $msec from $remote_addr",
		`{"a":"$msec"`:                                      "not a JSON object",
		`$remote_addr - - [$time_local] "$request" $status`: "does not match --format",
	} {
		if got := parse(format, common); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", format, got, want)
		}
	}
}

func TestCompressedLogs(t *testing.T) {
	for _, name := range []string{"gzip", "zstd", "bzip2", "xz"} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command(testenv.Program(t, name, "apt-get install gzip zstd bzip2 xz-utils"), "-c")
			cmd.Stdin = strings.NewReader(strings.Repeat(common+"\n", 100))
			output, err := cmd.Output()
			if err != nil {
				t.Fatal(err)
			}
			packed := string(output)
			if got, err := read(strings.NewReader(packed + packed)); len(got) != 200 || got[199] != "200: "+lines[common] || err != nil {
				t.Errorf("two joined files gave %d lines, %v", len(got), err)
			}
			for _, length := range []int{7, len(packed) / 2, len(packed) - 3} {
				if _, err := read(strings.NewReader(packed[:length])); !strings.Contains(fmt.Sprint(err), "the "+name+" data is damaged or cut short") {
					t.Errorf("%d bytes: got %v", length, err)
				}
			}
		})
	}
}

// FuzzFormat checks that no format and no line makes the parser panic or give an impossible entry.
func FuzzFormat(f *testing.F) {
	f.Add(`$remote_addr:$port - $remote_user [$time_local] $request $status`, common)
	f.Add(`{"a":["$msec $remote_addr"],"b":{"c":"$request"}}`, `{"a":["1772366400 192.0.2.1"],"b":{"c":"GET /a"}}`)
	f.Fuzz(func(t *testing.T, format, line string) {
		if got := parse(format, line); strings.HasPrefix(got, "1970-") {
			t.Error(got)
		}
	})
}
