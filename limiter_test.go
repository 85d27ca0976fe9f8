package weir_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

var midnight = time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eachPolicy(t *testing.T, limit int, window time.Duration, test func(*testing.T, weir.Policy)) {
	for _, policy := range []weir.Policy{weir.SlidingWindow(limit, window), weir.FixedWindow(limit, window), weir.TokenBucket(limit, window, 0)} {
		t.Run(policy.String(), func(t *testing.T) { test(t, policy) })
	}
}

func TestASlidingWindowStepByStep(t *testing.T) {
	clock := weirtest.NewClock(midnight)
	limiter := must(weir.New("a", weir.SlidingWindow(3, time.Minute), weir.WithClock(clock)))
	passed := weir.Verdict{Allowed: true}
	for _, step := range []struct {
		at   time.Duration
		want weir.Decision
	}{
		{0, weir.Decision{Verdict: passed, Remaining: 2, ResetAfter: time.Minute}},
		{time.Second, weir.Decision{Verdict: passed, Remaining: 1, ResetAfter: time.Minute}},
		{2 * time.Second, weir.Decision{Verdict: passed, ResetAfter: time.Minute}},
		{30 * time.Second, weir.Decision{RetryAfter: 30 * time.Second, ResetAfter: 32 * time.Second}},
		{59 * time.Second, weir.Decision{RetryAfter: time.Second, ResetAfter: 3 * time.Second}},
		{61500 * time.Millisecond, weir.Decision{Verdict: passed, Remaining: 1, ResetAfter: time.Minute}},
	} {
		clock.Set(midnight.Add(step.at))
		if got := must(limiter.Allow(t.Context(), "k")); got != step.want {
			t.Fatalf("at %v: %+v, want %+v", step.at, got, step.want)
		}
	}
}

func TestFiveAMinuteAdmits7200ADay(t *testing.T) {
	clock := weirtest.NewClock(midnight)
	limiter := must(weir.New("a", weir.SlidingWindow(5, time.Minute), weir.WithClock(clock)))
	admitted := 0
	for range 24 * 60 * 60 {
		if must(limiter.Allow(t.Context(), "k")).Allowed {
			admitted++
		}
		clock.Advance(time.Second)
	}
	if admitted != 7200 {
		t.Fatal(admitted)
	}
}

func TestTheStrictestCheckDecides(t *testing.T) {
	clock := weirtest.NewClock(midnight)
	short := must(weir.New("short", weir.SlidingWindow(1, time.Second), weir.WithClock(clock)))
	long := must(weir.New("long", weir.SlidingWindow(2, time.Hour), weir.WithClock(clock)))
	for i, want := range []struct {
		after   time.Duration
		verdict weir.Verdict
		wait    time.Duration
	}{
		{0, weir.Verdict{Allowed: true, DecidedBy: 0}, 0},
		{0, weir.Verdict{DecidedBy: 0}, time.Second},
		{time.Second, weir.Verdict{Allowed: true, DecidedBy: 1}, 0}, // the refusal spent nothing of long
		{0, weir.Verdict{DecidedBy: 1}, time.Hour - time.Second},
	} {
		clock.Advance(want.after)
		if d := must(weir.AllowAll(t.Context(), short.Check("k"), long.Check("k"))); d.Verdict != want.verdict || d.RetryAfter != want.wait {
			t.Fatalf("request %d: %+v, want %+v", i+1, d, want)
		}
	}
}

func TestAReservationIsRefundedOnce(t *testing.T) {
	eachPolicy(t, 3, time.Minute, func(t *testing.T, policy weir.Policy) {
		limiter := must(weir.New("a", policy, weir.WithClock(weirtest.NewClock(midnight))))
		reservation := must(weir.Reserve(t.Context(), limiter.Check("k")))
		must(limiter.AllowN(t.Context(), "k", 2))
		refused := must(weir.Reserve(t.Context(), limiter.Check("k")))
		for _, r := range []*weir.Reservation{refused, reservation, reservation} {
			if err := r.Refund(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		if d := must(limiter.Peek(t.Context(), "k")); d.Remaining != 1 || refused.Allowed {
			t.Fatalf("%+v", d)
		}
	})
}

func TestLimitersMadeAtDifferentTimesAgreeOnTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		early := must(weir.New("a", weir.FixedWindow(5, time.Hour)))
		time.Sleep(10 * time.Minute)
		late := must(weir.New("b", weir.FixedWindow(5, time.Hour)))
		time.Sleep(5 * time.Minute)
		for key, checks := range map[string][2]*weir.Limiter{"k": {early, late}, "j": {late, early}} {
			if d := must(weir.AllowAll(t.Context(), checks[0].Check(key), checks[1].Check(key).Cost(2))); d.ResetAfter != 45*time.Minute {
				t.Errorf("after %s: %+v", checks[0].Name(), d)
			}
		}
	})
}

