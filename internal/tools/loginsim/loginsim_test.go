package loginsim

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"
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
		{"one address", Attack{Addresses: 1, Solver: true}, 12, 36, AtOnce, WithChallenge},
		{"one address and no solver", Attack{Addresses: 1}, 7, 30, AtOnce, AtOnce},
		{"no solver", Attack{Addresses: MaxAddresses}, 12, 58, AtOnce, WithChallenge},
		{"a solver", Attack{Addresses: MaxAddresses, Solver: true}, 22, 68, AtOnce, WithPass},
		{"an insider", Attack{Addresses: MaxAddresses, Solver: true, Insider: true}, 47, 117, WithPass, WithPass},
	}
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			var inHour, inDay int
			var known, fresh Entry
			attack := row.attack
			for seed, plan := range plans {
				attack.Plan, attack.Seed = plan, uint64(seed)
				report := run(t, attack, 30*day)
				t.Logf("%+v: %d an hour, %d a day, %d in all; %+v", attack, report.Most(time.Hour), report.Most(day), len(report.Guesses), report.Owner)
				inHour, inDay = max(inHour, report.Most(time.Hour)), max(inDay, report.Most(day))
				known, fresh = worse(known, report.Owner.Known), worse(fresh, report.Owner.New)
				if report.Owner.Visits < 200 || row.new != WithPass && report.Owner.LongestWait > 2*time.Minute {
					t.Errorf("%+v: the owner had %+v", attack, report.Owner)
				}
			}
			if inHour != row.hour || inDay != row.day {
				t.Errorf("at most %d guesses an hour and %d a day, want %d and %d", inHour, inDay, row.hour, row.day)
			}
			if known != row.known || fresh != row.new {
				t.Errorf("the owner got in %s on a known device and %s on a new one, want %s and %s", known, fresh, row.known, row.new)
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
