package login_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/login"
)

func TestReservingIsAllOrNothing(t *testing.T) {
	byDefault(t, func(w *world) {
		w.failFromMany("alice", 20)
		for range 30 {
			equal(w, "verdict", w.begin(vouched(alice(cafe))).Verdict, login.Wait)
		}
		equal(w, "the source's budget", w.left(alice(cafe), "source-budget"), 20)
		equal(w, "the source's failures", w.explain(alice(cafe)).SourceFailures, 0)
	})
}

func TestAReportGivesBackOnlyItsOwnReservation(t *testing.T) {
	for outcome, failures := range map[login.Outcome]int{
		login.Success: 2, login.SecondFactor: 2, login.Neutral: 2, login.Failure: 3, login.Unclear: 3, "": 3,
	} {
		t.Run(string(outcome), func(t *testing.T) {
			byDefault(t, func(w *world) {
				w.fail(alice(cafe), 2)
				r := alice(cafe)
				r.Relayed = true // so that the source stays a stranger
				if attempt := w.allowed(r); outcome != "" {
					w.finish(attempt, outcome)
				}
				equal(w, "the source's failures", w.explain(r).SourceFailures, failures)
				equal(w, "the account's failures", w.explain(r).Failures, failures)
				equal(w, "delayed", w.explain(r).Verdict == login.Wait, failures == 3)
				for budget, size := range map[string]int{"stranger-budget": 20, "stranger-pace": 5, "source-budget": 20} {
					equal(w, budget, w.left(r, budget), size-failures)
				}
			})
		})
	}
}

func TestSuccessClearsATrustedDelayAndNothingElse(t *testing.T) {
	byDefault(t, func(w *world) {
		laptop := with(alice(home), w.logIn(alice(home), login.Stranger))
		w.fail(alice(cafe), 2)
		w.fail(alice(home), 2)
		w.fail(laptop, 2)

		w.finish(w.allowed(laptop), login.Neutral)
		equal(w, "the device after a neutral answer", w.explain(laptop).SourceFailures, 2)
		w.logIn(laptop, login.KnownDevice)
		equal(w, "the device", w.explain(laptop).SourceFailures, 0)
		equal(w, "its network", w.explain(alice(home)).SourceFailures, 2)
		w.logIn(alice(home), login.KnownNetwork)
		equal(w, "the network", w.explain(alice(home)).SourceFailures, 0)
		equal(w, "a stranger", w.explain(alice(cafe)).SourceFailures, 2)
		for budget, want := range map[string]int{"token-budget": 8, "device-budget": 13, "network-budget": 8, "stranger-budget": 18} {
			equal(w, budget, w.left(laptop, budget), want)
		}
	})
}

func TestOnlyTheFirstReportCounts(t *testing.T) {
	byDefault(t, func(w *world) {
		w.fail(alice(w.fresh()), 2)
		attempt := w.allowed(alice(cafe))
		var accepted atomic.Int32
		parallel(20, func(int) {
			if _, err := w.report(attempt, login.Neutral); err == nil {
				accepted.Add(1)
			} else if !errors.Is(err, login.ErrSpent) {
				w.Error(err)
			}
		})
		equal(w, "reports accepted", accepted.Load(), 1)
		equal(w, "the budget", w.left(alice(cafe), "stranger-budget"), 18)

		failed, late := w.allowed(alice(cafe)), w.allowed(alice(cafe))
		w.finish(failed, login.Failure)
		for _, attempt := range []*login.Attempt{failed, late} {
			result, err := w.report(attempt, login.Success)
			equal(w, "error", err, login.ErrSpent)
			equal(w, "device", result.Device, "")
			w.Advance(5 * time.Minute)
		}
		equal(w, "the budget", w.left(alice(cafe), "stranger-budget"), 16)
		equal(w, "lane", w.explain(alice(cafe)).Lane, login.Stranger)
	})
}

func TestALateSuccessDoesNotShortenAWait(t *testing.T) {
	byDefault(t, func(w *world) {
		w.logIn(alice(home), login.Stranger)
		slow := w.allowed(alice(home))
		w.fail(alice(home), 3)
		w.refused(alice(home), login.Wait, 2*time.Second, login.SourceDelayed)
		w.finish(slow, login.Success)
		w.refused(alice(home), login.Wait, 2*time.Second, login.SourceDelayed)
		equal(w, "the failures left", w.explain(alice(home)).SourceFailures, 3)
	})
}

func TestOverlappingSuccessesLeaveNothingBehind(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		w := inMemory(t, login.Options{})
		var attempts []*login.Attempt
		for range order {
			attempts = append(attempts, w.allowed(alice(cafe)))
			w.Advance(time.Millisecond)
		}
		for _, i := range order {
			w.finish(attempts[i], login.SecondFactor)
		}
		e := w.explain(alice(cafe))
		equal(w, fmt.Sprint("failures after ", order), e.Failures+e.SourceFailures, 0)
		equal(w, fmt.Sprint("the budget after ", order), w.left(alice(cafe), "stranger-budget"), 20)
	}
}

func TestASuccessIsReportedAfterTheClientHangsUp(t *testing.T) {
	byDefault(t, func(w *world) {
		ctx, cancel := context.WithCancel(w.Context())
		cancel()
		_, err := w.allowed(alice(home)).Finish(ctx, login.Success)
		w.must(err)
		equal(w, "failures", w.explain(alice(home)).Failures, 0)
	})
}

