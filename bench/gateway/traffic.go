package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/bench/internal/rig"
)

// Every gateway trusts the load as its balancer, and limits each address in X-Forwarded-For
// with its default algorithm. Many callers stay within an ordinary allowance for a minute,
// or a few have spent a small one.
const (
	passedCallers, passedAllowance   = 30_000, 100
	refusedCallers, refusedAllowance = 100, 5
	// h2load cannot vary a header, so over HTTP/2 one caller has an allowance that it never reaches.
	loneAllowance = 10_000_000
)

func (r *race) allowance() int {
	switch {
	case r.refusing:
		return refusedAllowance
	case r.http2:
		return loneAllowance
	}
	return passedAllowance
}

func callerAddr(n int) string { return fmt.Sprintf("10.0.%d.%d", n/256, n%256) }

// traffic is how a race's requests differ from a browser's GET.
type traffic struct {
	path        string
	connections int
	bodySize    int // of a POST
	// irregular splits one request in fifty across packets, and gives another a 12 KiB cookie.
	irregular bool
}

// browserHeaders come to about 900 bytes.
func browserHeaders() []string {
	return []string{
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
		"Accept: application/json", "Accept-Language: en-GB,en;q=0.5", "Accept-Encoding: gzip, deflate, br",
		"Referer: https://app.example/items", "Sec-Fetch-Dest: empty", "Sec-Fetch-Mode: cors", "Sec-Fetch-Site: same-origin",
		"Cookie: session=" + strings.Repeat("s", 300) + "; consent=" + strings.Repeat("c", 200) + "; analytics=" + strings.Repeat("a", 60),
	}
}

// script makes wrk take the callers and the credentials in turn. It builds only the short
// part of each request that varies, since wrk's time comes out of the gateway's.
func (r *race) script(bearers []string) string {
	method, lines, callers := http.MethodGet, browserHeaders(), passedCallers
	if size := r.traffic.bodySize; size > 0 {
		method, lines = http.MethodPost, append(lines, "Content-Type: text/plain", fmt.Sprint("Content-Length: ", size))
	}
	if r.refusing {
		callers = refusedCallers
	}
	credentials := `""`
	if bearers != nil {
		credentials = `"Authorization: Bearer ` + strings.Join(bearers, `\r\n", "Authorization: Bearer `) + `\r\n"`
	}
	return fmt.Sprintf(`
local start = %q
local rest = "\r\n\r\n" .. string.rep("x", %d)
local credentials, callers, turn = {%s}, {}, %d
for n = 1, %d do callers[n] = string.format("X-Forwarded-For: 10.0.%%d.%%d", n / 256, n %% 256) end
request = function()
  turn = turn + 1
  return start .. credentials[turn %% #credentials + 1] .. callers[turn %% #callers + 1] .. rest
end`, requestStart(method, cmp.Or(r.traffic.path, smallPath), lines), r.traffic.bodySize, credentials, time.Now().Nanosecond(), callers)
}

func requestStart(method, path string, lines []string) string {
	return method + " " + path + " HTTP/1.1\r\nHost: app.example\r\n" + strings.Join(lines, "\r\n") + "\r\n"
}

// sendIrregularly does what wrk cannot, over kept connections as a balancer has.
func (r *race) sendIrregularly(target string) (rig.Served, error) {
	to := rig.Must(url.Parse(target))
	start := requestStart(http.MethodGet, to.Path, browserHeaders())
	var mu sync.Mutex
	var times []time.Duration
	var refused int64
	var senders errgroup.Group
	end := time.Now().Add(r.Time)
	for sender := range connections {
		senders.Go(func() error {
			conn, err := net.Dial("tcp", to.Host)
			if err != nil {
				return err
			}
			defer conn.Close()
			in := bufio.NewReader(conn)
			for turn := sender * passedCallers / connections; time.Now().Before(end); turn++ {
				began := time.Now()
				status, err := exchange(conn, in, start, turn)
				if err != nil {
					return err
				}
				mu.Lock()
				if times = append(times, time.Since(began)); status >= http.StatusBadRequest {
					refused++
				}
				mu.Unlock()
			}
			return nil
		})
	}
	if err := senders.Wait(); err != nil {
		return rig.Served{}, err
	}
	return r.Summarize(times, refused)
}

var largeCookie = "Cookie: state=" + strings.Repeat("x", 12<<10) + "\r\n"

// exchange leaves it to the read to report a failed write.
func exchange(conn net.Conn, in *bufio.Reader, start string, turn int) (status int, err error) {
	switch turn % 50 {
	case 0:
		_, _ = io.WriteString(conn, start[:len(start)/2])
		time.Sleep(time.Millisecond)
		start = start[len(start)/2:]
	case 25:
		start += largeCookie
	}
	_, _ = io.WriteString(conn, start+"X-Forwarded-For: "+callerAddr(turn%passedCallers)+"\r\n\r\n")
	answer, err := http.ReadResponse(in, nil)
	if err != nil {
		return 0, err
	}
	return answer.StatusCode, answer.Body.Close()
}
