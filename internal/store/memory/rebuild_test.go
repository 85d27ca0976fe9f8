package memory

import (
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/weirtest"
)

// oneShard is a sliding limit that counts its rebuilds.
type oneShard struct {
	*storetest.World
	limit    *store.Limit
	rebuilds int
}

func newOneShard(t *testing.T) *oneShard {
	w := storetest.NewWorld(t, func(_ *testing.T, clock *weirtest.Clock) store.Store { return New(Options{Clock: clock}) })
	spec := store.Spec{Name: "a", Rule: storetest.Rule(t, "sliding", "1000/day", 0), MaxBytes: shardBytes}
	return &oneShard{World: w, limit: w.BindSpec(spec)}
}

// hit gives each of a range of keys one more hit.
func (s *oneShard) hit(from, to int) {
	shard := &s.limit.Handle.(*Handle).table.shards.Load().all[0].block
	s.Clock.Advance(time.Second)
	for key := from; key < to; key++ {
		before := shard.Load().free
		s.Take(s.limit, strconv.Itoa(key))
		if !before.holds(shard.Load().free) { // only a rebuild adds room
			s.rebuilds++
		}
	}
}

func TestSecondHitsDoNotEachRebuildAShardOfManyKeys(t *testing.T) {
	s := newOneShard(t)
	s.hit(0, 4000)
	s.rebuilds = 0
	if s.hit(0, 500); s.rebuilds != 1 {
		t.Fatalf("%d rebuilds", s.rebuilds)
	}
}

func TestNewKeysDoNotEachRebuildAShardOfLongLogs(t *testing.T) {
	s := newOneShard(t)
	for range 300 {
		s.hit(0, 100)
	}
	s.rebuilds = 0
	if s.hit(100, 5100); s.rebuilds > 25 {
		t.Fatalf("%d rebuilds", s.rebuilds)
	}
}
