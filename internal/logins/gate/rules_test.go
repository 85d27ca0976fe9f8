package gate_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/login"
)

func TestWaitsDoubleAndAreTrue(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		guesser := s.stranger()
		for i := range 3 {
			guesser.login("alice", fmt.Sprint("guess", i)).want(http.StatusOK)
		}
		for _, wait := range []time.Duration{time.Second, 2 * time.Second} {
			s.clock.Advance(wait - time.Second)
			for range 20 { // neither retries nor the right password move the deadline
				if got := guesser.login("alice", right).wantVerdict(login.Wait).wait(); got != time.Second {
					s.Fatalf("told to wait %s, want 1s", got)
				}
			}
			s.clock.Advance(time.Second)
			guesser.login("alice", wait.String()).want(http.StatusOK)
		}
		if body := guesser.login("alice", right).wantVerdict(login.Wait).Body.String(); !strings.Contains(body, `"challenge_for":900`) {
			s.Errorf("no word of the challenge to come in %s", body)
		}
		s.clock.Advance(time.Minute)
		guesser.login("alice", right).wantVerdict(login.Challenge)
		s.wantChecked(5)
	})
}

func TestAttemptIsReservedBeforeTheAppSeesIt(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.wantFailures("alice", 1)
			s.ServeHTTP(w, r)
		})
		s.stranger().login("alice", right).want(http.StatusSeeOther)
		s.wantFailures("alice", 0)

		s.handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}) // never answers
		s.stranger().login("alice", right)
		s.wantFailures("alice", 1)
	})
}

func TestSpentBudgetStopsTheRightPasswordButNoKnownClient(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		owner := s.stranger()
		owner.login("alice", right).want(http.StatusSeeOther)
		s.exhaust("alice")
		s.wantChecked(21)
		s.stranger().login("alice", right).wantVerdict(login.Wait)
		s.stranger().basic("/private", "alice", right).wantVerdict(login.Wait)
		s.wantChecked(21)

		owner.moved().login("alice", right).want(http.StatusSeeOther)
		clear(owner.cookies)
		owner.login("alice", right).want(http.StatusSeeOther)
		if log := s.log.String(); strings.Count(log, `msg="account under attack" login=app account=alice`) != 1 {
			s.Errorf("want one event for the attack in:\n%s", log)
		}
	})
}

func TestKnownDeviceLogsInFromAnExhaustedOffice(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		colleague := s.stranger()
		sprayer := colleague.clone()
		colleague.login("alice", right).want(http.StatusSeeOther)
		for i := range 20 {
			sprayer.login(fmt.Sprint("user", i), "guess").want(http.StatusOK)
		}
		sprayer.login("bob", "guess").wantVerdict(login.Challenge)
		colleague.login("alice", right).want(http.StatusSeeOther)
	})
}

func TestRealAndInventedNamesGetTheSameAnswers(t *testing.T) {
	random := regexp.MustCompile(`[0-9a-f]{24,}|expires=\d+`)
	for _, accept := range []string{"text/html", "application/json"} {
		onBothStores(t, appLogin, func(s *site) {
			s.stranger().login("alice", right).want(http.StatusSeeOther)
			s.clock.Advance(time.Hour)
			guesser, statuses := s.stranger(), ""
			guesser.header.Set("Accept", accept)
			for i := range 12 {
				told := func(name string) string {
					r := guesser.login(name, fmt.Sprint("guess", i))
					return random.ReplaceAllString(fmt.Sprint(r.Code, r.Header(), r.Body), "")
				}
				actual, invented := told("alice"), told("zelda")
				if statuses += actual[:4]; actual != invented {
					s.Fatalf("try %d:\n%s\n%s", i, actual, invented)
				}
				s.clock.Advance(time.Duration(i) * 100 * time.Millisecond)
			}
			if !strings.Contains(statuses, "429") {
				s.Errorf("nothing was refused: %s", statuses)
			}
		})
	}
}

