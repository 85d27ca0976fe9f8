package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestARefusalSpendsNothingFromOtherLimits(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, before(echo(t, "app"), `
limits:
  - {name: group, rate: 10/hour}
  - {name: login, match: {path: /a/login}, rate: 3/hour}
  - {name: trial, rate: 1/hour, shadow: true}`))
	equal(t, "passes of the route", passes(t, 5, s.URL+"/a/login"), 3)
	for _, target := range []string{"/a//login", "/A/Login/", "/a/./login", "/a/x/../login", "/a/%6cogin", "/a/login;x", "/a/login.json", "http://site/a/login"} {
		equal(t, "the status of "+target, dial(t, s.Listen, requestFor(target)).answer().status, http.StatusTooManyRequests)
	}
	equal(t, "passes left in the group", passes(t, 10, s.URL), 7)
}

func TestAFieldIsOneKeyInEveryEncoding(t *testing.T) {
	t.Parallel()
	s := binarytest.Serve(t, before(echo(t, "app"), `
server: {max_inspected_body: 1KiB}
limits: [{name: join, key: "field:email", rate: 3/hour}]`))
	const form = "Content-Type: application/x-www-form-urlencoded"
	for kind, body := range map[string]string{
		form:                             "email=a%40b",
		"Content-Type: application/json": `{"email":"a@b"}`,
		"Content-Type: multipart/form-data; boundary=X": "--X\r\nContent-Disposition: form-data; name=\"email\"\r\n\r\na@b\r\n--X--\r\n",
	} {
		equal(t, "the body upstream", send(t, "POST", s.URL, body, kind).seen(t).Body, body)
	}
	for body, want := range map[string]int{"email=a@b": 429, "email=c@d": 200, "email=a@b&email=c@d": 400, "email=" + strings.Repeat("x", 2000): 413} {
		equal(t, "the status for "+body, send(t, "POST", s.URL, body, form).status, want)
	}
}

func TestTheAnswerSettlesTheCost(t *testing.T) {
	t.Parallel()
	asked := make(chan bool)
	app := upstream(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.FormValue("status"))
		if status == 0 {
			close(asked)
			<-r.Context().Done()
			return
		}
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("X-Cost", r.FormValue("cost"))
		w.WriteHeader(status)
	})
	s := binarytest.Serve(t, before(app, `
log: {access: true}
limits:
  - {name: failures, match: {path: /login}, rate: 3/hour, count_statuses: [401]}
  - {name: tokens, match: {path: /ask}, rate: 100/hour, cost_header: X-Cost}`))
	remaining := func(target string) string { return get(t, s.URL+target).header.Get("X-RateLimit-Remaining") }
	equal(t, "what a success leaves", remaining("/login?status=200"), "3")
	equal(t, "what a failure leaves", remaining("/login?status=401"), "2")
	s.AwaitLog(t, "status=499", func() {
		impatient := dial(t, s.Listen, requestFor("/login"))
		<-asked
		impatient.Close()
	})
	equal(t, "what hanging up leaves", remaining("/login?status=200"), "1")

	equal(t, "what a cost of 60 leaves", remaining("/ask?status=200&cost=60"), "40")
	equal(t, "passes at a cost of 60", passes(t, 3, s.URL+"/ask?status=200&cost=60"), 1)
}

func TestAPlaceInFlightIsFreedHoweverTheRequestEnds(t *testing.T) {
	t.Parallel()
	asked, breakOff := make(chan bool), make(chan bool)
	app := upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/quick" {
			return
		}
		fmt.Fprint(w, "begun")
		_ = http.NewResponseController(w).Flush()
		asked <- true
		select {
		case <-breakOff:
			panic(http.ErrAbortHandler)
		case <-r.Context().Done():
		}
	})
	s := binarytest.Serve(t, before(app, "limits: [{name: busy, in_flight: 1}]"))
	for _, end := range []func(wire){func(c wire) { c.Close() }, func(wire) { breakOff <- true }} {
		held := dial(t, s.Listen, requestFor("/held"))
		<-asked
		equal(t, "passes while the place is taken", passes(t, 1, s.URL+"/quick"), 0)
		end(held)
		testenv.Eventually(t, "the place to be free", func() bool { return passes(t, 1, s.URL+"/quick") == 1 })
	}
}
