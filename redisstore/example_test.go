package redisstore_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/redisstore"
)

func ExampleOpen() {
	ctx := context.Background()
	store, err := redisstore.Open(ctx, "redis://127.0.0.1:6379", redisstore.WithPrefix("shop:"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	limiter, _ := weir.New("api", weir.SlidingWindow(100, time.Minute), weir.WithStore(store))
	if d, err := limiter.Allow(ctx, "alice"); err == nil {
		fmt.Println(d.Allowed, d.Remaining, d.Degraded)
	}
}
