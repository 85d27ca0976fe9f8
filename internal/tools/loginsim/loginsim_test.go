package loginsim

import (
	"context"
	"errors"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/login"
	"github.com/weir/weir/weirtest"
)

var plans = []Plan{Eager, Hoarding, Paced, Besieging, Spraying, LookAlike}

func run(t *testing.T, attack Attack, length time.Duration) Report {
	t.Helper()
	report, err := Run(t.Context(), attack, length)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// Each row of the table in docs/logins.md, against every plan for 30 days. The figures
// must be reached too, or the guessers would be too weak to prove anything.
func TestBounds(t *testing.T) {
	rows := []struct {
		name       string
		attack     Attack
		hour, day  int
		known, new Entry
	}{
		// The delay alone allows 14 and 37. The reserve, closed to it, holds one address lower.
		{"one address", Attack{Addresses: 1, Solver: true}, 12, 36, WithPassword, WithChallenge},
		{"one address and no solver", Attack{Addresses: 1}, 7, 30, WithPassword, WithPassword},
		{"no solver", Attack{Addresses: MaxAddresses}, 12, 58, WithPassword, WithChallenge},
		{"a solver", Attack{Addresses: MaxAddresses, Solver: true}, 22, 68, WithPassword, WithPass},
		{"an insider", Attack{Addresses: MaxAddresses, Solver: true, Insider: true}, 47, 117, WithPass, WithPass},
	}
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			var inHour, inDay int
			var known, fresh Access
			attack := row.attack
			for seed, plan := range plans {
				attack.Plan, attack.Seed = plan, uint64(seed)
				report := run(t, attack, 30*day)
				t.Logf("%+v: %d an hour, %d a day, %d in all; %+v", attack, report.Most(time.Hour), report.Most(day), len(report.Guesses), report.Owner)
				inHour, inDay = max(inHour, report.Most(time.Hour)), max(inDay, report.Most(day))
				known.add(report.Owner.Known)
				fresh.add(report.Owner.New)
				if report.Owner.Visits < 200 || row.new != WithPass && fresh.LongestWait > 2*time.Minute || row.known != WithPass && known.LongestWait > 0 {
					t.Errorf("%+v: the owner had %+v", attack, report.Owner)
				}
			}
			if inHour != row.hour || inDay != row.day {
				t.Errorf("at most %d guesses an hour and %d a day, want %d and %d", inHour, inDay, row.hour, row.day)
			}
			if known.Entry != row.known || fresh.Entry != row.new {
				t.Errorf("the owner needed a %s on a known device and a %s on a new one, want %s and %s", known.Entry, fresh.Entry, row.known, row.new)
			}
		})
	}
}

func TestAddressesThatItTakesToKeepNewDevicesOut(t *testing.T) {
	for _, want := range []struct{ addresses, least, most int }{{4, 0, 0}, {16, 1, 10}, {17, 70, 100}} {
		owner := run(t, Attack{Addresses: want.addresses, Solver: true, Plan: Besieging}, 30*day).Owner
		if percent := 100 * owner.Passes / owner.Visits; percent < want.least || percent > want.most {
			t.Errorf("%d addresses: %d%% of new devices needed a pass, want from %d to %d", want.addresses, percent, want.least, want.most)
		}
	}
}

// This plays one address against the guard without the simulation, with a new
// device that tries in every second of the first five minutes.
func TestTheLongestWaitIsThatOfTheWorstMoment(t *testing.T) {
	clock := weirtest.NewClock(time.Unix(0, 0))
	guard, err := login.New("test", login.Options{Store: weir.NewMemoryStore(clock), Secret: make([]byte, 32)})
	if err != nil {
		t.Fatal(err)
	}
	try := func(address netip.Addr, outcome login.Outcome) time.Duration {
		attempt, err := guard.Begin(t.Context(), login.Request{Account: victim, Address: address})
		if err == nil && attempt.Verdict == login.Allow {
			_, err = attempt.Finish(t.Context(), outcome)
		}
		if err != nil {
			t.Fatal(err)
		}
		return attempt.RetryAfter
	}
	var longest time.Duration
	owner := netip.MustParseAddr("10.0.0.1")
	for range 300 {
		for range 5 {
			try(netip.MustParseAddr("192.0.2.1"), login.Failure)
		}
		owner = owner.Next()
		longest = max(longest, try(owner, login.Success))
		clock.Advance(time.Second)
	}
	if got := run(t, Attack{Addresses: 1}, day).Owner.New.LongestWait; got != longest || longest != 57*time.Second {
		t.Errorf("the simulation's longest wait is %v and the guard's %v, want 57s for both", got, longest)
	}
}

func TestASeedFixesTheRun(t *testing.T) {
	attack := Attack{Addresses: 9, Solver: true, Plan: Paced, Seed: 7}
	first := run(t, attack, day)
	if again := run(t, attack, day); !reflect.DeepEqual(first, again) {
		t.Errorf("one seed gave %v, then %v", first, again)
	}
	attack.Seed++
	if other := run(t, attack, day); reflect.DeepEqual(first, other) {
		t.Error("another seed gave the same run")
	}
}

func TestBadRuns(t *testing.T) {
	for _, n := range []int{-1, 0, MaxAddresses + 1} {
		if _, err := Day(t.Context(), Attack{Addresses: n}); err == nil {
			t.Errorf("%d addresses gave no error", n)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Day(ctx, Attack{Addresses: 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run gave %v", err)
	}
}
