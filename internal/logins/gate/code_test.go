package gate_test

import (
	"fmt"
	"net/http"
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
