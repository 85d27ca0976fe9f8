package login_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/weir/weir/login"
)

func TestAStalePasswordIsCountedOnce(t *testing.T) {
	atLength(t, func(w *world) {
		phone := typing(alice(home), "last year's")
		forwarded := 0
		for range 1000 {
			if attempt := w.begin(phone); attempt.Verdict == login.Allow {
				w.finish(attempt, login.Failure)
				forwarded++
			} else {
				equal(w, "reason", attempt.Reason, login.StalePassword)
			}
			w.Advance(6 * time.Second)
		}
		equal(w, "forwarded in 100 minutes", forwarded, 101)
		equal(w, "the account's failures", w.explain(phone).Failures, 1)
		equal(w, "the source's failures", w.explain(phone).SourceFailures, 1)
		w.logIn(typing(phone, right), login.Stranger)
	})
}

func TestWhatIsNotAStalePassword(t *testing.T) {
	byDefault(t, func(w *world) {
		counted := func(what string, r login.Request, outcome login.Outcome, want bool) {
			w.Helper()
			w.Advance(time.Minute)
			before := w.explain(r).Failures
			w.finish(w.allowed(vouched(r)), outcome)
			equal(w, what+" is counted", w.explain(r).Failures > before, want)
		}
		for i := range 4 {
			counted("a new password", typing(alice(home), guess(i)), login.Failure, true)
		}
		counted("the third last", typing(alice(home), guess(1)), login.Failure, false)
		counted("the fourth last", typing(alice(home), guess(0)), login.Failure, true)
		counted("another source's", typing(alice(cafe), guess(0)), login.Failure, true)
		counted("another spelling's", login.Request{Account: "Alice", Address: cafe, Password: guess(0)}, login.Failure, true)
		w.Advance(day)
		counted("yesterday's", typing(alice(home), guess(0)), login.Failure, true)
		for range 2 {
			counted("no password", alice(home), login.Failure, true)
			counted("one that was never reported wrong", typing(alice(cafe), right), login.Unclear, true)
		}
	})
}

func TestAStalePasswordThatBecomesRight(t *testing.T) {
	byDefault(t, func(w *world) {
		w.logIn(alice(home), login.Stranger)
		r := typing(alice(home), "the new one")
		w.fail(r, 1)
		equal(w, "parallel repeats", len(w.together(20, func(int) login.Request { return r })), 1)
		w.Advance(time.Minute)
		for range 3 {
			w.logIn(r, login.KnownNetwork)
		}
		equal(w, "the source's failures", w.explain(r).SourceFailures, 0)
	})
}

func TestAPasswordChangeEndsStalePasswords(t *testing.T) {
	byDefault(t, func(w *world) {
		r := typing(alice(home), "the next one")
		w.fail(r, 1)
		w.fail(r, 1)
		equal(w, "before", w.explain(r).Reason, login.StalePassword)
		w.must(w.guard().Revoke(w.Context(), "alice"))
		equal(w, "after", w.explain(r).Verdict, login.Allow)
	})
}

func TestFiftyValidBasicRequestsAtOnceAllPass(t *testing.T) {
	byDefault(t, func(w *world) {
		for name, from := range map[string]func() netip.Addr{"one": func() netip.Addr { return home }, "many": w.fresh} {
			request := func(int) login.Request { return basic(login.Request{Account: name, Address: from()}, right) }
			attempts := w.together(50, request)
			equal(w, "in flight from "+name, len(attempts), 50)
			equal(w, "reservations", w.explain(request(0)).Failures, 1)
			parallel(len(attempts), func(i int) { w.finish(attempts[i], login.Success) })

			w.Advance(time.Hour)
			parallel(50, func(i int) { w.finish(w.begin(request(i)), login.Success) })
			equal(w, "failures", w.explain(request(0)).Failures, 0)
		}
	})
}

