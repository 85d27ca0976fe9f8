package main

import (
	"context"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	"golang.org/x/time/rate"

	"github.com/weir/weir"
)

// allow is one decision.
type allow func(key string) bool

type contestant struct {
	name string
	open func(limit int, window time.Duration) allow
}

var ctx = context.Background()

var peers = []contestant{
	{"x/time/rate", func(limit int, window time.Duration) allow {
		limiters := xsync.NewMap[string, *rate.Limiter]()
		return func(key string) bool {
			limiter, known := limiters.Load(key)
			if !known {
				limiter, _ = limiters.LoadOrStore(key, rate.NewLimiter(rate.Limit(float64(limit)/window.Seconds()), limit))
			}
			return limiter.Allow()
		}
	}},
	{"go-limiter", func(limit int, window time.Duration) allow {
		limiter := must(memorystore.New(&memorystore.Config{Tokens: uint64(limit), Interval: window, DisablePurge: true}))
		return func(key string) bool {
			_, _, _, allowed, _ := limiter.Take(ctx, key)
			return allowed
		}
	}},
	{"throttled", func(limit int, window time.Duration) allow {
		quota := throttled.RateQuota{MaxRate: throttled.PerDuration(limit, window), MaxBurst: limit - 1}
		limiter := must(throttled.NewGCRARateLimiterCtx(must(memstore.NewCtx(0)), quota))
		limiter.SetMaxCASAttemptsLimit(1 << 20) // by default, contention is an error
		return func(key string) bool {
			limited, _, _ := limiter.RateLimitCtx(ctx, key, 1)
			return !limited
		}
	}},
}

var (
	counters = []contestant{
		ours("token bucket", func(limit int, window time.Duration) weir.Policy { return weir.TokenBucket(limit, window, 0) }),
		ours("fixed", weir.FixedWindow),
	}
	sliding = ours("sliding", weir.SlidingWindow)
	// largeSliding is for the logs that the default cap does not hold. The peers have no cap.
	largeSliding = ours("sliding", weir.SlidingWindow, weir.WithMemoryCap(1<<30))
)

func ours(name string, policy func(int, time.Duration) weir.Policy, options ...weir.Option) contestant {
	return contestant{name, func(limit int, window time.Duration) allow {
		limiter := must(weir.New("bench", policy(limit, window), options...))
		return func(key string) bool {
			d, _ := limiter.Allow(ctx, key)
			return d.Allowed
		}
	}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
