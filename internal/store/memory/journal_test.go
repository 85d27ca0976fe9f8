package memory_test

import (
	"bytes"
	"context"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/weirtest"
)

// journaled is a store with what a state folder would hold of it. With an interval, it saves
// its changes after that many batches, and every few times starts again from what it has saved.
type journaled struct {
	t        *testing.T
	clock    *weirtest.Clock
	current  *memory.Store
	saves    [][]byte
	interval int
	batches  int
}

func openJournaled(interval int) storetest.Opener {
	return func(t *testing.T, clock *weirtest.Clock) store.Store {
		j := &journaled{t: t, clock: clock, interval: interval}
		j.restart()
		return j
	}
}

func (j *journaled) save(whole bool) {
	var file bytes.Buffer
	save := j.current.SaveChanges
	if whole {
		save, j.saves = j.current.Save, nil
	}
	if err := save(&file, false); err != nil {
		j.t.Error(err)
	}
	j.saves = append(j.saves, file.Bytes())
}

func (j *journaled) restart() {
	j.current = memory.New(memory.Options{Clock: j.clock, Logger: slog.New(slog.DiscardHandler), Seed: 7, Journal: true})
	for _, file := range j.saves {
		if err := j.current.Load(bytes.NewReader(file)); err != nil {
			j.t.Fatal(err)
		}
	}
}

func (j *journaled) Bind(spec store.Spec) (*store.Limit, error) {
	return &store.Limit{Spec: spec, Store: j}, nil
}

func (j *journaled) Run(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	if j.batches++; j.interval > 0 && j.batches%j.interval == 0 {
		j.save(false)
		if round := j.batches / j.interval; round%12 == 0 {
			j.save(true)
		} else if round%5 == 0 {
			j.restart()
		}
	}
	for i := range ops {
		limit := ops[i].Limit
		defer func() { ops[i].Limit = limit }()
		var err error
		if ops[i].Limit, err = j.current.Bind(limit.Spec); err != nil {
			return store.Outcome{}, err
		}
	}
	return j.current.Run(ctx, ops)
}

func TestRestartsFromTheJournalChangeNoDecision(t *testing.T) {
	storetest.Agree(t, open, openJournaled(4))
}

func TestTheJournalKeepsACountThatWasSetAside(t *testing.T) {
	eachAlgorithm(t, openJournaled(0), func(w *storetest.World, algorithm string) {
		j, hour, second := w.Store.(*journaled), w.BindSpec(small(w, "a", algorithm, "3/hour")), w.BindSpec(small(w, "a", algorithm, "10/s"))
		w.Take(hour, "other") // whose annex leaves room for more, so that loading rebuilds nothing
		w.Take(second, "other")
		w.Do(store.Op{Limit: hour, Key: "k", Cost: 3})
		j.save(false)
		w.Take(second, "k")
		w.Clock.Advance(time.Minute)
		j.save(false)
		j.restart()
		w.Remaining(hour, "k", 0)
	})
}

// Plain decisions mark entries without a mutex, while saves clear the marks and rebuilds move them.
func TestTheJournalMissesNoConcurrentChange(t *testing.T) {
	eachAlgorithm(t, openJournaled(0), func(w *storetest.World, algorithm string) {
		const keys, most = 600, 1000
		j := w.Store.(*journaled)
		spec := store.Spec{Name: "a", Rule: storetest.Rule(w.T, algorithm, "1000/3000d", 0), MaxBytes: 2 << 20}
		limit, err := j.current.Bind(spec)
		if err != nil {
			w.T.Fatal(err)
		}
		var used [3][keys]int64
		var callers sync.WaitGroup
		for caller := range used {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(uint64(caller), 0))
				for i := range 6000 {
					w.Clock.Advance(time.Microsecond)
					var ops []store.Op
					for first := random.IntN(1 + i*(keys-2)/6000); len(ops) <= i%2; {
						key := first + len(ops)
						ops = append(ops, store.Op{Limit: limit, Key: strconv.Itoa(key), Cost: 1, Final: true})
						used[caller][key]++
					}
					w.Apply(ops)
				}
			})
		}
		for range 100 {
			j.save(false)
		}
		callers.Wait()
		if j.save(false); j.current.Changed(false) {
			w.T.Error("there are changes left after a save")
		}
		j.restart()
		for key := range keys {
			w.Remaining(w.BindSpec(spec), strconv.Itoa(key), most-used[0][key]-used[1][key]-used[2][key])
		}
	})
}

func TestTheJournalHoldsOnlyWhatChanged(t *testing.T) {
	eachAlgorithm(t, openJournaled(0), func(w *storetest.World, algorithm string) {
		j, limit := w.Store.(*journaled), w.BindSpec(small(w, "a", algorithm, "5/day"))
		flood(w, store.Op{Limit: limit, Cost: 1}, 1000)
		j.save(false)
		w.Do(store.Op{Limit: limit, Key: "7", Verb: store.Reset})
		w.Passes(limit, "8", 3)
		j.save(false)
		j.save(false)
		if all, two, none := len(j.saves[0]), len(j.saves[1]), len(j.saves[2]); two > all/20 || none > 0 {
			w.T.Errorf("1,000 changes took %d bytes, two took %d, and none %d", all, two, none)
		}
		j.restart()
		for key, want := range map[string]int64{"7": 5, "8": 3, "9": 4} {
			w.Remaining(limit, key, want)
		}
	})
}

// A slot has room for the numbers of 8,191 rates.
func TestTwentyThousandRatesUnderOneName(t *testing.T) {
	const rates = 20_000
	w := storetest.NewWorld(t, openJournaled(0))
	j := w.Store.(*journaled)
	tenant := func(i int) *store.Limit {
		rule, err := algo.NewRule(algo.Bucket, algo.Rate{Count: int64(2 + i), Window: time.Hour}, 0)
		if err != nil {
			t.Fatal(err)
		}
		return w.BindRule("a", rule)
	}
	for i := range rates {
		w.Do(store.Op{Limit: tenant(i), Key: strconv.Itoa(i), Cost: int64(2 + i)})
	}
	j.save(false)
	j.restart()
	w.Clock.Advance(30 * time.Minute)
	for i := 0; i < rates; i += 7 {
		w.Remaining(tenant(i), strconv.Itoa(i), int64(2+i)/2)
	}
}
