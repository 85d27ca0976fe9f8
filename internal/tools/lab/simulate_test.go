package lab

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
)

func simulate(t *testing.T, algorithm, rate, at string) *Run {
	t.Helper()
	rule, err := algo.ParseRule(algorithm, rate, 0)
	if err != nil {
		t.Fatal(err)
	}
	times, err := ParseTimes(at)
	if err != nil {
		t.Fatal(err)
	}
	run, err := Simulate(t.Context(), rule, times)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// marks writes + for each admitted request and - for each refused.
func marks(run *Run) string {
	var text strings.Builder
	for _, step := range run.Steps {
		text.WriteString(map[bool]string{true: "+", false: "-"}[step.Allowed])
	}
	return text.String()
}

func TestScenarios(t *testing.T) {
	for _, want := range []struct {
		scenario, algorithm, marks string
		peak                       int
	}{
		{"boundary-fixed", "", "++++++++++++++", 10},
		{"boundary-sliding", "", "+++++-----++++", 5},
		{"boundary-fixed", "token-bucket", "++++++----++++", 6},
		{"burst", "", "+++++-----", 5},
		{"even", "", "+++++---+++++---+++++---", 5},
		{"even", "fixed", "+++++---+++++---+++++---", 5},
		{"refill", "", "+++++++++++-++-++-+-++-+", 8},
	} {
		scenario, err := FindScenario(want.scenario)
		if err != nil {
			t.Fatal(err)
		}
		if want.algorithm != "" {
			scenario.Algorithm = want.algorithm
		}
		run := simulate(t, scenario.Algorithm, scenario.Rate, scenario.At)
		if marks(run) != want.marks || run.Peak.Count != want.peak ||
			run.Admitted != strings.Count(want.marks, "+") || run.Refused != strings.Count(want.marks, "-") {
			t.Errorf("got %s, %d admitted, %d refused, peak %d; want %+v", marks(run), run.Admitted, run.Refused, run.Peak.Count, want)
		}
	}
}

func TestReasons(t *testing.T) {
	for _, c := range []struct{ algorithm, rate, at, want string }{
		{"fixed", "2/s", "0.9,1", "The counter for the window from 1 s to 2 s is now 1 of 2."},
		{"fixed", "1/s", "1.1,1.3", "The counter for the window from 1 s to 2 s is full at 1; the next window opens in 0.7 s."},
		{"fixed", "1/month", "40d", "The counter for the window from 31 d to 59 d is now 1 of 1."},
		{"fixed", "1/day", "1,72000", "The counter for the window from 0 s to 1 d is full at 1; the next window opens in 4 h."},
		{"fixed", "1/min", "1798871095", "The counter for the window from 1798871040 s to 1798871100 s is now 1 of 1."},
		{"sliding", "1/day", "0,3599.5", "The last 1 d already holds 1 of 1 hits; the oldest expires in 23 h 0.5 s."},
		{"sliding", "3/min", "0,1,2,61", "With this one, the last 60 s holds 2 of 3 hits."},
		{"sliding", "3/min", "0,1,2,30", "The last 60 s already holds 3 of 3 hits; the oldest expires in 30 s."},
		{"token-bucket", "3/s", "0,0,0,1", "It takes a token, which leaves 2 of 3."},
		{"token-bucket", "2/s", "0,0.1", "It takes a token, which leaves 0.2 of 2."},
		{"token-bucket", "1/s", "0,0.999999", "The bucket holds 0.99 of a token; it will hold a whole one in 0.000001 s."},
	} {
		steps := simulate(t, c.algorithm, c.rate, c.at).Steps
		if got := steps[len(steps)-1].Reason; got != c.want {
			t.Errorf("%s %s at %s:\n got %s\nwant %s", c.rate, c.algorithm, c.at, got, c.want)
		}
	}
}

func TestTheHitsThatHaveNotExpiredAreThoseThatTheLimiterCounts(t *testing.T) {
	for _, algorithm := range []string{"fixed", "sliding"} {
		steps := simulate(t, algorithm, "5/s", evenly(60, 100*time.Millisecond)).Steps
		for i, step := range steps {
			held := strings.Count(marks(&Run{Steps: steps[step.Expired : i+1]}), "+")
			if want := 5 - int(step.Remaining); held != want {
				t.Errorf("%s at %s: %d hits have not expired, want %d", algorithm, step.At, held, want)
			}
		}
	}
}

func TestRoomFollowsTheAllowanceUntilItIsWhole(t *testing.T) {
	const ms = Seconds(time.Millisecond)
	for algorithm, want := range map[string][]Point{
		"fixed":        {{0, 2}, {200 * ms, 2}, {200 * ms, 1}, {300 * ms, 1}, {300 * ms, 0}, {1000 * ms, 0}, {1000 * ms, 2}},
		"sliding":      {{0, 2}, {200 * ms, 2}, {200 * ms, 1}, {300 * ms, 1}, {300 * ms, 0}, {1200 * ms, 0}, {1200 * ms, 1}, {1300 * ms, 1}, {1300 * ms, 2}},
		"token-bucket": {{0, 2}, {200 * ms, 2}, {200 * ms, 1}, {300 * ms, 1.2}, {300 * ms, 0.2}, {1200 * ms, 2}},
	} {
		if got := slices.Compact(simulate(t, algorithm, "2/s", "0.2,0.3").Room); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", algorithm, got, want)
		}
	}
}

func TestADayOfTryingEverySecond(t *testing.T) {
	run := simulate(t, "sliding", "5/min", evenly(86400, time.Second))
	if run.Admitted != 7200 || run.Peak.Count != 5 {
		t.Errorf("admitted %d with a peak of %d, want 7200 and 5", run.Admitted, run.Peak.Count)
	}
}
