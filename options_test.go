package weir_test

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestACalendarMonthEndsWithTheMonth(t *testing.T) {
	const day = 24 * time.Hour
	clock := weirtest.NewClock(midnight.AddDate(0, -1, 0)) // February
	limiter := must(weir.New("a", weir.CalendarMonth(1), weir.WithClock(clock)))
	for _, length := range []time.Duration{28 * day, 31 * day, 30 * day} {
		first, second := must(limiter.Allow(t.Context(), "k")), must(limiter.Allow(t.Context(), "k"))
		if !first.Allowed || second.Allowed || second.RetryAfter != length {
			t.Fatalf("in a month of %v: %+v, then %+v", length, first, second)
		}
		clock.Advance(length)
	}
}

func TestRefusingNewKeysForgetsNoCount(t *testing.T) {
	limiter := must(weir.New("a", weir.SlidingWindow(5, time.Hour), weir.WithMemoryCap(64<<10), weir.RefuseNewKeysWhenFull()))
	var kept []string
	for i := range 10_000 {
		if _, err := limiter.Allow(t.Context(), strconv.Itoa(i)); err == nil {
			kept = append(kept, strconv.Itoa(i))
		} else if !errors.Is(err, weir.ErrFull) {
			t.Fatal(err)
		}
	}
	if len(kept) == 0 || len(kept) == 10_000 {
		t.Fatalf("%d keys fitted", len(kept))
	}
	for _, key := range kept {
		if d := must(limiter.Peek(t.Context(), key)); d.Remaining != 4 {
			t.Fatalf("key %s has %d left", key, d.Remaining)
		}
	}
}
