package weir_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/weirtest"
)

func TestPlacesAreSharedAndTakenWithTheRateOrNotAtAll(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	var places, rates [2]*weir.Limiter
	for i := range 2 {
		shared := weir.WithStore(openRedis(t, node))
		places[i], rates[i] = must(weir.New("api", weir.InFlight(1), shared)), must(weir.New("api", weir.SlidingWindow(2, time.Hour), shared))
	}
	reserve := func(i int) *weir.Reservation {
		return must(weir.Reserve(t.Context(), places[i].Check("k"), rates[i].Check("k")))
	}
	first, second := reserve(0), reserve(1)
	if !first.Allowed || second.Allowed || second.DecidedBy != 0 || second.RetryAfter != time.Second {
		t.Fatalf("%+v, then %+v", first.Decision, second.Decision)
	}
	second.Release()
	go first.Release()
	must(weir.ReserveWait(t.Context(), places[1].Check("k"), rates[1].Check("k"))).Release()
	if r := reserve(0); r.Allowed || r.DecidedBy != 1 || !must(places[0].Peek(t.Context(), "k")).Allowed {
		t.Errorf("with the rate spent: %+v", r.Decision)
	}
}

func TestAPlaceInMemoryNeverLapsesAndNeedsAReservation(t *testing.T) {
	clock := weirtest.NewClock(midnight)
	limiter := must(weir.New("a", weir.InFlight(1), weir.WithClock(clock)))
	held := must(weir.Reserve(t.Context(), limiter.Check("k")))
	clock.Advance(1000 * time.Hour)
	if must(limiter.Peek(t.Context(), "k")).Allowed {
		t.Error("the place lapsed")
	}
	held.Release()
	if _, err := limiter.Allow(t.Context(), "k"); err == nil || !strings.Contains(err.Error(), "Reserve") || !must(limiter.Peek(t.Context(), "k")).Allowed {
		t.Errorf("Allow: %v", err)
	}
}

func TestAChecksPolicyMustSuitItsLimiter(t *testing.T) {
	limiter := must(weir.New("a", weir.SlidingWindow(5, time.Second)))
	for want, policy := range map[string]weir.Policy{
		"another algorithm": weir.TokenBucket(5, time.Second, 0), "5 in flight": weir.InFlight(5), "0/s": weir.SlidingWindow(0, time.Second),
		"time zone": weir.SlidingWindow(5, time.Second).In("Europe/Berlin"),
	} {
		if _, err := weir.AllowAll(t.Context(), limiter.Check("k").WithPolicy(policy)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", policy, err)
		}
	}
}

func TestAFailedRefundKeepsSayingSo(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	r := must(weir.Reserve(t.Context(), must(weir.New("a", weir.SlidingWindow(5, time.Hour), weir.WithStore(openRedis(t, node)))).Check("k")))
	node.Kill()
	if first, second := r.Refund(t.Context()), r.Refund(t.Context()); !errors.Is(first, weir.ErrUnavailable) || !errors.Is(second, weir.ErrUnavailable) {
		t.Errorf("%v, then %v", first, second)
	}
}

func TestPlacesFromBeforeAnOutageCountInIt(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	places := must(weir.New("api", weir.InFlight(2), weir.WithStore(openRedis(t, node))))
	reserve := func() *weir.Reservation { return must(weir.Reserve(t.Context(), places.Check("k"))) }
	first, second := reserve(), reserve()
	defer second.Release()
	node.Kill()
	if r := reserve(); r.Allowed {
		t.Fatal("a third place was given in the outage")
	}
	first.Release()
	third := reserve()
	defer third.Release()
	if !third.Allowed || reserve().Allowed {
		t.Errorf("one release did not free exactly one place: %+v", third.Decision)
	}
}
