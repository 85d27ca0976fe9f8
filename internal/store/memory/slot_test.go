package memory

import (
	"errors"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
)

// stallingClock stands still, and runs a function once from within a reading.
type stallingClock struct{ during func() }

func (c *stallingClock) Now() time.Time {
	if during := c.during; during != nil {
		c.during = nil
		during()
	}
	return time.Unix(1e9, 0)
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
func TestAStalledDecisionNeverLandsOnAnotherKey(t *testing.T) {
	for rebuilds := 1; rebuilds <= 300; rebuilds++ {
		clock := new(stallingClock)
		limit, h := bindFixed(t, clock)
		if _, err := store.Apply(t.Context(), []store.Op{{Limit: limit, Key: "k", Cost: 1}}); err != nil {
			t.Fatal(err)
		}
		sh, now := &h.table.shards.Load().all[0], clock.Now().UnixMicro()
		heir := hashKey("k", h.seed) ^ 1<<40 // belongs in the same slot
		clock.during = func() {
			for range rebuilds {
				var c shardCopy
				c.unload(h.table, sh.block.Load(), now)
				c.entries[0].hash = heir
				sh.fit(&c, room{}, now)
			}
		}
		verdict, _, _, _, _ := h.Allow("k", 1)
		var v value
		p := sh.block.Load().placeOf(heir)
		sh.block.Load().lock(h.table, &p, &v)
		if used := v.Used; verdict != Declined || used != 1 {
			t.Fatalf("after %d rebuilds: verdict %d, and the slot's new key has used %d", rebuilds, verdict, used)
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
