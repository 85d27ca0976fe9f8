package login_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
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

// partlyFullStore has, at each moment, some tables that take nothing that needs room.
type partlyFullStore struct {
	store.Store
	full map[string]bool
}

func (s *partlyFullStore) Bind(spec store.Spec) (*store.Limit, error) {
	limit, err := s.Store.Bind(spec)
	if err == nil {
		limit.Store = s
	}
	return limit, err
}

func (s *partlyFullStore) Run(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	for _, op := range ops {
		if !s.full[op.Limit.Name] || op.Verb != store.Take && op.Verb != store.Charge && op.Value == "" {
			continue
		}
		if op.Limit.Rule.Kind == algo.Bucket { // one that is in use needs no more room
			peek := []store.Op{{Limit: op.Limit, Key: op.Key, Verb: store.Peek}}
			if _, _ = s.Store.Run(ctx, peek); peek[0].ResetAfter > 0 {
				continue
			}
		}
		return store.Outcome{}, &store.LimitError{Name: op.Limit.Name, Err: store.ErrFull}
	}
	return s.Store.Run(ctx, ops)
}

// With so few names no slot is shared, so counting in overflow tables must be exact.
func TestWhoeverSolvesChallengesIsCountedAlikeWhicheverTablesAreFull(t *testing.T) {
	tables := []string{"stranger-sources", "stranger-attempts", "stranger-budget", "stranger-pace", "source-budget", "source-ceiling", "stranger-codes", "failures"}

	for seed := range uint64(2) {
		clock, random := weirtest.NewClock(epoch), rand.New(rand.NewPCG(seed, 0))
		st := &partlyFullStore{Store: weir.NewMemoryStore(clock)}
		roomy, tight := newWorld(t, clock, cramped, weir.NewMemoryStore(clock)), newWorld(t, clock, cramped, st, st)
		for step := range 1000 {
			clock.Advance(pick(random, 0, time.Second, 20*time.Second, 4*time.Minute))
			full := map[string]bool{}
			for _, name := range tables {
				full["login/app/"+name] = random.IntN(2) == 0
			}
			r := login.Request{Account: pick(random, "alice", "bob"), Address: pick(random, home, cafe), Vouched: true, Relayed: true}
			isCode, outcome := random.IntN(8) == 0, pick(random, login.Failure, login.Failure, login.Neutral)
			try := func(w *world) string {
				begin := w.begin
				if isCode {
					begin = w.beginCode
				}
				st.full = full
				a := begin(r)
				if st.full = nil; a.Verdict == login.Allow {
					w.finish(a, outcome)
				}
				left := []int{w.explain(r).SourceFailures}
				for _, balance := range w.explain(r).Budgets {
					left = append(left, balance.Left)
				}
				return fmt.Sprint(a.Verdict, a.RetryAfter, a.Reason, a.AskSecondFactor, left)
			}
			if want, got := try(roomy), try(tight); got != want {
				t.Fatalf("seed %d, step %d, %+v: got %s, want %s", seed, step, r, got, want)
			}
		}
	}
}
