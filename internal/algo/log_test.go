package algo

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A packed log is held against a plain list, on rings so small that they wrap and fill.
func TestALogKeepsItsHitsWhateverTheirSize(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		rule, window := &Rule{Cell: 1}, []int64{40, 400, 1 << 34}[seed%3]
		var log Log
		var want Hits
		ring, now, refusals := Ring{0, 0}, int64(1<<50), 0
		for step := range 1500 {
			now += random.Int64N(window / 8 >> random.IntN(3))
			log.Expire(ring, now-window)
			want = slices.DeleteFunc(want, func(hit Hit) bool { return hit.At <= now-window })
			cost := int64(1)
			if random.Uint64N(8) < seed%4 {
				cost += random.Int64N(1 << random.IntN(34))
			}
			if sure := log.HasRoom(ring); !log.Add(ring, rule, now, cost) {
				if refusals++; sure {
					t.Fatalf("seed %d, step %d: the room that was promised is not there", seed, step)
				}
				larger := make(Ring, RingHeader+log.Words(ring)+random.IntN(5))
				larger[0] = uint32(len(larger) - RingHeader)
				log.Move(ring, larger)
				ring = larger
			} else if want = append(want, Hit{now, cost}); len(want) > 1 && want[len(want)-2].At == now {
				want = want.JoinNewest()
			}
			if got := slices.Collect(log.All(ring)); !slices.Equal(got, want) || log.Len() != len(want) {
				t.Fatalf("seed %d, step %d: the log holds %v, want %v", seed, step, got, want)
			}
		}
		if refusals == 0 {
			t.Errorf("seed %d never filled a ring", seed)
		}
	}
}