func TestWaitPassesAtTheFirstMomentItCan(t *testing.T) {
	eachPolicy(t, 1, time.Minute, func(t *testing.T, policy weir.Policy) {
		synctest.Test(t, func(t *testing.T) {
			limiter, start := must(weir.New("a", policy)), time.Now()
			for i := range time.Duration(3) {
				if err := limiter.Wait(t.Context(), "k"); err != nil || time.Since(start) != i*time.Minute {
					t.Fatalf("wait %d ended after %v with %v", i, time.Since(start), err)
				}
			}
			hurried, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if err := limiter.Wait(hurried, "k"); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatal(err)
			}
			if d := must(limiter.Peek(t.Context(), "k")); d.RetryAfter != time.Minute {
				t.Fatalf("the hopeless wait took time, or left %+v", d)
			}
		})
	})
}

func TestWaitFollowsAReplacedClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock, start := weirtest.NewClock(midnight), time.Now()
		limiter := must(weir.New("a", weir.SlidingWindow(1, time.Hour), weir.WithClock(clock)))
		must(limiter.Allow(t.Context(), "k"))
		done := make(chan error)
		go func() { done <- limiter.Wait(t.Context(), "k") }()
		synctest.Wait()
		clock.Advance(time.Hour)
		if err := <-done; err != nil || time.Since(start) != 0 {
			t.Fatalf("%v after %v of system time", err, time.Since(start))
		}
	})
}

// hastyClock moves on just before a timer is set, as a test's other goroutine may make it.
type hastyClock struct{ *weirtest.Clock }

func (c hastyClock) After(d time.Duration) <-chan time.Time {
	c.Advance(d)
	return c.Clock.After(d)
}

func TestWaitMissesNoStepOfAReplacedClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := must(weir.New("a", weir.SlidingWindow(1, time.Hour), weir.WithClock(hastyClock{weirtest.NewClock(midnight)})))
		must(limiter.Allow(t.Context(), "k"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := limiter.Wait(ctx, "k"); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAClockMayStartAtAnyUsualTime(t *testing.T) {
	eachPolicy(t, 1, time.Minute, func(t *testing.T, policy weir.Policy) {
		for _, start := range []time.Time{{}, time.Unix(0, 0), midnight} {
			clock := weirtest.NewClock(midnight.AddDate(1, 0, 0))
			limiter := must(weir.New("a", policy, weir.WithClock(clock)))
			clock.Set(start)
			for i, want := range []time.Duration{0, 30 * time.Second, 0} {
				if d := must(limiter.Allow(t.Context(), "k")); d.RetryAfter != want {
					t.Errorf("from %v, request %d: %+v", start, i, d)
				}
				clock.Advance(30 * time.Second)
			}
		}
	})
}

func TestBadSettingsNameTheValue(t *testing.T) {
	good := weir.SlidingWindow(5, time.Second)
	for _, c := range []struct {
		name    string
		policy  weir.Policy
		options []weir.Option
		want    string
	}{
		{"a", weir.SlidingWindow(0, time.Second), nil, "0/s"},
		{"a", weir.FixedWindow(-3, time.Minute), nil, "-3/min"},
		{"a", weir.SlidingWindow(5, 0), nil, "5/0s"},
		{"a", weir.SlidingWindow(5, 60), nil, "5/60ns"},
		{"a", weir.TokenBucket(5, -time.Second, 5), nil, "5/-1s"},
		{"a", weir.TokenBucket(5, time.Second, -1), nil, "burst -1"},
		{"a", weir.TokenBucket(1, 200*365*24*time.Hour, 1), nil, "ten years"},
		{"a", weir.Policy{}, nil, "100/min"},
		{"", good, nil, `name ""`},
		{"a\nb", good, nil, `name "a\nb"`},
		{"a", good, []weir.Option{weir.WithMemoryCap(128)}, "128 bytes"},
		{"a", good, []weir.Option{weir.WithStore(nil)}, "nil"},
		{"a", good, []weir.Option{weir.WithStore(weir.NewMemoryStore(nil)), weir.WithClock(weirtest.NewClock(midnight))}, "NewMemoryStore(clock)"},
	} {
		if _, err := weir.New(c.name, c.policy, c.options...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q %v: %v, want a mention of %s", c.name, c.policy, err, c.want)
		}
	}
}

func TestBadChecksAreErrors(t *testing.T) {
	limiter := must(weir.New("a", weir.TokenBucket(5, time.Second, 8)))
	for _, cost := range []int{-1, 9} {
		if d, err := limiter.AllowN(t.Context(), "k", cost); !errors.Is(err, weir.ErrCost) || d.Allowed {
			t.Errorf("cost %d: %+v, %v", cost, d, err)
		}
	}
	if _, err := weir.AllowAll(t.Context(), weir.Check{}); err == nil {
		t.Error("the zero Check passed")
	}
}
