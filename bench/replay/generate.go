package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"time"
)

// format is a kind of log. In its line, each of the names in capitals stands for a value.
type format struct {
	name, line string
	header     string
	flag       string // for --format
	compressor string
}

const (
	agent    = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
	referer  = "https://shop.example/catalogue"
	id       = "3f1c9a52-7b0e-4d6a-9c11-5e2f8a7d4b90"
	combined = `CLIENT - - [LOCAL +0000] "METHOD PATH?QUERY HTTP/1.1" 200 SIZE "` + referer + `" "` + agent + `"`
	haproxy  = `CLIENT:51724 [LOCAL.250] web~ app/s1 0/0/1/12/13 200 SIZE - - ---- 14/14/2/1/0 0/0 "METHOD PATH?QUERY HTTP/1.1"`
	envoy    = `0 SIZE 13 12 "CLIENT" "` + agent + `" "` + id + `" "shop.example" "10.255.0.2:8080"`
)

var formats = []format{
	{name: "combined", line: combined},
	{name: "forwarded list first", line: `"203.0.113.9" ` + combined},
	{name: "--format", line: `DAYTCLOCK+00:00 CLIENT shop.example "METHOD PATH?QUERY HTTP/1.1" 200 SIZE 0.013 "` + agent + `"`,
		flag: `$time_iso8601 $remote_addr $host "$request" $status $body_bytes_sent $request_time "$http_user_agent"`},
	{name: "HAProxy in syslog", line: `Mar  1 CLOCK lb1 haproxy[812]: ` + haproxy},
	{name: "Envoy", line: `[DAYTCLOCK.250Z] "METHOD PATH?QUERY HTTP/1.1" 200 - ` + envoy},
	{name: "Istio in containerd", line: `DAYTCLOCK.263512987Z stdout F [DAYTCLOCK.250Z] "METHOD PATH?QUERY HTTP/1.1" 200 - via_upstream - "-" ` + envoy +
		` outbound|8080||app.shop.svc.cluster.local 10.255.0.1:40112 10.255.0.1:8443 CLIENT:51724 shop.example default`},
	{name: "Nginx Proxy Manager", line: `[LOCAL +0000] - 200 200 - METHOD https shop.example "PATH?QUERY" [Client CLIENT] [Length SIZE] [Gzip -] [Sent-to app] "` +
		agent + `" "` + referer + `"`},
	{name: "AWS ALB", line: `h2 DAYTCLOCK.263000Z app/shop/7d3a91c04be2f658 CLIENT:51724 10.255.0.2:8080 0.001 0.012 0.000 200 200 310 SIZE ` +
		`"METHOD https://shop.example:443PATH?QUERY HTTP/2.0" "` + agent + `" TLS_AES_128_GCM_SHA256 TLSv1.3 arn:aws:elasticloadbalancing:eu-west-1:1:targetgroup/app/1 ` +
		`"Root=1-` + id + `" "shop.example" "session-reused" 0 DAYTCLOCK.250000Z "forward" "-" "-" "10.255.0.2:8080" "200" "-" "-"`},
	{name: "IIS", header: "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) cs(Referer) sc-status sc-substatus sc-win32-status time-taken\n",
		line: `DAY CLOCK 10.255.0.2 METHOD PATH QUERY 443 - CLIENT ` + strings.ReplaceAll(agent, " ", "+") + ` ` + referer + ` 200 0 0 13`},
	{name: "CloudFront", header: "#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) " +
		"x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken x-forwarded-for ssl-protocol ssl-cipher x-edge-response-result-type " +
		"cs-protocol-version fle-status fle-encrypted-fields c-port time-to-first-byte x-edge-detailed-result-type sc-content-type sc-content-len sc-range-start sc-range-end\n",
		line: strings.ReplaceAll(`DAY CLOCK FRA2 SIZE CLIENT METHOD d1.cdn.example PATH 200 `+referer+` `+strings.ReplaceAll(agent, " ", "%20")+` QUERY - Hit `+id+
			` shop.example https 310 0.013 - TLSv1.3 TLS_AES_128_GCM_SHA256 Hit HTTP/2.0 - - 51724 0.012 Hit text/html SIZE - -`, " ", "\t")},
	{name: "Weir", line: `time=DAYTCLOCK.263Z level=INFO msg=request status=200 bytes=SIZE seconds=0.013 client=CLIENT method=METHOD host=shop.example path=PATH`},
	{name: "combined in Docker", line: `{"log":"` + strings.ReplaceAll(combined, `"`, `\"`) + `\n","stream":"stdout","time":"DAYTCLOCK.263512987Z"}`},
	{name: "nginx JSON", line: `{"time_iso8601":"DAYTCLOCK+00:00","remote_addr":"CLIENT","remote_user":"","host":"shop.example","request":"METHOD PATH?QUERY HTTP/1.1",` +
		`"status":"200","body_bytes_sent":"SIZE","request_time":"0.013","http_referer":"` + referer + `","http_user_agent":"` + agent + `"}`},
	{name: "Istio JSON", line: `{"authority":"shop.example","bytes_received":0,"bytes_sent":SIZE,"connection_termination_details":null,"downstream_local_address":"10.255.0.1:8443",` +
		`"downstream_remote_address":"CLIENT:51724","duration":13,"method":"METHOD","path":"PATH?QUERY","protocol":"HTTP/2","request_id":"` + id + `",` +
		`"requested_server_name":"shop.example","response_code":200,"response_code_details":"via_upstream","response_flags":"-","route_name":null,` +
		`"start_time":"DAYTCLOCK.250Z","upstream_cluster":"outbound|8080||app.shop.svc.cluster.local","upstream_host":"10.255.0.2:8080",` +
		`"upstream_local_address":"10.255.0.1:40112","upstream_service_time":"12","upstream_transport_failure_reason":null,"user_agent":"` + agent + `","x_forwarded_for":"CLIENT"}`},
	{name: "Caddy JSON", line: `{"level":"info","ts":UNIX.2635129,"logger":"http.log.access.log0","msg":"handled request","request":{"remote_ip":"CLIENT","remote_port":"51724",` +
		`"client_ip":"CLIENT","proto":"HTTP/2.0","method":"METHOD","host":"shop.example","uri":"PATH?QUERY","headers":{"User-Agent":["` + agent + `"],"Accept":["*/*"],` +
		`"Accept-Encoding":["gzip, br"],"Accept-Language":["en-GB,en;q=0.9"],"Referer":["` + referer + `"]},"tls":{"resumed":false,"version":772,"cipher_suite":4865,` +
		`"proto":"h2","server_name":"shop.example"}},"bytes_read":0,"user_id":"","duration":0.013104211,"size":SIZE,"status":200,` +
		`"resp_headers":{"Server":["Caddy"],"Content-Type":["text/html"]}}`},
	{name: "Traefik JSON", line: `{"ClientAddr":"CLIENT:51724","ClientHost":"CLIENT","ClientPort":"51724","ClientUsername":"-","DownstreamContentSize":SIZE,"DownstreamStatus":200,` +
		`"Duration":13104211,"OriginContentSize":SIZE,"OriginDuration":12904211,"OriginStatus":200,"Overhead":200000,"RequestAddr":"shop.example","RequestContentSize":0,` +
		`"RequestCount":SIZE,"RequestHost":"shop.example","RequestMethod":"METHOD","RequestPath":"PATH?QUERY","RequestPort":"-","RequestProtocol":"HTTP/2.0",` +
		`"RequestScheme":"https","RetryAttempts":0,"RouterName":"app@docker","ServiceAddr":"10.255.0.2:8080","ServiceName":"app@docker","ServiceURL":"http://10.255.0.2:8080",` +
		`"StartLocal":"DAYTCLOCK.250408776Z","StartUTC":"DAYTCLOCK.250408776Z","entryPointName":"websecure","level":"info","msg":"","time":"DAYTCLOCKZ"}`},
	{name: "combined with gzip", line: combined, compressor: "gzip"},
	{name: "combined with zstd", line: combined, compressor: "zstd"},
	{name: "combined with bzip2", line: combined, compressor: "bzip2"},
	{name: "combined with xz", line: combined, compressor: "xz"},
}

