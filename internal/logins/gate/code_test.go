package gate_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/login"
)

func TestOnlyTheCodeEarnsTrust(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		bob := s.stranger()
		if bob.login("bob", right).want(http.StatusSeeOther).deviceCookie() != "" || s.explain("bob", bob.address).Source != login.Stranger {
			s.Error("the password alone earned trust")
		}
		if bob.code(rightCode).want(http.StatusSeeOther).deviceCookie() == "" || s.explain("bob", bob.address).Source != login.KnownNetwork {
			s.Error("the code earned no trust")
		}
	})
}

func TestCodeBudgetOutlastsSessions(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		owner := s.stranger()
		owner.login("bob", right)
		owner.code(rightCode).want(http.StatusSeeOther)
		for i := range 11 {
			s.clock.Advance(time.Minute)
			thief := s.stranger()
			if thief.login("bob", right).want(http.StatusSeeOther); i < 10 {
				thief.code(fmt.Sprint(i)).want(http.StatusOK)
			} else {
				thief.code(rightCode).wantVerdict(login.Wait)
			}
		}
		owner.login("bob", right)
		owner.code(rightCode).want(http.StatusSeeOther)
	})
}

func TestCodeNeedsOnePendingSession(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		s.stranger().code(rightCode).want(http.StatusBadRequest)
		bob := s.stranger()
		bob.login("bob", right)
		for _, smuggled := range []string{"session=other", `session="a b"`, "x=1, session=other", "Sessio%6e=other"} {
			twice := bob.clone()
			twice.header.Set("Cookie", smuggled)
			twice.code(rightCode).want(http.StatusBadRequest)
		}
		bob.login("alice", "guess") // the app may have given the session to alice
		bob.code(rightCode).want(http.StatusBadRequest)
		s.wantChecked(2)
	})
}

func TestCodeFollowsASessionThatKeepsChanging(t *testing.T) {
	s := newSite(t, appLogin, nil)
	bob := s.stranger()
	bob.login("bob", right)
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", fmt.Sprint("session=", s.turn.Load()))
		w.WriteHeader(http.StatusOK)
	})
	bob.send("GET", "/code", "", "").want(http.StatusOK)
	bob.code("1").want(http.StatusOK)
	bob.code("2").want(http.StatusOK)
	s.wantFailures("bob", 2)
}

func TestAppIsAdvisedToAskAStrangerForMore(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		advice := ""
		s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			advice += r.Header.Get("X-Weir-Ask-Second-Factor") + ","
			s.ServeHTTP(w, r)
		})
		for range 6 {
			c := s.stranger()
			c.header.Set("X-Weir-Ask-Second-Factor", "forged")
			c.login("alice", "guess")
			s.clock.Advance(time.Minute)
		}
		if advice != ",,,,,true," {
			s.Errorf("the app was told %q, want true after five failures", advice)
		}
	})
}

func TestCodeByAnotherMethodIsCounted(t *testing.T) {
	s := newSite(t, appLogin, nil)
	bob := s.stranger()
	bob.login("bob", right)
	bob.send("PUT", "/code", formType, "code=1").want(http.StatusOK)
	s.wantFailures("bob", 1)
}

// onePath has the app take codes at the password's path, and prefer them to a password.
func onePath(t *testing.T, more string) *site {
	s := newSite(t, strings.Replace(appLogin, "{match: {method: POST, path: /code}}", "{pending: {redirects_to: /code}, "+more+"}\n    other_forms: true", 1), nil)
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("code") != "" {
			r.URL.Path = "/code"
		}
		s.ServeHTTP(w, r)
	})
	return s
}

func TestPasswordAndCodeAtOnePathSpendTheirOwnBudgets(t *testing.T) {
	for _, more := range []string{`code: "field:code"`, "match: {method: POST, path: /session}"} {
		s := onePath(t, more)
		send := func(c *client, body string) reply { return c.send("POST", "/session", formType, body) }
		owner := s.stranger()
		owner.login("bob", right).want(http.StatusSeeOther)
		if send(owner, "code="+rightCode).want(http.StatusSeeOther).deviceCookie() == "" {
			t.Error("the code earned no trust")
		}
		send(s.stranger(), "code=1").want(http.StatusBadRequest)

		thief := s.stranger()
		thief.login("bob", right).want(http.StatusSeeOther)
		send(thief, credentials("decoy", "x")+"&code=1").want(http.StatusBadRequest)
		send(thief, "username=decoy&code=1").want(http.StatusBadRequest)
		send(thief, "code=&code=1").want(http.StatusBadRequest)
		for i := range 10 {
			send(thief, []string{"", "username=bob&", credentials("bob", right) + "&"}[i%3]+fmt.Sprint("code=", i)).want(http.StatusOK)
		}
		send(thief, "code="+rightCode).wantVerdict(login.Wait)
		s.stranger().login("bob", right).want(http.StatusSeeOther)

		thief.login("decoy", "x").want(http.StatusOK) // the app's session still waits for bob's code
		send(thief, credentials("decoy", "x")+"&code=1").want(http.StatusBadRequest)
	}
}

func TestPasswordAndCodeInOneRequest(t *testing.T) {
	const policy = `logins: [{name: app, match: {path: /session}, account: "field:username", password: "field:password",
  success: {json: {ok: true}}, second_factor: {code: "field:otp", pending: {json: {need: otp}}}}]`
	s := newSite(t, policy, nil)
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("password") != right:
			fmt.Fprint(w, `{"ok":false}`)
		case r.FormValue("otp") != rightCode:
			fmt.Fprint(w, `{"ok":false,"need":"otp"}`)
		default:
			fmt.Fprint(w, `{"ok":true}`)
		}
	})
	try := func(c *client, password string, code any) reply {
		s.clock.Advance(20 * time.Second)
		return c.send("POST", "/session", formType, fmt.Sprint(credentials("bob", password), "&otp=", code))
	}
	owner := s.stranger()
	if try(owner, right, "").deviceCookie() != "" || try(owner, right, rightCode).deviceCookie() == "" {
		t.Error("want trust for the password with the code, and not without it")
	}
	for i := range 5 { // these spend the passwords' budget, and leave the codes' whole
		try(s.stranger(), "guess", i).want(http.StatusOK)
	}
	thief := s.stranger()
	for i := range 10 {
		try(thief, right, i).want(http.StatusOK)
	}
	try(thief, right, rightCode).wantVerdict(login.Wait)
	try(thief, right, "").want(http.StatusOK)
	try(owner, right, rightCode).want(http.StatusOK)
	s.wantFailures("bob", 15)
}