func TestVerifiedBasicCredentialsNeedNoReservation(t *testing.T) {
	byDefault(t, func(w *world) {
		client := basic(alice(home), right)
		reserves := func(what string, r login.Request, want bool) {
			w.Helper()
			before := w.explain(r).Failures
			attempt := w.allowed(r)
			equal(w, what+" reserves", w.explain(r).Failures > before, want)
			equal(w, what+" is verified", attempt.Verified(), !want)
			w.finish(attempt, login.Success)
		}
		reserves("the first", client, true)
		w.Advance(5*time.Minute - time.Second)
		reserves("a verified one", client, false)
		reserves("another password", basic(alice(home), "a token"), true)
		reserves("another network", basic(alice(cafe), right), true)
		reserves("a form", typing(alice(home), right), true)
		w.Advance(time.Second)
		reserves("one after five minutes", client, true)
		w.finish(w.allowed(client), login.Failure)
		reserves("one after a 401", client, true)
		w.must(w.guard().Revoke(w.Context(), "alice"))
		reserves("one after a revocation", client, true)
	})
}

func TestTheBasicShortcutClosesWhileTheSourceIsRefused(t *testing.T) {
	byDefault(t, func(w *world) {
		w.logIn(basic(alice(home), right), login.Stranger)
		for i := range 3 {
			w.fail(basic(alice(home), guess(i)), 1)
		}
		w.refused(basic(alice(home), right), login.Wait, time.Second, login.SourceDelayed)

		w.allowed(basic(alice(w.fresh()), "in flight"))
		w.fail(alice(cafe), 3)
		w.refused(basic(alice(cafe), "in flight"), login.Wait, time.Second, login.SourceDelayed)
	})
}

func TestACoalescedGuessIsNotRefundedByANeutralAnswer(t *testing.T) {
	byDefault(t, func(w *world) {
		w.finish(w.allowed(basic(alice(cafe), "alone")), login.Neutral)
		equal(w, "failures after a lone neutral answer", w.explain(alice(cafe)).Failures, 0)

		for i, riderFirst := range []bool{true, false} {
			r := basic(alice(cafe), guess(i))
			leader, follower := w.allowed(r), w.allowed(r)
			if riderFirst {
				w.finish(follower, login.Failure)
			}
			w.finish(leader, login.Neutral)
			if !riderFirst {
				w.finish(follower, login.Failure)
			}
			equal(w, "failures", w.explain(r).Failures, i+1)
		}
	})
}

func TestAValidClientThatMeetsOnly404sPaysOnce(t *testing.T) {
	for _, outcome := range []login.Outcome{login.Neutral, login.Unclear} {
		byDefault(t, func(w *world) {
			client := basic(alice(home), right)
			for range 40 {
				first, second := w.allowed(client), w.allowed(client)
				w.finish(first, outcome)
				w.finish(second, outcome)
				w.Advance(30 * time.Minute)
			}
			equal(w, fmt.Sprint("failures for ", outcome), w.explain(client).Failures, 1)
		})
	}
}

func TestOneSolvedChallengeAdmitsOneAttempt(t *testing.T) {
	byDefault(t, func(w *world) {
		laptop := with(alice(home), w.logIn(alice(home), login.Stranger))
		w.fail(laptop, 5)
		w.failFromMany("alice", 10)
		answer := func(r login.Request, id string) login.Request {
			r.Challenge = id
			return r
		}
		admitted := w.together(20, func(int) login.Request { return answer(alice(w.fresh()), "first") })
		if len(admitted) != 1 {
			w.Fatalf("%d attempts were admitted", len(admitted))
		}
		w.finish(admitted[0], login.Success)
		equal(w, "a stranger's replay", w.begin(answer(alice(cafe), "first")).Verdict, login.Challenge)
		equal(w, "a known device's replay", w.begin(answer(laptop, "first")).Verdict, login.Challenge)
		w.allowed(answer(laptop, "second"))
		w.Advance(9 * time.Minute)
		equal(w, "a replay of the device's", w.begin(answer(alice(cafe), "second")).Verdict, login.Challenge)
	})
}

func TestARefusalDoesNotSpendAChallenge(t *testing.T) {
	byDefault(t, func(w *world) {
		w.fail(alice(cafe), 5)
		r := alice(cafe)
		r.Challenge = "solved"
		w.refused(r, login.Wait, 57*time.Second, login.TooFast)
		w.Advance(57 * time.Second)
		w.allowed(r)
	})
}
