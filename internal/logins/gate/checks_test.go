package gate_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/login"
)

func TestOtherChecksAreChargedToTheAccountThatIsSignedIn(t *testing.T) {
	s := newSite(t, appLogin+`
    other_checks:
      - {match: {method: POST, path: /password}, success: {status: 204}}
      - {match: {method: POST, path: /activate}, key: "field:token"}
`, nil)
	owner, insider := s.stranger(), s.stranger()
	owner.login("bob", right)
	owner.code(rightCode).want(http.StatusSeeOther)
	insider.login("alice", right).want(http.StatusSeeOther)
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("old") == right {
			w.WriteHeader(http.StatusNoContent)
		} else {
			w.WriteHeader(http.StatusOK)
		}
	})
	change := func(c *client, old any) reply { return c.send("POST", "/password", formType, fmt.Sprint("old=", old)) }

	if change(owner, right).want(http.StatusNoContent).deviceCookie() != "" {
		t.Error("a request without a name earned trust")
	}
	change(owner, "typo").want(http.StatusOK)
	s.wantFailures("bob", 1)

	insider.cookies["session"] = owner.cookies["session"] // stolen, and sent beside the thief's own cookies
	for i := range 3 {
		change(insider, i).want(http.StatusOK)
	}
	for _, accept := range []string{"application/json", "text/html"} {
		refused := insider.clone()
		refused.header.Set("Accept", accept)
		if body := change(refused, right).want(http.StatusTooManyRequests).Body.String(); !strings.Contains(body, "sign out and in again") {
			t.Errorf("the refusal shows no way out: %s", body)
		}
	}
	s.wantFailures("alice", 0)
	s.wantFailures("(unknown session)", 3)
	change(owner, right).want(http.StatusNoContent)

	activate := func(body string) reply { return insider.send("POST", "/activate", formType, body) }
	for range 3 {
		activate("token=mailed-secret").want(http.StatusOK)
	}
	activate("token=MAILED-secret").wantVerdict(login.Wait)
	activate("token=another").want(http.StatusOK)
	activate("resend=1").want(http.StatusOK)
	if strings.Contains(s.log.String(), "mailed-secret") {
		t.Error("the log holds a token")
	}
}
