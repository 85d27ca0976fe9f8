package weir_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestSharingANameSwitchesNoLimitOff(t *testing.T) {
	clock := weirtest.NewClock(midnight)
	shared := weir.WithStore(weir.NewMemoryStore(clock))
	hourly, brief := must(weir.New("api", weir.SlidingWindow(3, time.Hour), shared)), must(weir.New("api", weir.SlidingWindow(10, time.Second), shared))
	passed := 0
	for range 100 {
		if must(hourly.Allow(t.Context(), "k")).Allowed {
			passed++
		}
		clock.Advance(2 * time.Second)
		must(brief.Allow(t.Context(), "k"))
	}
	if passed == 0 || passed > 3 {
		t.Errorf("%d passed a limit of 3", passed)
	}
}

func TestASecondLimiterKeepsTheFirstOnesCap(t *testing.T) {
	shared, policy := weir.WithStore(weir.NewMemoryStore(weirtest.NewClock(midnight))), weir.SlidingWindow(5, time.Hour)
	must(weir.New("api", policy, shared, weir.WithMemoryCap(64<<10), weir.RefuseNewKeysWhenFull()))
	second := must(weir.New("api", policy, shared))
	var err error
	for i := 0; i < 20_000 && err == nil; i++ {
		_, err = second.Allow(t.Context(), strconv.Itoa(i))
	}
	if cause, ok := errors.AsType[*weir.LimitError](err); !ok || !errors.Is(err, weir.ErrFull) || cause.Wait != time.Hour {
		t.Errorf("got %#v", err)
	}
}

func TestEveryTenantMayHaveItsOwnNumbers(t *testing.T) {
	limiter := must(weir.New("api", weir.SlidingWindow(5, time.Hour)))
	for i := range 40_000 {
		d, err := weir.AllowAll(t.Context(), limiter.Check(strconv.Itoa(i)).WithPolicy(weir.SlidingWindow(i+1, time.Hour)))
		if err != nil || d.Remaining != i {
			t.Fatalf("tenant %d: %+v, %v", i, d, err)
		}
	}
}
