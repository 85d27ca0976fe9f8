package memory_test

import (
	"context"
	"flag"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/weirtest"
)

var seeds = flag.Uint64("seeds", 16, "how many random timelines to hold against the model")

func open(_ *testing.T, clock *weirtest.Clock) store.Store {
	return memory.New(memory.Options{Clock: clock, Logger: slog.New(slog.DiscardHandler), Seed: 7})
}

// shortcut marks every step as final, which sends takes through Handle.Allow and allowAll.
type shortcut struct{ store.Store }

func openShortcut(t *testing.T, clock *weirtest.Clock) store.Store { return &shortcut{open(t, clock)} }

func (s *shortcut) Bind(spec store.Spec) (*store.Limit, error) {
	limit, err := s.Store.Bind(spec)
	if err != nil {
		return nil, err
	}
	limit.Store = s
	// Allow declines until its handle has been through a batch, and timelines bind for each step.
	if spec.Rule.Kind != algo.Record {
		_, err = s.Store.Run(context.Background(), []store.Op{{Limit: limit, Verb: store.Peek}})
	}
	return limit, err
}

func (s *shortcut) Run(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	for i := range ops {
		ops[i].Final = true
	}
	return s.Store.Run(ctx, ops)
}

func TestContract(t *testing.T) { storetest.Run(t, open) }

func TestBatchesAgreeWithTheModel(t *testing.T) { storetest.AgreeWithModel(t, open, *seeds) }

func TestSingleDecisionsAgreeWithTheModel(t *testing.T) {
	storetest.AgreeWithModel(t, openShortcut, *seeds)
}

func TestSingleDecisionsAgreeWithBatches(t *testing.T) { storetest.Agree(t, open, openShortcut) }

func TestSingleDecisionsAndBatchesAreLinearizable(t *testing.T) {
	for _, algorithm := range storetest.Algorithms {
		w := storetest.NewWorld(t, openShortcut)
		limit := w.Bind("a", algorithm, "6/min")
		storetest.RequireLinearizable(w, 6, func(random *rand.Rand) (ops []store.Op) {
			for _, key := range random.Perm(3)[:1+random.IntN(2)] {
				verb := []store.Verb{store.Take, store.Take, store.Take, store.Credit, store.Reset}[random.IntN(5)]
				ops = append(ops, store.Op{Limit: limit, Key: strconv.Itoa(key), Verb: verb, Cost: 1 + random.Int64N(2)})
			}
			return ops
		})
	}
}

func TestANewAlgorithmIsLogged(t *testing.T) {
	var log strings.Builder
	w := storetest.NewWorld(t, func(*testing.T, *weirtest.Clock) store.Store {
		return memory.New(memory.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	})
	w.Take(w.Bind("a", "sliding", "1/s"), "k")
	if w.Take(w.Bind("a", "sliding", "2/s"), "k"); log.Len() > 0 {
		t.Fatalf("new numbers were logged: %s", &log)
	}
	if w.Take(w.Bind("a", "fixed", "1/s"), "k"); !strings.Contains(log.String(), "was=sliding now=fixed") {
		t.Fatalf("logged %q", &log)
	}
}
