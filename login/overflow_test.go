package login_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/login"
	"github.com/weir/weir/weirtest"
)

const smallCap = 64 << 10

// withSmallTables has two guards, so that attempts also travel as tokens, and so that
// neither can go by what it alone remembers.
func withSmallTables(t *testing.T) (*world, *memory.Store) {
	clock := weirtest.NewClock(epoch)
	st := memory.New(memory.Options{Clock: clock})
	return newWorld(t, clock, login.Options{MemoryCap: smallCap}, st, st), st
}

// fillTables tries invented names, twenty from each address, and solves nothing. It goes
// to a new guard each time that one notices, so that no table is left with room to spare.
func (w *world) fillTables(st *memory.Store, outcome login.Outcome) {
	w.Helper()
	var r login.Request
	flood := newWorld(w.T, w.Clock, login.Options{MemoryCap: smallCap}, st)
	for i, refusals := 0, 0; refusals < 3; i++ {
		if i%20 == 0 {
			r.Address = w.fresh()
		}
		r.Account, r.Password, r.Basic = fmt.Sprint("invented", r.Address, i), "guess", outcome == login.Unclear
		switch attempt := flood.begin(r); {
		case attempt.Verdict != login.Allow:
			equal(w, "a flood's refusal", attempt.Reason, login.TablesCrowded)
			refusals++
			flood = newWorld(w.T, w.Clock, login.Options{MemoryCap: smallCap}, st)
		case outcome != "":
			flood.finish(attempt, outcome)
		}
	}
}

// logInNew logs in on a new device and network, with at most one challenge.
func (w *world) logInNew(account string) {
	w.Helper()
	r := basic(login.Request{Account: account, Address: w.fresh()}, right)
	attempt := w.begin(r)
	if attempt.Verdict == login.Challenge {
		r.Challenge = r.Address.String()
		attempt = w.begin(r)
	}
	if attempt.Verdict != login.Allow || w.finish(attempt, login.Success).Device == "" {
		w.Fatalf("%s on a new device: %+v", account, attempt.Decision)
	}
}

func withinCaps(w *world, st *memory.Store) {
	w.Helper()
	for _, table := range st.Stats() {
		if table.Bytes > smallCap || table.Evicted > 0 {
			w.Errorf("%+v", table)
		}
	}
}

// This is the flood of bench/login, at a small size.
func TestAFloodOfNamesShutsNoNewDeviceOut(t *testing.T) {
	for name, outcome := range map[string]login.Outcome{"failed": login.Failure, "unclear, by Basic": login.Unclear, "never reported": ""} {
		t.Run(name, func(t *testing.T) {
			w, st := withSmallTables(t)
			laptop := with(alice(cafe), w.logIn(alice(home), login.Stranger))
			w.failFromMany("bob", 20)
			w.failFromMany("carol", 4)
			typos := login.Request{Account: "dave", Address: cafe}
			w.fail(typos, 2)

			w.fillTables(st, outcome)
			for i := range 200 {
				w.logInNew(fmt.Sprint("user", i))
			}
			w.logInNew("carol")
			w.fail(typos, 1)
			w.refused(vouched(typos), login.Wait, time.Second, login.SourceDelayed)
			equal(w, "a spent budget", w.left(login.Request{Account: "bob"}, "stranger-budget"), 0)
			equal(w, "a partly spent budget", w.left(login.Request{Account: "carol"}, "stranger-budget"), 16)
			w.logIn(alice(home), login.KnownNetwork)
			w.logIn(laptop, login.KnownDevice)
			withinCaps(w, st)

			w.Advance(day)
			w.logIn(login.Request{Account: "erin", Address: w.fresh()}, login.Stranger)
		})
	}
}

// The tables fill and empty by turns, so a guesser is counted now here and now there.
func TestTheBoundsHoldWhileTablesAreFull(t *testing.T) {
	for _, c := range []struct {
		name           string
		addresses, day int
	}{{"one address", 1, 36}, {"many addresses", 1000, 68}} {
		t.Run(c.name, func(t *testing.T) {
			w, st := withSmallTables(t)
			r, guesses := vouched(alice(cafe)), 0
			for minute := range 24 * 60 {
				if minute%240 == 0 {
					w.fillTables(st, login.Failure)
				}
				for range 8 {
					if c.addresses > 1 {
						r.Address = w.fresh()
					}
					if attempt := w.begin(r); attempt.Verdict == login.Allow {
						guesses++
						w.finish(attempt, login.Failure)
					}
				}
				w.Advance(time.Minute)
			}
			if guesses > c.day || guesses < c.day-2 {
				t.Errorf("%d guesses in a day, want close to %d and no more", guesses, c.day)
			}
			if e := w.explain(r); e.Failures < guesses-5 || !e.UnderAttack {
				t.Errorf("after %d guesses: %+v", guesses, e)
			}
			w.must(w.guard().Reset(w.Context(), "alice"))
			equal(w, "the budget after a reset", w.left(r, "stranger-budget"), 20)
			w.allowed(r)
		})
	}
}

func TestParallelGuessesAtFullTablesGetOnlyTheBudget(t *testing.T) {
	w, st := withSmallTables(t)
	w.fillTables(st, login.Failure)
	guesses := 0
	for range 10 {
		guesses += len(w.together(50, func(int) login.Request { return vouched(alice(w.fresh())) }))
		w.Advance(time.Minute)
	}
	equal(w, "guesses", guesses, 20)
}

func TestAFloodThatSolvesChallengesIsCountedCoarsely(t *testing.T) {
	w, st := withSmallTables(t)
	for i := range 6000 {
		attempt := w.begin(vouched(login.Request{Account: fmt.Sprint("invented", i), Address: w.fresh()}))
		if attempt.Reason == login.TablesFull {
			t.Fatalf("name %d found no room", i)
		} else if attempt.Verdict == login.Allow {
			w.finish(attempt, login.Failure)
		}
	}
	withinCaps(w, st)
}