func TestWithNoBudgetTheRightPasswordIsRefusedLikeAnyOther(t *testing.T) {
	byDefault(t, func(w *world) {
		w.failFromMany("alice", 20)
		owner, guesser := w.begin(vouched(typing(alice(home), right))), w.begin(vouched(typing(alice(cafe), guess(1))))
		equal(w, "verdict", owner.Verdict, login.Wait)
		equal(w, "decision", owner.Decision, guesser.Decision)
		equal(w, "token", owner.Token(), "")
		if _, err := owner.Finish(w.Context(), login.Success); !errors.Is(err, login.ErrRequest) {
			w.Errorf("finishing a refusal gave %v", err)
		}
	})
}

func TestRetriesDoNotMoveTheDeadline(t *testing.T) {
	byDefault(t, func(w *world) {
		w.fail(alice(cafe), 4)
		for wait := 2 * time.Second; wait > 0; wait -= 50 * time.Millisecond {
			w.refused(alice(cafe), login.Wait, wait, login.SourceDelayed)
			w.Advance(50 * time.Millisecond)
		}
		w.allowed(alice(cafe))
	})
}

func TestRealAndInventedNamesLookAlike(t *testing.T) {
	byDefault(t, func(w *world) {
		laptop := with(alice(home), w.logIn(alice(home), login.Stranger))
		w.fail(laptop, 2)
		w.fail(alice(home), 2)
		w.must(w.guard().Revoke(w.Context(), "alice"))
		sources := []login.Request{alice(cafe), alice(w.fresh()), alice(w.fresh())}
		for i := range 90 {
			r := typing(sources[i%3], guess(i%7))
			r.Vouched = i%4 != 0
			existing := w.begin(r)
			r.Account = "nobody"
			invented := w.begin(r)
			existing.AskSecondFactor, invented.AskSecondFactor = false, false // shown only after a right password
			equal(w, fmt.Sprint("attempt ", i), existing.Decision, invented.Decision)
			if existing.Verdict == login.Allow {
				equal(w, fmt.Sprint("result ", i), w.finish(existing, login.Failure), w.finish(invented, login.Failure))
			}
			w.Advance(20 * time.Second)
		}
	})
}

func TestAStrangersSuccessAfterFiveFailuresIsFlagged(t *testing.T) {
	byDefault(t, func(w *world) {
		laptop := with(alice(home), w.logIn(alice(home), login.Stranger))
		for failures := range 6 {
			attempt := w.allowed(alice(cafe))
			equal(w, fmt.Sprint("flagged after ", failures), attempt.AskSecondFactor, failures == 5)
			w.finish(attempt, login.SecondFactor)
			w.failFromMany("alice", 1)
			w.Advance(time.Hour) // the budget is whole again, but the failures are not forgotten
		}
		equal(w, "a known device is flagged", w.allowed(laptop).AskSecondFactor, false)
		w.Advance(day)
		equal(w, "flagged a day later", w.allowed(alice(cafe)).AskSecondFactor, false)
	})
}

func TestOnlyACompleteLoginEarnsTrust(t *testing.T) {
	byDefault(t, func(w *world) {
		for _, outcome := range []login.Outcome{login.SecondFactor, login.Neutral, login.Unclear, login.Failure} {
			equal(w, string(outcome)+": device", w.finish(w.allowed(alice(home)), outcome).Device, "")
			equal(w, string(outcome)+": lane", w.explain(alice(home)).Lane, login.Stranger)
		}
		device := w.finish(w.beginCode(alice(home)), login.Success).Device
		equal(w, "the network after the code", w.explain(alice(home)).Lane, login.KnownNetwork)
		equal(w, "the device after the code", w.explain(with(alice(cafe), device)).Lane, login.KnownDevice)
	})
}

func TestAnAttackIsAnnouncedOnceAnHour(t *testing.T) {
	var attacks []login.Attack
	everywhere(t, login.Options{OnAttack: func(a login.Attack) { attacks = append(attacks, a) }}, func(w *world) {
		attacks = nil
		w.failFromMany("Alice", 9)
		w.logIn(alice(home), login.Stranger)
		equal(w, "events after nine failures", len(attacks), 0)
		w.failFromMany("Alice", 5)
		w.Advance(time.Hour)
		w.finish(w.beginCode(alice(cafe)), login.Failure)
		equal(w, "events", fmt.Sprint(attacks), fmt.Sprint([]login.Attack{
			{Login: "app", Account: "Alice", Failures: 10, At: epoch.Add(2 * time.Minute).Local()},
			{Login: "app", Account: "alice", Failures: 15, Code: true, At: w.Now().Local()},
		}))
		equal(w, "under attack", w.explain(alice(cafe)).UnderAttack, true)
	})
}

// The fifth failure's own delay is 4 s, but five a minute is the stricter rule.
func TestTheWaitAfterAFailureIsTheOneThatTheNextAttemptMeets(t *testing.T) {
	byDefault(t, func(w *world) {
		var waits []time.Duration
		for range 14 {
			wait := w.finish(w.allowed(vouched(alice(cafe))), login.Failure).RetryAfter
			equal(w, "the next attempt's wait", w.explain(vouched(alice(cafe))).RetryAfter, wait)
			waits = append(waits, wait)
			w.Advance(wait)
		}
		equal(w, "the first waits", fmt.Sprint(waits[:5]), "[0s 0s 1s 2s 57s]")
	})
}