func TestSpellingsAndEncodingsShareABudget(t *testing.T) {
	const multipart = "--b\r\nContent-Disposition: form-data; name=\"username\"\r\n\r\nbob\r\n" +
		"--b\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\nguess\r\n--b--\r\n"
	onBothStores(t, appLogin, func(s *site) {
		for _, name := range []string{"Bob", " bob", "ｂｏｂ"} {
			s.stranger().login(name, "guess").want(http.StatusOK)
		}
		s.clock.Advance(time.Minute)
		s.stranger().send("POST", "/session", "multipart/form-data; boundary=b", multipart).want(http.StatusOK)
		s.stranger().send("POST", "/session", "application/json", `{"username":"b\u006fb","password":"guess"}`).want(http.StatusOK)
		s.stranger().basic("/private", "bob", "guess").want(http.StatusUnauthorized)
		s.stranger().send("POST", "//SESSION;x/", formType, credentials("bob", "guess")).want(http.StatusOK)
		s.wantFailures("bob", 7)
	})
}

func TestLookAlikeAccountEarnsNoTrust(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		impostor := s.stranger()
		impostor.login("Alice", right).want(http.StatusSeeOther)
		s.exhaust("alice")
		impostor.login("alice", "guess").wantVerdict(login.Wait)
		impostor.login("Alice", right).want(http.StatusSeeOther)
	})
}

func TestStalePasswordCountsOnce(t *testing.T) {
	const stale = "last-year's-password"
	onBothStores(t, appLogin, func(s *site) {
		phone := s.stranger()
		for range 1000 {
			phone.basic("/private", "alice", stale)
			s.clock.Advance(time.Second)
		}
		s.wantFailures("alice", 1)
		if checked := s.checked.Load(); checked < 17 || checked > 18 {
			s.Errorf("%d tries were forwarded in 1,000 s, want one a minute", checked)
		}
		phone.basic("/private", "alice", right).want(http.StatusOK)
		if log := s.log.String(); log == "" || strings.Contains(log, "last-year") {
			s.Errorf("want refusals and no password in the log:\n%s", log)
		}
	})
}

func TestStoreHoldsNoNameOrPassword(t *testing.T) {
	s := newSite(t, appLogin, redistest.Start(t))
	bob := s.stranger()
	bob.login("alice", "hunter2-guess")
	bob.login("bob", right).want(http.StatusSeeOther)
	s.redis.Do("CONFIG", "SET", "rdbcompression", "no")
	dump := ""
	for _, key := range s.redis.Keys() {
		dump += fmt.Sprint(key, s.redis.Do("DUMP", key))
	}
	if dump == "" {
		t.Fatal("Redis holds nothing")
	}
	for _, text := range []string{"alice", "hunter2", right, bob.cookies["session"]} {
		if strings.Contains(dump, text) {
			t.Errorf("Redis holds %q", text)
		}
	}
}

func TestSolvedChallengeAdmitsOneAttemptAtOneAccount(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		for i := range 20 {
			s.stranger().login([]string{"alice", "bob"}[i%2], "guess").want(http.StatusOK)
			s.clock.Advance(15 * time.Second)
		}
		s.clock.Advance(time.Minute)
		solver := s.stranger()
		refusal := solver.login("alice", "guess")
		if solver.solve(refusal); refusal.wait() < time.Minute {
			s.Errorf("the challenge states a wait of %s until none is needed", refusal.wait())
		}
		solver.login("bob", "guess").wantVerdict(login.Challenge)

		var copies []*client
		for range 20 {
			copies = append(copies, solver.moved())
		}
		if got := atOnce(20, func(i int) int { return copies[i].login("alice", fmt.Sprint(i)).Code }); got[http.StatusOK] != 1 {
			s.Errorf("statuses %v, want one attempt admitted", got)
		}
	})
}