var placeholders = strings.NewReplacer("%", "%%", "CLIENT", "%[1]s", "METHOD", "%[2]s", "PATH", "%[3]s", "QUERY", "%[4]s", "SIZE", "%[5]d",
	"LOCAL", "%[6]s", "DAY", "%[7]s", "CLOCK", "%[8]s", "UNIX", "%[9]d")

// generate writes a thousand lines for each second. A fifth come from ten busy callers, and
// one in ten is written up to five minutes late.
func (c scenario) generate(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w, random := bufio.NewWriterSize(file, 1<<20), rand.New(rand.NewPCG(1, 2))
	requests := [][3]string{{"GET", "/api/orders/%d", "expand=items"}, {"GET", "/static/app.%d.js", "v=2"}, {"GET", "/blog/post-%d/", "page=1"}, {"POST", "/login/%d", "next=cart"}}
	start, line := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), placeholders.Replace(c.format.line)+"\n"
	fmt.Fprint(w, c.format.header)
	for i := range c.lines {
		caller, second := random.IntN(c.callers), i/1000
		if random.IntN(5) == 0 {
			caller %= 10
		}
		if random.IntN(10) == 0 {
			second -= random.IntN(300)
		}
		at, r := start.Add(time.Duration(second)*time.Second), requests[random.IntN(len(requests))]
		fmt.Fprintf(w, line, fmt.Sprintf("10.%d.%d.%d", caller>>16, caller>>8&255, caller&255), r[0], fmt.Sprintf(r[1], random.IntN(5000)), r[2], random.IntN(100_000),
			at.Format("02/Jan/2006:15:04:05"), at.Format(time.DateOnly), at.Format(time.TimeOnly), at.Unix())
	}
	if err := errors.Join(w.Flush(), file.Close()); err != nil || c.format.compressor == "" {
		return err
	}
	packed, err := exec.Command(c.format.compressor, "-3", "-c", path).Output()
	if err != nil {
		return fmt.Errorf("%s: %w", c.format.compressor, err)
	}
	return os.WriteFile(path, packed, 0o600)
}
