package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestSizesAreBounded(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, `
listen: $LISTEN
routes: [{upstream: "`+echo(t, "app")+`", max_body: 10}]`)
	equal(t, "a 30 KiB header's status", get(t, s.URL, "X: "+strings.Repeat("x", 30<<10)).status, 200)
	equal(t, "a 33 KiB header's status", get(t, s.URL, "X: "+strings.Repeat("x", 33<<10)).status, 431)
	equal(t, "a body that just fits", send(t, "POST", s.URL, "0123456789").seen(t).Body, "0123456789")
	for _, body := range []string{
		"Content-Length: 999999999\r\n\r\n", "Expect: 100-continue\r\nContent-Length: 11\r\n\r\n",
		"Transfer-Encoding: chunked\r\n\r\nb\r\n0123456789a\r\n0\r\n\r\n",
	} {
		a := dial(t, s.Listen, "POST / HTTP/1.1\r\nHost: site\r\n"+body).answer()
		equal(t, "a larger body's status", a.status, 413)
		contains(t, a.body, "10 bytes")
	}
}

// endless starts an upstream that reads any body, and answers /endless until it is cut off.
func endless(t *testing.T) (url string, gaveUp chan bool) {
	gaveUp = make(chan bool)
	return upstream(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for block := make([]byte, 64<<10); r.URL.Path == "/endless"; {
			if _, err := w.Write(block); err != nil {
				close(gaveUp)
				return
			}
		}
	}), gaveUp
}

func TestASlowClientIsCutOff(t *testing.T) {
	t.Parallel()
	app, gaveUp := endless(t)
	s := binarytest.Serve(t, before(app, `
api: {listen: $API}
server: {header_timeout: 2s, read_timeout: 500ms, idle_timeout: 500ms}
limits: [{name: join, match: {path: /join}, key: "field:email", rate: 3/hour}]`))
	idle := dial(t, s.Listen, requestFor("/"))
	dial(t, s.Listen, requestFor("/endless"))
	caller := dial(t, s.API, "POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{")
	var late []wire
	for _, text := range []string{
		"GET / HTTP/1.1\r\nHost: si",
		"POST / HTTP/1.1\r\nHost: site\r\nContent-Length: 9\r\n\r\nhalf",
		"POST / HTTP/1.1\r\nHost: site\r\nContent-Length: 99999\r\n\r\nhalf",
		"POST /join HTTP/1.1\r\nHost: site\r\nContent-Length: 9\r\n\r\nhalf",
	} {
		late = append(late, dial(t, s.Listen, text))
	}
	for _, c := range late {
		equal(t, "a late request's status", c.answer().status, http.StatusRequestTimeout)
	}
	equal(t, "the class of a late call's status", caller.answer().status/100, 4)
	equal(t, "the status before idling", idle.answer().status, 200)
	for _, c := range append(late, idle) {
		_, err := c.in.ReadByte()
		equal(t, "the next read's error", err, io.EOF)
	}
	<-gaveUp
}

// metricOf returns the value of one series.
func metricOf(t *testing.T, s *binarytest.Server, series string) (value float64) {
	t.Helper()
	_, rest, _ := strings.Cut(get(t, "http://"+s.Admin+"/metrics").body, "\n"+series+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		t.Fatalf("the metrics lack %s", series)
	}
	return value
}

// dialAs connects from 127.0.0.host.
func dialAs(t *testing.T, host byte, addr, text string) wire {
	t.Helper()
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IP{127, 0, 0, host}}}).Dial("tcp", addr)
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		t.Skipf("127.0.0.%d is not a loopback address here", host)
	}
	must(t, err)
	return speak(t, conn, text)
}

func TestTheClientWithTheMostConnectionsGivesWay(t *testing.T) {
	t.Parallel()
	arrived := make(chan bool)
	s := binarytest.Serve(t, before(upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/held" {
			arrived <- true
			<-r.Context().Done()
		}
	}), "admin: {listen: $ADMIN}\nserver: {max_connections: 3}"))
	testenv.Eventually(t, "no connection", func() bool { return metricOf(t, s, `weir_connections{listener="gateway"}`) == 0 })
	var held []wire
	for range 3 {
		held = append(held, dialAs(t, 2, s.Listen, requestFor("/held")))
		<-arrived
	}
	s.AwaitLog(t, "server.max_connections", func() {
		a := dialAs(t, 2, s.Listen, requestFor("/")).answer()
		equal(t, "the refusal", [2]any{a.status, a.header.Get("Retry-After")}, [2]any{503, "1"})
		contains(t, a.body, "open connections")
	})
	equal(t, "another client's status", dialAs(t, 3, s.Listen, requestFor("/")).answer().status, 200)
	_, err := held[2].in.ReadByte()
	equal(t, "what the newest request gets", err, io.EOF)
	equal(t, "the count of those shed", metricOf(t, s, `weir_shed_total{budget="connections",kind="connection",listener="gateway"}`), 2)
}

func TestTheFastPathHasASwitch(t *testing.T) {
	t.Parallel()
	policy := before(echo(t, "app"), "admin: {listen: $ADMIN}")
	s := binarytest.Serve(t, policy)
	c := dial(t, s.Listen, requestFor("/"))
	c.answer().seen(t)
	dial(t, s.Listen, "GET / HTTP/1.0\r\n\r\n").answer().seen(t)
	s.Reload(t, policy+"server: {fast_path: false}")
	fmt.Fprint(c, requestFor("/"))
	c.answer().seen(t)
	equal(t, "the fast requests", metricOf(t, s, `weir_listener_requests_total{listener="gateway",path="fast"}`), 1)
	equal(t, "the others", metricOf(t, s, `weir_listener_requests_total{listener="gateway",path="standard"}`), 2)
	equal(t, "the exits", metricOf(t, s, `weir_fast_path_exits_total{listener="gateway"}`), 1)
}
