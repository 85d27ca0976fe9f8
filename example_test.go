package weir_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func Example() {
	limiter, err := weir.New("login", weir.SlidingWindow(2, time.Minute))
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		d, err := limiter.Allow(context.Background(), "alice")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(d.Allowed, d.Remaining, d.RetryAfter.Round(time.Minute))
	}
	// Output:
	// true 1 0s
	// true 0 0s
	// false 0 1m0s
}

func ExampleAllowAll() {
	ctx := context.Background()
	byAccount, _ := weir.New("account", weir.SlidingWindow(1, time.Hour))
	byAddress, _ := weir.New("address", weir.SlidingWindow(10, time.Hour))

	for range 2 {
		d, _ := weir.AllowAll(ctx, byAddress.Check("192.0.2.1"), byAccount.Check("alice"))
		fmt.Println("allowed:", d.Allowed, "decided by check", d.DecidedBy)
	}
	d, _ := byAddress.Peek(ctx, "192.0.2.1")
	fmt.Println("the address has", d.Remaining, "left")
	// Output:
	// allowed: true decided by check 1
	// allowed: false decided by check 1
	// the address has 9 left
}

// Count only the requests that fail: reserve first, so that requests in flight cannot
// overshoot, and give back after a success.
func ExampleReserve() {
	ctx := context.Background()
	failures, _ := weir.New("failures", weir.SlidingWindow(2, time.Hour))

	for _, succeeds := range []bool{true, true, false, false, true} {
		r, _ := weir.Reserve(ctx, failures.Check("alice"))
		fmt.Println(r.Allowed)
		if succeeds {
			_ = r.Refund(ctx)
		}
	}
	// Output:
	// true
	// true
	// true
	// true
	// false
}

func ExampleLimiter_Charge() {
	ctx := context.Background()
	clock := weirtest.NewClock(time.Now())
	words, _ := weir.New("words", weir.TokenBucket(100, time.Second, 1000), weir.WithClock(clock))

	_, _ = words.Charge(ctx, "alice", 1500) // the size of an answer, known only afterwards
	d, _ := words.AllowN(ctx, "alice", 100)
	fmt.Println(d.Allowed, d.RetryAfter)

	clock.Advance(d.RetryAfter)
	d, _ = words.AllowN(ctx, "alice", 100)
	fmt.Println(d.Allowed)
	// Output:
	// false 6s
	// true
}

func ExampleLimiter_Wait() {
	outgoing, _ := weir.New("outgoing", weir.TokenBucket(200, time.Second, 1))
	for page := range 3 {
		if err := outgoing.Wait(context.Background(), "example.com"); err != nil {
			log.Fatal(err)
		}
		fmt.Println("fetch page", page)
	}
	// Output:
	// fetch page 0
	// fetch page 1
	// fetch page 2
}

// Two tiers share a name in one store, so a caller who upgrades keeps what was used.
func ExampleNewMemoryStore() {
	ctx := context.Background()
	store := weir.WithStore(weir.NewMemoryStore(nil))
	free, _ := weir.New("api", weir.SlidingWindow(10, time.Hour), store)
	pro, _ := weir.New("api", weir.SlidingWindow(1000, time.Hour), store)

	_, _ = free.AllowN(ctx, "alice", 10)
	d, _ := pro.Allow(ctx, "alice")
	fmt.Println(d.Remaining)

	_ = pro.Reset(ctx, "alice")
	d, _ = pro.Peek(ctx, "alice")
	fmt.Println(d.Remaining)
	// Output:
	// 989
	// 1000
}

// Plans come from a database, and one limiter serves them all.
func ExampleCheck_WithPolicy() {
	ctx := context.Background()
	api, _ := weir.New("api", weir.SlidingWindow(10, time.Minute))

	for _, perMinute := range []int{1, 1, 500} { // the tenant upgrades
		d, _ := weir.AllowAll(ctx, api.Check("acme").WithPolicy(weir.SlidingWindow(perMinute, time.Minute)))
		fmt.Println(d.Allowed, d.Remaining)
	}
	// Output:
	// true 0
	// false 0
	// true 498
}

// Try a stricter limit beside the enforced one, and see whom it would refuse.
func ExampleCheck_Shadow() {
	enforced, _ := weir.New("api", weir.SlidingWindow(10, time.Minute))
	trial, _ := weir.New("trial", weir.SlidingWindow(1, time.Minute))

	for range 2 {
		var result weir.Result
		d, _ := weir.AllowAll(context.Background(), enforced.Check("alice"), trial.Check("alice").Shadow().Report(&result))
		fmt.Println(d.Allowed, d.Remaining, result.Allowed)
	}
	// Output:
	// true 9 true
	// true 8 false
}

func ExampleInFlight() {
	ctx := context.Background()
	exports, _ := weir.New("exports", weir.InFlight(1))

	first, _ := weir.Reserve(ctx, exports.Check("acme"))
	second, _ := weir.Reserve(ctx, exports.Check("acme"))
	first.Release()
	third, _ := weir.ReserveWait(ctx, exports.Check("acme"))
	defer third.Release()
	fmt.Println(first.Allowed, second.Allowed, third.Allowed)
	// Output: true false true
}

// Berlin's last Sunday in March has 23 hours.
func ExamplePolicy_In() {
	clock := weirtest.NewClock(time.Date(2027, time.March, 27, 23, 0, 0, 0, time.UTC))
	daily, _ := weir.New("daily", weir.FixedWindow(1000, 24*time.Hour).In("Europe/Berlin"), weir.WithClock(clock))

	d, _ := daily.Allow(context.Background(), "acme")
	fmt.Println(d.ResetAfter)
	// Output: 23h0m0s
}

func ExampleLimiter_Pause() {
	ctx := context.Background()
	vendor, _ := weir.New("vendor", weir.SlidingWindow(10, time.Second), weir.WithClock(weirtest.NewClock(time.Now())))

	_ = vendor.Pause(ctx, "mail", time.Minute)
	_ = vendor.Pause(ctx, "mail", time.Second) // a pause is never shortened
	d, _ := weir.AllowAll(ctx, vendor.Check("mail").UnlessPaused())
	fmt.Println(d.Allowed, d.RetryAfter)

	_ = vendor.Pause(ctx, "mail", 0)
	d, _ = weir.AllowAll(ctx, vendor.Check("mail").UnlessPaused())
	fmt.Println(d.Allowed, d.Remaining)
	// Output:
	// false 1m0s
	// true 9
}

func ExampleWithObserver() {
	api, _ := weir.New("api", weir.SlidingWindow(1, time.Minute), weir.WithObserver(func(_ context.Context, e weir.Event) {
		fmt.Println(e.Limiter.Name(), e.Key, e.Allowed, e.Err)
	}))
	for _, cost := range []int{1, 1, 2} {
		_, _ = api.AllowN(context.Background(), "alice", cost)
	}
	// Output:
	// api alice true <nil>
	// api alice false <nil>
	// api alice false limit "api": the cost can never fit: 2 is more than the 1 allowed at once
}

func ExampleLimitError() {
	api, _ := weir.New("api", weir.SlidingWindow(10, time.Minute))

	_, err := api.AllowN(context.Background(), "alice", 11)
	if cause, ok := errors.AsType[*weir.LimitError](err); ok {
		fmt.Println(cause.Name, errors.Is(err, weir.ErrCost))
	}
	// Output: api true
}
