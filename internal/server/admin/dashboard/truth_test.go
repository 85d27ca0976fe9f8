package dashboard_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testutil/browsertest"
)

// These tests hold what the page says against what the gateway then answers.

func (s *site) open() { s.Visit(s.url + "#token=" + s.AdminToken()) }

func (s *site) expect(want int, path string, form url.Values) {
	s.t.Helper()
	if got := s.send(1, path, form); got != want {
		s.t.Errorf("%s: the gateway answers %d, want %d", path, got, want)
	}
}

func loginWith(settings string) string {
	return `
logins:
  - {name: app, match: {method: POST, path: /session}, account: "field:username", password: "field:password",
     success: {status: [302], sets_cookie: session}, ` + settings + "}\n"
}

func attempt(name string, n int) url.Values {
	return url.Values{"username": {name}, "password": {strconv.Itoa(n)}}
}

func TestAResetFreesAnAccountUnderAnotherSpelling(t *testing.T) {
	s := start(t, loginWith("policy: {backoff: {first: 1h}}"))
	for n := range 5 {
		s.send(1, "/session", attempt("Alice", n))
	}
	s.open()
	s.Click("#accounts button")
	s.WaitText("#findings h3", "alice Must wait")
	s.WaitText("#findings", "Alice at 127.0.0.1 must wait")
	s.Click("#findings .reset")
	s.WaitText("#findings h3", "alice Open")
	s.expect(http.StatusOK, "/session", attempt("Alice", 9))
}

func TestACallerHasOneVerdictOverAllItsLimits(t *testing.T) {
	s := start(t, `
  - {name: minute, match: {path: /both}, rate: 5/min}
  - {name: hour, match: {path: /both}, rate: 5/hour}
  - {name: site, match: {path: /all}, key: global, rate: 1/day}
  - {name: short, match: {path: /short}, key: "query:id", rate: 1/4s}
`)
	s.send(7, "/both", nil)
	s.open()
	s.Click("#callers button")
	s.WaitText("#findings h3", "ip:127.0.0.1 Refused")
	if text := s.WaitText("#findings .finding > p", ", in 59 min"); !strings.Contains(text, "fits every limit") {
		t.Errorf("got %q", text)
	}
	s.WaitText("#findings", "The limit minute allows 5/min")
	s.Type("#name", "ip:127.0.0.1\n")
	s.WaitText("#findings", "The limit hour allows 5/hour")
	s.Click("#findings .reset")
	s.WaitText("#findings h3", "Passes")
	s.expect(http.StatusOK, "/both", nil)

	s.send(9, "/all", nil)
	s.WaitText("#callers tr", "Everyone")
	s.Click("#callers button")
	s.WaitText("#findings h3", "Everyone Refused")
	s.WaitText("#findings", "allows 1/day for everyone together")
	s.Click("#findings .reset-limit")
	s.WaitText("#look-up-notice", "was reset for everyone")
	s.expect(http.StatusOK, "/all", nil)

	s.Click("#findings .reset-limit")
	s.WaitText("#findings h3", "Everyone Passes")
	s.Type("#name", "seven\n")
	s.WaitText("#findings", "No limit has any use")
	s.send(1, "/short?id=seven", nil)
	s.WaitText("#findings h3", "query:seven Refused") // with no click, since a look-up is refreshed
	s.WaitText("#findings h3", "Passes")
	s.expect(http.StatusOK, "/short?id=seven", nil)
}

func TestAnAddressThatFailsAcrossAccountsCanBeFoundAndFreed(t *testing.T) {
	s := start(t, loginWith("shadow: false"))
	for n := range 22 {
		s.send(1, "/session", attempt(fmt.Sprint("name", n), n))
	}
	s.expect(http.StatusTooManyRequests, "/session", attempt("other", 0))
	s.open()
	s.Click("#addresses button")
	s.WaitText("#findings h3", "Logins held back")
	s.CheckLooks("dashboard-address")
	s.Click("#findings .reset")
	s.WaitText("#findings h3", "Passes")
	s.expect(http.StatusOK, "/session", attempt("other", 1))
}

func TestAShadowLoginShowsNoRefusals(t *testing.T) {
	s := start(t, loginWith("shadow: true, policy: {backoff: {first: 1h}}"))
	for n := range 8 {
		s.expect(http.StatusOK, "/session", attempt("bob", n))
	}
	s.open()
	if row := s.WaitText("#accounts", "bob"); !strings.HasSuffix(strings.TrimSpace(row), "\t0") {
		t.Errorf("the ranking says %q", row)
	}
	s.Click("#accounts button")
	s.WaitText("#findings h3", "bob Would")
}

func TestAGivenKeyThatMayBeACredentialIsMasked(t *testing.T) {
	s := start(t, "  - {name: keys, key: given, rate: 1/hour}\napi: {listen: '127.0.0.1:0'}")
	for range 2 {
		answer, err := http.Post("http://"+s.Addr.API+"/v1/check", "application/json", strings.NewReader(`{"checks":[{"limit":"keys","key":"`+apiKey+`"}]}`))
		if err != nil {
			t.Fatal(err)
		}
		answer.Body.Close()
	}
	s.open()
	s.Click("#callers button")
	s.WaitText("#findings h3", "key_01…ghij Refused")
	s.Click("#findings .override")
	s.Type("#override-rate", "9/hour\n")
	s.WaitText("#findings", "allows 9/hour by an override with no end, with 8 of 9 left")
	if page := s.WaitText("#board", "key_01…ghij: 9/hour at keys"); strings.Contains(page, apiKey) {
		t.Errorf("the page shows the key:\n%s", page)
	}
	s.Click("#overrides .remove")
	s.WaitText("#findings h3", "Refused")
}

func TestBanningFromThePage(t *testing.T) {
	s := start(t, "")
	s.send(1, "/", nil)
	s.open()
	s.Type("#name", "127.0.0.1\n")
	s.Click("#findings .ban")
	s.Type("#ban-reason", "<b>scraping")
	s.Type("#ban-for", "1h\n")
	s.WaitText("#findings h3", "Banned")
	s.WaitText("#bans", "<b>scraping")
	s.expect(http.StatusForbidden, "/", nil)
	s.CheckLooks("dashboard-ban")
	s.Click("#bans .remove")
	s.WaitText("#findings h3", "Passes")

	s.Type("#ban-target", "0.0.0.0/0\n")
	s.WaitText("#bans-notice", "covers everyone")
	s.expect(http.StatusOK, "/", nil)
	s.Click("#bans-notice .confirm")
	s.WaitText("#bans", "0.0.0.0/0")
	s.expect(http.StatusForbidden, "/", nil)
}

func TestThePageSaysWhenTheServerIsGone(t *testing.T) {
	s := start(t, "")
	s.send(1, "/", nil)
	s.Visit(s.url)
	browsertest.Eval[string](s.Browser, "location.hash = 'token="+s.AdminToken()+"'") // as pasting the link does
	s.WaitText("#liveness", "Live")
	s.Type("#name", "127.0.0.1\n")
	s.WaitText("#findings h3", "Passes")
	s.Click("#pause")
	s.stop()
	s.WaitText("#liveness", "No answer")
	s.WaitText("#silence-alert", "started again at another address")
	s.Click("#findings .reset")
	s.WaitText("#look-up-notice", "The reset failed. The server did not answer.")
	s.Click("#sign-out")
	s.Type("#token", "anything\n")
	s.WaitText("#sign-in-error", "could not be checked")
	if s.Count("#board[hidden]") != 1 {
		t.Error("an unchecked token opened the board")
	}
}
