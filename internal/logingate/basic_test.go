package logingate_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/weir/weir/login"
)

func TestParallelValidBasicRequestsAllPass(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		job := s.stranger()
		if got := atOnce(50, func(int) int { return job.clone().basic("/private", "alice", right).Code }); got[http.StatusOK] != 50 {
			s.Errorf("statuses %v, want 50 times 200", got)
		}
		s.wantFailures("alice", 0)
	})
}

func TestBasicShortcutClosesWhileTheSourceIsRefused(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		owner := s.stranger()
		neighbour := owner.clone()
		owner.clone().basic("/private", "alice", right).want(http.StatusOK)
		for i := range 3 {
			neighbour.basic("/private", "alice", fmt.Sprint(i)).want(http.StatusUnauthorized)
		}
		neighbour.basic("/private", "alice", right).wantVerdict(login.Wait)
	})
}

func TestBasicEarnsTrustOnlyWhereItIsDemanded(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		signedIn := s.stranger()
		signedIn.login("Alice", right)
		for path, c := range map[string]*client{"/public": s.stranger(), "/private": signedIn} {
			if c.basic(path, "alice", "guess at "+path).want(http.StatusOK).deviceCookie() != "" || s.explain("alice", c.address).Source != login.Stranger {
				s.Errorf("any password earned trust at %s", path)
			}
		}
		s.wantFailures("alice", 2)

		browser := s.stranger()
		browser.cookies["theme"] = "dark"
		if browser.basic("/private?page=2", "alice", right).want(http.StatusOK).deviceCookie() == "" {
			s.Error("the right password earned no trust")
		}
	})
}

func TestNotFoundLocksNoValidClientOut(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		job := s.stranger()
		for range 50 {
			job.basic("/private/missing", "alice", right).want(http.StatusNotFound)
			s.clock.Advance(10 * time.Second)
		}
		job.basic("/private", "alice", right).want(http.StatusOK)
	})
}

func TestAmbiguousBasicIsRefused(t *testing.T) {
	s := newSite(t, appLogin, nil)
	for _, lines := range [][]string{
		{"Basic YTpi", "Basic Yzpk"}, {"Bearer x", "Basic YTpi"}, {"Basic  YTpi"}, {"basic\tYTpi"}, {"Basic YTpiYw"}, {"Basic YWI="},
	} {
		c := s.stranger()
		c.header["Authorization"] = lines
		if r := c.send("GET", "/private", "", ""); r.Code != http.StatusBadRequest {
			t.Errorf("%q got %d", lines, r.Code)
		}
	}
	s.wantChecked(0)
}

func TestRefusedFormDoesNotCostTheBasicLoginAroundIt(t *testing.T) {
	s := newSite(t, appLogin+"  - {name: staging, preset: basic}", nil)
	c := s.stranger()
	c.header.Set("Authorization", "Basic YTpi")
	c.send("POST", "/session", formType, "username=a&username=b").want(http.StatusBadRequest)
	if e, err := s.sets[0].Get("staging").Guard.Explain(t.Context(), login.Request{Account: "a"}); err != nil || e.Failures != 0 {
		t.Errorf("%d failures, %v", e.Failures, err)
	}
}
