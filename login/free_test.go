package login_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/login"
)

// Some passwords cost nothing: stale ones, and Basic ones that are verified or charged.
// These tests see to it that such a password never gets by where others are refused,
// for then every refusal would be a free guess.

// Of a thousand guesses sent at once, all may find the gate open. The right one must
// then queue with the rest.
func TestTheRightBasicPasswordDoesNotOvertakeABurst(t *testing.T) {
	for name, c := range map[string]struct {
		first  login.Outcome
		rivals func(*world)
	}{
		"verified, behind the source's guesses": {login.Success, func(w *world) { w.fail(alice(home), 3) }},
		"charged, behind the source's guesses":  {login.Unclear, func(w *world) { w.fail(alice(home), 2) }},
		"charged, behind strangers' guesses": {login.Unclear, func(w *world) {
			for range 4 {
				w.allowed(alice(w.fresh()))
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w, st := spiedOn(t)
			client := basic(alice(home), right)
			w.finish(w.allowed(client), c.first)
			w.allowed(client)
			st.rivals = func() { c.rivals(w) }
			equal(w, "verdict", w.begin(client).Verdict, login.Wait)
		})
	}
}

func TestNoPasswordIsFreeAtFullTables(t *testing.T) {
	w := inMemory(t, login.Options{MemoryCap: 64 << 10})
	w.finish(w.allowed(basic(alice(home), right)), login.Unclear)
	for i := range 2000 {
		if attempt := w.begin(login.Request{Account: fmt.Sprint("invented", i), Address: w.fresh()}); attempt.Verdict == login.Allow {
			w.finish(attempt, login.Failure)
		}
	}
	w.Advance(10 * time.Minute)
	for i := range 200 {
		from := alice(w.fresh())
		from.Account += fmt.Sprint(i)
		if w.begin(basic(from, guess(i))).Reason == login.TablesCrowded {
			w.refused(basic(alice(home), right), login.Challenge, time.Minute, login.TablesCrowded)
			return
		}
	}
	t.Fatal("the tables never filled")
}

// The owner's typo is close to the password, and may even become it.
func TestARefusedNeighbourCannotLookForStalePasswords(t *testing.T) {
	byDefault(t, func(w *world) {
		typo, other := typing(alice(home), "correct horde"), typing(alice(home), guess(0))
		w.fail(typo, 1)
		for i, want := range []login.Verdict{login.Challenge, login.Wait} {
			w.failFromMany("alice", 9+i)
			equal(w, "verdict", w.begin(other).Verdict, want)
			equal(w, "the typo", w.begin(typo).Decision, w.begin(other).Decision)
		}
	})
}

func TestAStalePasswordSpendsTheChallengeThatItNeeds(t *testing.T) {
	byDefault(t, func(w *world) {
		r := typing(alice(home), "last year's")
		w.fail(r, 1)
		w.failFromMany("alice", 9)
		r.Challenge = "solved"
		w.allowed(r)
		equal(w, "the budget", w.left(r, "stranger-budget"), 10)
		equal(w, "a replay", w.begin(typing(r, guess(0))).Verdict, login.Challenge)
	})
}

func TestAllThreeStalePasswordsAreForwardedAtOnce(t *testing.T) {
	byDefault(t, func(w *world) {
		for i := range 3 {
			w.fail(typing(alice(home), guess(i)), 1)
		}
		w.allowed(typing(alice(home), guess(0)))
	})
}
