//go:build unix

package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/redistest"
	"github.com/weir/weir/internal/store"
)

func TestFreeze(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	l := startLoad(t, open(t.Context(), t, node.URL()))
	node.Freeze()
	l.awaitOutage()
	if health := l.store.Health(); health.Up || !strings.Contains(fmt.Sprint(health.Err), "within 250ms") {
		t.Errorf("%+v", health)
	}
	node.Thaw()
	l.awaitRecovery()
	l.finish(false)
}

func TestCancelledCallersLeaveAndOpenNoBreaker(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	s := open(t.Context(), t, node.URL(), patient)
	awaitUp(t, s)
	limit := bind(t, s, "a", "fixed", "100/day")
	node.Freeze()
	for range 20 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		if _, err := store.Apply(ctx, []store.Op{take(limit, "k")}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
	node.Thaw()
	if outcome, _ := apply(t, take(limit, "k")); outcome.Degraded || s.Health().Outages != 0 {
		t.Errorf("%+v, %+v", outcome, s.Health())
	}
}

func TestQueueIsBounded(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	s := open(t.Context(), t, node.URL(), patient)
	awaitUp(t, s)
	limit := bind(t, s, "a", "fixed", "1/day")
	node.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var callers sync.WaitGroup
	errs := make(chan error, 1100)
	for range cap(errs) {
		callers.Go(func() {
			ops := make([]store.Op, 65) // two do not fit in one call
			for i := range ops {
				ops[i] = take(limit, string(rune(i)))
			}
			_, err := s.Run(ctx, ops)
			errs <- err
		})
	}
	if err := <-errs; !errors.Is(err, store.ErrUnavailable) || s.Health().Degraded != 0 {
		t.Errorf("past the bound: %v, %+v", err, s.Health())
	}
	cancel()
	callers.Wait()
	node.Kill()
}