func TestRevocationEndsDevicesAndNetworks(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		thief := s.stranger()
		thief.login("alice", right).want(http.StatusSeeOther)
		s.exhaust("alice")
		s.must(s.entry().Guard.Revoke(s.Context(), "alice"))
		thief.login("alice", "guess").wantVerdict(login.Wait)
	})
}

func TestFullTablesAskNewStrangersForAChallenge(t *testing.T) {
	s := newSite(t, "store: {memory_cap: 64KiB}"+appLogin, nil)
	owner := s.stranger()
	owner.login("alice", right).want(http.StatusSeeOther)
	s.exhaust("bob")
	for i := 0; s.stranger().login(fmt.Sprint("invented", i), "guess").Code == http.StatusOK; i++ {
		if i > 20_000 {
			t.Fatal("the tables never filled")
		}
	}
	owner.login("alice", right).want(http.StatusSeeOther)
	s.stranger().login("bob", right).wantVerdict(login.Wait)
	newcomer := s.stranger()
	newcomer.solve(newcomer.login("Alice", right))
	newcomer.login("Alice", right).want(http.StatusSeeOther)
}

func TestOutageLiftsNoBudgetAndSpendsNoPass(t *testing.T) {
	s := newSite(t, appLogin, redistest.Start(t))
	pass, err := s.entry().Guard.IssuePass(t.Context(), "alice")
	s.must(err)
	s.redis.Kill()
	for range 40 {
		s.stranger().login("alice", "guess")
	}
	s.wantChecked(2 * 5) // each gate counts alone
	s.stranger().send("POST", s.entry().PassLink(pass.Token), "", "").want(http.StatusServiceUnavailable)
}

func TestShadowRefusesNobodyAndLearns(t *testing.T) {
	onBothStores(t, appLogin+"    shadow: true\n    block: {path: /old}", func(s *site) {
		c := s.stranger()
		for i := range 30 {
			c.login("alice", fmt.Sprint(i)).want(http.StatusOK)
		}
		c.send("POST", "/session", formType, "username=a&username=b").want(http.StatusOK)
		c.send("GET", "/old", "", "").want(http.StatusOK)
		c.code("0").want(http.StatusOK)
		if c.login("alice", right).deviceCookie() == "" || s.explain("alice", c.address).Source != login.KnownNetwork {
			s.Error("the device or the network was not learned")
		}
	})
}

func TestUndeclaredProxyEarnsNoKnownNetwork(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		for _, name := range []string{"X-Forwarded-For", "Forwarded", "X-Real-Ip", "X-Forwarded-Proto"} {
			balancer := s.stranger()
			balancer.header.Set(name, "192.0.2.1")
			if balancer.login("alice", right).deviceCookie() == "" || s.explain("alice", balancer.address).Source != login.Stranger {
				s.Errorf("with %s, want a known device and no known network", name)
			}
		}
	})
}

func TestCookiesAreSecureOnlyOnHTTPS(t *testing.T) {
	s := newSite(t, "trusted_proxies: [10.0.0.1]"+appLogin, nil)
	for _, test := range []struct{ site, peer, proto, ending string }{
		{"http://example.com", "192.0.2.1", "", "HttpOnly; SameSite=Lax"},
		{"http://example.com", "192.0.2.1", "https", "HttpOnly; SameSite=Lax"},
		{"http://example.com", "10.0.0.1", "https", "HttpOnly; Secure; SameSite=Lax"},
		{"https://example.com", "192.0.2.1", "", "HttpOnly; Secure; SameSite=Lax"},
	} {
		c := s.stranger()
		c.address = test.peer
		c.header.Set("X-Forwarded-Proto", test.proto)
		r := c.send("POST", test.site+"/session", formType, credentials("alice", right))
		if !strings.HasSuffix(r.deviceCookie(), "Path=/; Max-Age=15552000; "+test.ending) || r.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%+v: %v", test, r.Header())
		}
	}
}
