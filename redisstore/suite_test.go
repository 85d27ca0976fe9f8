package redisstore_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/redisstore"
	"github.com/weir/weir/weirtest"
)

func TestSuiteOnRedis(t *testing.T) {
	t.Parallel()
	storetest.Run(t, at(redistest.Start(t).URL()))
}

func TestSuiteOnValkey(t *testing.T) {
	t.Parallel()
	storetest.Run(t, at(redistest.StartValkey(t).URL()))
}

func TestLuaAgreesWithGo(t *testing.T) {
	t.Parallel()
	storetest.Agree(t, inMemory, at(redistest.Start(t).URL()))
}

// Two thousand concurrent requests go through two stores that have the
// default timeout: a busy machine must not be taken for an outage.
func TestExactlyAHundred(t *testing.T) {
	url := redistest.Start(t).URL()
	ctx, clock := t.Context(), redisstore.WithClock(weirtest.NewClock(storetest.Start))
	stores := []*redisstore.Store{open(ctx, t, url, clock), open(ctx, t, url, clock)}
	for _, algorithm := range storetest.Algorithms {
		var limits []*store.Limit
		for _, s := range stores {
			awaitUp(t, s)
			limits = append(limits, bind(t, s, "hundred", algorithm, "100/min"))
		}
		admitted := race(2000, func(i int) bool {
			outcome, _ := apply(t, take(limits[i%2], "k"))
			return outcome.Admitted
		})
		if admitted != 100 {
			t.Errorf("%s admitted %d: %+v, %+v", algorithm, admitted, stores[0].Health(), stores[1].Health())
		}
	}
	if health := stores[0].Health(); health.Decisions != 3000 || health.Calls >= health.Decisions {
		t.Errorf("the callers did not share calls: %+v", health)
	}
}

func TestBatchesOnSeveralKeysAreLinearizable(t *testing.T) {
	t.Parallel()
	w := storetest.NewWorld(t, at(redistest.Start(t).URL()))
	var limits []*store.Limit
	for _, algorithm := range storetest.Algorithms {
		limits = append(limits, w.Bind(algorithm, algorithm, "6/min"))
	}
	storetest.RequireLinearizable(w, 6, func(random *rand.Rand) (ops []store.Op) {
		for _, i := range random.Perm(3)[:2] {
			verb := []store.Verb{store.Take, store.Take, store.Credit, store.Reset}[random.IntN(4)]
			ops = append(ops, store.Op{Limit: limits[i], Key: strconv.Itoa(i), Verb: verb, Cost: 1 + random.Int64N(3)})
		}
		return ops
	})
}

func TestLargestBatch(t *testing.T) {
	t.Parallel()
	w := storetest.NewWorld(t, at(redistest.Start(t).URL()))
	for _, algorithm := range storetest.Algorithms {
		limit, ops := w.Bind(algorithm, algorithm, "1000/min"), make([]store.Op, store.MaxOps)
		for i := range ops {
			ops[i] = store.Op{Limit: limit, Key: strconv.Itoa(i), Cost: int64(i)}
		}
		w.Apply(ops)
		for i, op := range ops {
			if op.Remaining != int64(1000-i) {
				t.Fatalf("%s, step %d: %+v", algorithm, i, op.Result)
			}
		}
	}
}

func TestMonthsByRedis(t *testing.T) {
	t.Parallel()
	w := storetest.NewWorld(t, at(redistest.Start(t).URL()))
	limit := w.Bind("a", "fixed", "1/month")
	for _, year := range []int{1999, 2000, 2027, 2028, 2099, 2100} {
		for month := time.January; month <= time.December; month++ {
			start := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
			w.Clock.Set(start)
			w.Passes(limit, "k", 0)
			w.Clock.Set(start.AddDate(0, 1, 0).Add(-time.Microsecond))
			w.Refused(limit, "k", time.Microsecond)
		}
	}
}
