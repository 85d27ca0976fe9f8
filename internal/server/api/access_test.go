package api_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/browsertest"
)

const oneEmail = `{"checks":[` + emails + `]}`

func TestOrdinaryClientsPassAndPagesDoNot(t *testing.T) {
	weir, _ := inMemory(t, limits)
	for _, header := range []string{
		"Content-Type: application/x-www-form-urlencoded", "Content-Type: text/plain", "Sec-Fetch-Mode: cors", // curl and Node
		"Host: localhost:8081", "Host: LOCALHOST.", "Host: weir.localhost", "Host: [::1]:8081",
	} {
		weir.send("POST /v1/peek", oneEmail, header).expect(200, "allowed")
	}
	for _, header := range []string{
		"Origin: https://page.example", "Origin: null", "Origin: http://localhost:3000", "Sec-Fetch-Site: cross-site",
		"Host: page.example:8081", "Host: localhost.page.example", "Host: 127.0.0.1.page.example",
	} {
		weir.send("POST /v1/check", oneEmail, header).expect(403, "detail").expectHeaders("Access-Control-Allow-Origin: ")
	}
	weir.send("GET /v1/forward-auth/caddy", "", forwardedHeaders("192.0.2.1", "Host: page.example")...).expect(403, "Host")
	weir.ask("peek", emails).expect(200, `"remaining":20`)
}

func TestARealBrowserCannotSpend(t *testing.T) {
	t.Parallel()
	weir, _ := inMemory(t, limits)
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		// As text/plain, this form's one field is a valid check.
		fmt.Fprintf(w, `<!doctype html><link rel="icon" href="data:,"><form method="post" enctype="text/plain" action="%s/v1/check">
			<input name='{"checks":[%s,{"limit":"burst","key":"' value='"}]}'><button>Send</button></form>`, weir.url, emails)
	}))
	defer page.Close()
	browser := browsertest.Open(t)
	browser.Visit(page.URL)
	browser.Click("button")
	browser.WaitText("body", "Web pages may not call this API")
	weir.ask("peek", emails).expect(200, `"remaining":20`)
}

func TestToken(t *testing.T) {
	weir, _ := inMemory(t, strings.Replace(limits, "127.0.0.1:8081", `":8081", token: a-long-token`, 1))
	for _, header := range []string{"Accept: */*", "Authorization: Bearer a-long-toke", "Authorization: a-long-token", "Weir-Token: a-long-token"} {
		weir.send("POST /v1/check", oneEmail, header).expect(401, "Bearer TOKEN").expectHeaders(`WWW-Authenticate: Bearer realm="weir"`)
	}
	weir.send("POST /v1/check", oneEmail, "Authorization: bearer a-long-token", "Host: weir.internal").expect(200, `"remaining":19`)

	weir.send("GET /v1/forward-auth/caddy", "", forwardedHeaders("192.0.2.1")...).expect(403, "Weir-Token")
	weir.send("GET /v1/forward-auth/caddy", "", forwardedHeaders("192.0.2.1", "Weir-Token: a-long-token", "Host: weir")...).
		expect(200, "").expectHeaders("X-RateLimit-Remaining: 4")
}

func TestABodyThatStallsIsCutOff(t *testing.T) {
	t.Parallel()
	weir := binarytest.Serve(t, "api: {listen: $API}\nserver: {read_timeout: 1s}")
	conn := must(net.Dial("tcp", weir.API))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // the read below reports a broken socket
	fmt.Fprint(conn, "POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
	if answer, err := io.ReadAll(conn); err != nil || !strings.Contains(string(answer), "408 Request Timeout") {
		t.Errorf("got %q, %v", answer, err)
	}
}
