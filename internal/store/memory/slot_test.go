package memory

import (
	"errors"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// stallingClock stands still, and runs a function once from within a reading.
type stallingClock struct {
	during  func()
	elapsed time.Duration
}

func (c *stallingClock) Now() time.Time {
	now := time.Unix(1e9, 0).Add(c.elapsed)
	if during := c.during; during != nil {
		c.during = nil
		during()
	}
	return now
}

func bindFixed(t *testing.T, clock Clock) (*store.Limit, *Handle) {
	t.Helper()
	rule, ruleErr := algo.ParseRule("fixed", "5/day", 0)
	limit, err := New(Options{Clock: clock}).Bind(store.Spec{Name: "a", Rule: rule, MaxBytes: store.MinMaxBytes})
	if err := errors.Join(ruleErr, err); err != nil {
		t.Fatal(err)
	}
	return limit, limit.Handle.(*Handle)
}

// A fixed window's keys often have equal states, and a slot's version comes round again.
func TestAStalledDecisionNeverChangesAnotherKey(t *testing.T) {
	for rebuilds := 1; rebuilds <= 300; rebuilds++ {
		clock := new(stallingClock)
		limit, h := bindFixed(t, clock)
		if _, err := store.Apply(t.Context(), []store.Op{{Limit: limit, Key: "k", Cost: 1}}); err != nil {
			t.Fatal(err)
		}
		sh, now := &h.table.shards.Load().all[0], clock.Now().UnixMicro()
		other := hashKey("k", h.seed) ^ 1<<40 // belongs in the same slot
		clock.during = func() {
			for range rebuilds {
				var c shardCopy
				c.unload(h.table, sh.block.Load(), now)
				c.entries[0].hash = other
				sh.fit(&c, room{}, now)
			}
		}
		verdict, _, _, _, _ := h.Allow("k", 1)
		var v value
		p := sh.block.Load().placeOf(other)
		sh.block.Load().lock(h.table, &p, &v)
		if used := v.Used; verdict != Declined || used != 1 {
			t.Fatalf("after %d rebuilds: verdict %d, and the slot's new key has used %d", rebuilds, verdict, used)
		}
	}
}

// A log is locked after the clock has been read, and meanwhile others may let its hits expire.
func TestAStalledDecisionAddsNoHitInThePast(t *testing.T) {
	for name, rival := range map[string]store.Op{
		"a look":    {Verb: store.Peek},
		"a refusal": {Cost: 3, Final: true},
		"a hit":     {Cost: 1, Final: true},
	} {
		clock := new(stallingClock)
		rule, _ := algo.ParseRule("sliding", "3/min", 0)
		s := New(Options{Clock: clock})
		limit, _ := s.Bind(store.Spec{Name: "a", Rule: rule})
		do := func(op store.Op) store.Outcome {
			op.Limit, op.Key = limit, "k"
			outcome, err := s.Run(t.Context(), []store.Op{op})
			if err != nil {
				t.Fatal(err)
			}
			return outcome
		}
		for _, second := range []time.Duration{0, 1, 30} {
			clock.elapsed = second * time.Second
			do(store.Op{Cost: 1, Final: true})
		}
		var rivalAt int64
		clock.during = func() {
			clock.elapsed = 65 * time.Second
			rivalAt = do(rival).Now
			s.timeline.latest.Store(0) // the system's clock has no such memory
		}
		if outcome := do(store.Op{Cost: 1, Final: true}); outcome.Admitted && outcome.Now < rivalAt {
			t.Errorf("%s let a fourth hit into the first minute", name)
		}
	}
}

func TestKeysWithOneHashDoNotHangABatch(t *testing.T) {
	limit, h := bindFixed(t, nil)
	op := store.Op{Limit: limit, Key: "k", Cost: 1}
	if _, err := store.Apply(t.Context(), []store.Op{op}); err != nil {
		t.Fatal(err)
	}
	// Apply folds equal keys, so to Run these are two keys that collide.
	if _, err := h.table.store.Run(t.Context(), []store.Op{op, op}); !errors.Is(err, errCollision) {
		t.Fatal(err)
	}
}
