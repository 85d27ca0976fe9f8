package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/ulule/limiter/v3"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/weir/weir"
	"github.com/weir/weir/redisstore"
)

// decider makes one decision. The second key serves scenarios with two limits.
type decider func(ctx context.Context, key, second string) (allowed bool, err error)

type contestant struct {
	name string
	peer bool
	open func(scenario, servers) (decider, io.Closer, error)
}

var contestants = []contestant{
	{"redis_rate", true, openRedisRate},
	{"ulule/limiter", true, openUlule},
	{"Weir token-bucket", false, openWeir(func(n int, window time.Duration) weir.Policy { return weir.TokenBucket(n, window, n) })},
	{"Weir fixed", false, openWeir(weir.FixedWindow)},
	{"Weir sliding", false, openWeir(weir.SlidingWindow)},
}

func openWeir(policy func(int, time.Duration) weir.Policy) func(scenario, servers) (decider, io.Closer, error) {
	return func(c scenario, on servers) (decider, io.Closer, error) {
		// Under Deny an outage ends the run, where Local would count decisions made in memory.
		store, err := redisstore.Open(context.Background(), "redis://"+on[0].addr, redisstore.WithOutage(redisstore.Deny))
		if err != nil {
			return nil, nil, err
		}
		a, errA := weir.New("a", policy(c.limit, c.window), weir.WithStore(store))
		b, errB := weir.New("b", policy(c.limit, c.window), weir.WithStore(store))
		return func(ctx context.Context, key, second string) (bool, error) {
			if c.twoLimits {
				d, err := weir.AllowAll(ctx, a.Check(key), b.Check(second))
				return d.Allowed, err
			}
			d, err := a.Allow(ctx, key)
			return d.Allowed, err
		}, store, errors.Join(errA, errB)
	}
}

// goRedis gives each caller a connection, so that none waits for the pool.
func goRedis(c scenario, on servers) redis.UniversalClient {
	if len(on) > 1 {
		return redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{on[0].addr}, PoolSize: c.callers})
	}
	return redis.NewClient(&redis.Options{Addr: on[0].addr, PoolSize: c.callers})
}

// inTurn asks a peer's limits one after the other, as its users must.
func inTurn(c scenario, allow func(ctx context.Context, key string) (bool, error)) decider {
	return func(ctx context.Context, key, second string) (bool, error) {
		allowed, err := allow(ctx, key)
		if c.twoLimits && allowed {
			return allow(ctx, "b:"+second)
		}
		return allowed, err
	}
}

func openRedisRate(c scenario, on servers) (decider, io.Closer, error) {
	client := goRedis(c, on)
	peer, limit := redis_rate.NewLimiter(client), redis_rate.Limit{Rate: c.limit, Burst: c.limit, Period: c.window}
	return inTurn(c, func(ctx context.Context, key string) (bool, error) {
		answer, err := peer.Allow(ctx, key, limit)
		return err == nil && answer.Allowed > 0, err
	}), client, nil
}

func openUlule(c scenario, on servers) (decider, io.Closer, error) {
	client := goRedis(c, on)
	store, err := ululeredis.NewStore(client)
	peer := limiter.New(store, limiter.Rate{Period: c.window, Limit: int64(c.limit)})
	return inTurn(c, func(ctx context.Context, key string) (bool, error) {
		answer, err := peer.Get(ctx, key)
		return err == nil && !answer.Reached, err
	}), client, err
}
