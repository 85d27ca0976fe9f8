package gate_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/login"
)

// withSlowApp runs a test on one gate, whose app takes 300 ms and gives up when its request is cancelled.
func withSlowApp(t *testing.T, test func(s *site)) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, appLogin, nil)
		s.gates[1] = s.gates[0]
		s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-time.After(300 * time.Millisecond):
				s.ServeHTTP(w, r)
			case <-r.Context().Done():
			}
		})
		test(s)
	})
}

// doubleClick sends a request, drops it after 150 ms, and returns the answer to a second one.
func (c *client) doubleClick(send func(c *client) reply) reply {
	first := c.clone()
	ctx, cancel := context.WithCancel(c.ctx)
	first.ctx = ctx
	go send(first)
	time.Sleep(150 * time.Millisecond)
	cancel()
	return send(c)
}

func TestDoubleClickCostsNoMoreThanOne(t *testing.T) {
	withSlowApp(t, func(s *site) {
		owner := s.stranger()
		with := func(password string) func(*client) reply {
			return func(c *client) reply { return c.login("alice", password) }
		}
		owner.doubleClick(with("typo")).want(http.StatusOK)
		owner.doubleClick(with("tpyo")).want(http.StatusOK)
		s.wantFailures("alice", 2)
		for range 13 { // a third reservation starts a delay, which the second click must not meet
			if owner.doubleClick(with(right)).want(http.StatusSeeOther).deviceCookie() == "" {
				s.Fatal("the browser did not become a known device")
			}
		}
		s.wantFailures("alice", 2)
	})
}

func TestDoubleClickSpendsOneChallengeAndKeepsTheSecondSession(t *testing.T) {
	withSlowApp(t, func(s *site) {
		bob := s.stranger()
		for i := range 5 {
			bob.login("bob", fmt.Sprint(i)).want(http.StatusOK)
			s.clock.Advance(time.Minute)
		}
		bob.solve(bob.login("bob", right))
		bob.doubleClick(func(c *client) reply { return c.login("bob", right) }).want(http.StatusSeeOther)
		bob.doubleClick(func(c *client) reply { return c.code("0") }).want(http.StatusOK)
		if bob.doubleClick(func(c *client) reply { return c.code(rightCode) }).want(http.StatusSeeOther).deviceCookie() == "" {
			s.Error("the browser did not become a known device")
		}
		s.wantFailures("bob", 6)
	})
}

func TestOnlyIdenticalAttemptsShareAReservation(t *testing.T) {
	withSlowApp(t, func(s *site) {
		owner := s.stranger()
		got := atOnce(30, func(i int) int {
			boundary := fmt.Sprint("b", i)
			body := strings.ReplaceAll("--B\r\nContent-Disposition: form-data; name=username\r\n\r\nalice\r\n"+
				"--B\r\nContent-Disposition: form-data; name=password\r\n\r\n"+right+"\r\n--B--\r\n", "--B", "--"+boundary)
			return owner.clone().send("POST", "/session", "multipart/form-data; boundary="+boundary, body).Code
		})
		if got[http.StatusSeeOther] != 30 {
			s.Errorf("statuses %v, want 30 successes", got)
		}

		guesser := s.stranger()
		atOnce(30, func(int) int { return guesser.clone().login("bob", "guess").Code })
		s.wantFailures("bob", 1)
		s.wantChecked(30 + 3) // the guess, its second click, and a stale password's one try a minute

		guesser = s.stranger()
		atOnce(30, func(i int) int {
			return guesser.clone().send("POST", "/session", formType, fmt.Sprint(credentials("zelda", "guess"), "&tenant=", i)).Code
		})
		s.wantChecked(33 + 3)
		guesser.login("zelda", "another").wantVerdict(login.Wait)
	})
}

func TestCodesThatDifferOnlyInAHeaderAreChargedApart(t *testing.T) {
	withSlowApp(t, func(s *site) {
		bob := s.stranger()
		bob.login("bob", right)
		for header, want := range map[string]int{"X-Otp": 2, "X-Request-Id": 1} {
			before := s.explain("bob", "").Failures
			atOnce(2, func(i int) int {
				c := bob.clone()
				c.header.Set(header, fmt.Sprint(i))
				return c.code("").Code
			})
			s.wantFailures("bob", before+want)
		}
	})
}

func TestAbandonedLoginIsAwaitedForALimitedTime(t *testing.T) {
	withSlowApp(t, func(s *site) {
		s.handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		c, start := s.stranger(), time.Now()
		ctx, cancel := context.WithTimeout(c.ctx, time.Second)
		defer cancel()
		c.ctx = ctx
		if c.login("alice", right); time.Since(start) != 31*time.Second {
			s.Errorf("the request was kept for %s", time.Since(start))
		}
		s.wantFailures("alice", 1)
	})
}
