package memory_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/weirtest"
)

// restarting is a store that is saved and loaded anew before every tenth batch.
type restarting struct {
	t       *testing.T
	clock   *weirtest.Clock
	current *memory.Store
	batches int
}

func (r *restarting) Bind(spec store.Spec) (*store.Limit, error) {
	return &store.Limit{Spec: spec, Store: r}, nil
}

func (r *restarting) Run(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	if r.batches++; r.batches%10 == 0 {
		var file bytes.Buffer
		next := open(r.t, r.clock).(*memory.Store)
		if err := r.current.Save(&file, false); err != nil {
			return store.Outcome{}, err
		}
		if err := next.Load(&file); err != nil {
			return store.Outcome{}, err
		}
		r.current = next
	}
	for i := range ops {
		var err error
		if ops[i].Limit, err = r.current.Bind(ops[i].Limit.Spec); err != nil {
			return store.Outcome{}, err
		}
	}
	return r.current.Run(ctx, ops)
}

func TestRestartsChangeNoDecision(t *testing.T) {
	storetest.Agree(t, open, func(t *testing.T, clock *weirtest.Clock) store.Store {
		return &restarting{t: t, clock: clock, current: open(t, clock).(*memory.Store)}
	})
}

func TestSavingFreesWhatHasLongExpired(t *testing.T) {
	w := storetest.NewWorld(t, open)
	flood(w, store.Op{Limit: w.Bind("a", "fixed", "1/s"), Cost: 1}, 1000)
	w.Clock.Advance(2 * time.Minute)
	var file bytes.Buffer
	if err := w.Store.(*memory.Store).Save(&file, false); err != nil || file.Len() > 0 || stats(w).Bytes > 0 || stats(w).Keys > 0 {
		t.Fatalf("saved %d bytes, error %v, %+v", file.Len(), err, stats(w))
	}
}

// FuzzLoad requires that whatever loads can be used and saved again.
func FuzzLoad(f *testing.F) {
	specs := []store.Spec{{Name: "record", Rule: algo.RecordRule}}
	for _, algorithm := range storetest.Algorithms {
		specs = append(specs, store.Spec{Name: algorithm, Rule: storetest.Rule(f, algorithm, "7/min", 0)})
	}
	use := func(t testing.TB, s *memory.Store, clock *weirtest.Clock) {
		for i := range 4 * len(specs) {
			clock.Advance(time.Second)
			limit, err := s.Bind(specs[i%len(specs)])
			if err != nil {
				t.Fatal(err)
			}
			op := store.Op{Limit: limit, Key: strconv.Itoa(i % 3), Cost: 1}
			if limit.Rule.Kind == algo.Record {
				op.Verb, op.Value, op.TTL = store.Put, "value", time.Hour
			}
			if _, err := store.Apply(t.Context(), []store.Op{op}); err != nil {
				t.Fatal(err)
			}
		}
	}
	clock := weirtest.NewClock(storetest.Start)
	seed := open(nil, clock).(*memory.Store)
	use(f, seed, clock)
	var file bytes.Buffer
	if err := seed.Save(&file, false); err != nil {
		f.Fatal(err)
	}
	f.Add(file.Bytes())
	f.Fuzz(func(t *testing.T, file []byte) {
		clock := weirtest.NewClock(storetest.Start)
		s := open(t, clock).(*memory.Store)
		_ = s.Load(bytes.NewReader(file)) // what came before an error stays loaded
		use(t, s, clock)
		if err := s.Save(io.Discard, false); err != nil {
			t.Fatal(err)
		}
	})
}

func TestANearlyFullTableIsRestoredWhole(t *testing.T) {
	eachAlgorithm(t, open, func(w *storetest.World, algorithm string) {
		spec := small(w, "a", algorithm, "5/day")
		limit := w.BindSpec(spec)
		for round := range 30 {
			flood(w, store.Op{Limit: limit, Key: strconv.Itoa(round) + "-", Cost: 1}, 100)
			var file bytes.Buffer
			next := open(w.T, w.Clock).(*memory.Store)
			if err := errors.Join(w.Store.(*memory.Store).Save(&file, false), next.Load(&file)); err != nil {
				w.T.Fatal(err)
			}
			if after := next.Stats()[0]; after.Keys != stats(w).Keys || after.Bytes > smallCap {
				w.T.Fatalf("saved %+v, restored %+v", stats(w), after)
			}
		}
	})
}

func TestSmallSavesOfAFullTableLoadWithFewRebuilds(t *testing.T) {
	eachAlgorithm(t, open, func(w *storetest.World, algorithm string) {
		const saves = 200
		live := memory.New(memory.Options{Clock: w.Clock, Seed: 1, Journal: true})
		next := memory.New(memory.Options{Clock: w.Clock, Seed: 1})
		w.Store = live
		spec := small(w, "a", algorithm, "5/day")
		limit := w.BindSpec(spec)
		w.Do(store.Op{Limit: limit, Key: "blocked", Cost: 5})
		var evictions int
		for round, keys := 0, 5000; round < saves; round, keys = round+1, 10 {
			flood(w, store.Op{Limit: limit, Key: strconv.Itoa(round) + "-", Cost: 1}, keys)
			var file bytes.Buffer
			before := next.Stats()
			if err := errors.Join(live.SaveChanges(&file, false), next.Load(&file)); err != nil {
				w.T.Fatal(err)
			}
			if round > 0 && next.Stats()[0].Evicted > before[0].Evicted {
				evictions++
			}
		}
		next.Sweep()
		if w.Store = next; evictions > saves/10 || stats(w).Bytes > smallCap {
			w.T.Errorf("%d of %d saves evicted, leaving %+v", evictions, saves, stats(w))
		}
		w.Remaining(w.BindSpec(spec), "blocked", 0)
	})
}
