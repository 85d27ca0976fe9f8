package redisstore_test

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
)

func requireAdmitted(t *testing.T, what string, want bool, ops ...store.Op) []store.Op {
	t.Helper()
	if outcome, _ := apply(t, ops...); outcome.Admitted != want {
		t.Errorf("%s: %+v, %+v", what, outcome, ops[0].Result)
	}
	return ops
}

func TestAFloodFromABlockedKeyStaysAwayFromRedis(t *testing.T) {
	t.Parallel()
	_, s := nodeAndStore(t)
	own, global := bind(t, s, "own", "sliding", "1/day"), bind(t, s, "global", "sliding", "1000000/day")
	requireAdmitted(t, "the first", true, take(own, "k"), take(global, ""))
	const others, flood = 10, 500
	start := time.Now()
	for other := range others {
		requireAdmitted(t, "another caller", true, take(own, string(rune('0'+other))), take(global, ""))
		for range flood {
			requireAdmitted(t, "the flood", false, take(own, "k"), take(global, ""))
		}
	}
	if asked, most := s.Health().Decisions, 2+others+uint64(time.Since(start)/(200*time.Millisecond)); asked > most {
		t.Errorf("Redis made %d decisions, want at most %d", asked, most)
	}
}

func TestChangesToABlockedKeyAreSeen(t *testing.T) {
	t.Parallel()
	node, s := nodeAndStore(t)
	for _, algorithm := range storetest.Algorithms {
		limit := bind(t, s, "a", algorithm, "1/3000d")
		block := func() store.Op {
			taken := requireAdmitted(t, algorithm, true, take(limit, "k"))
			requireAdmitted(t, algorithm, false, take(limit, "k"))
			requireAdmitted(t, algorithm, false, take(limit, "k"))
			return taken[0]
		}
		apply(t, refundOf(block()))
		block()
		requireAdmitted(t, "larger numbers", true, take(bind(t, s, "a", algorithm, "5/3000d"), "k"))
		apply(t, store.Op{Limit: bind(t, s, "a", algorithm, "1/3000d"), Key: "k", Verb: store.Reset})
		block()

		peer := bind(t, open(t.Context(), t, node.URL(), patient), "a", algorithm, "1/3000d")
		apply(t, store.Op{Limit: peer, Key: "k", Verb: store.Reset})
		time.Sleep(250 * time.Millisecond)
		block()
	}
}

func TestAPlaceThatAnotherInstanceReleasesIsFreeAtOnce(t *testing.T) {
	t.Parallel()
	node, s := nodeAndStore(t)
	rule, _ := algo.NewLeaseRule(1, time.Hour)
	here, _ := s.Bind(store.Spec{Name: "places", Rule: rule})
	there, _ := open(t.Context(), t, node.URL(), patient).Bind(here.Spec)
	held := requireAdmitted(t, "the place", true, take(there, "k"))
	requireAdmitted(t, "a second place", false, take(here, "k"))
	apply(t, refundOf(held[0]))
	requireAdmitted(t, "the released place", true, take(here, "k"))
}

func TestABanIsRepeatedFromWhenItIsSetUntilItIsLifted(t *testing.T) {
	t.Parallel()
	_, s := nodeAndStore(t)
	limit := bind(t, s, "a", "sliding", "1/day")
	bans, _ := s.Bind(store.Spec{Name: "bans", Rule: algo.RecordRule})
	request := func(admitted, banned bool) {
		t.Helper()
		if ops := requireAdmitted(t, "a request", admitted, store.Op{Limit: bans, Key: "k", Verb: store.Swap}, take(limit, "k")); ops[0].Allowed == banned {
			t.Errorf("the ban's step has %+v", ops[0].Result)
		}
	}
	request(true, false)
	request(false, false)
	apply(t, store.Op{Limit: bans, Key: "k", Verb: store.Put, Value: "1", TTL: time.Hour})
	apply(t, store.Op{Limit: limit, Key: "k", Verb: store.Reset})
	for range 1000 {
		request(false, true)
	}
	if asked := s.Health().Decisions; asked > 100 {
		t.Errorf("Redis made %d decisions", asked)
	}
	apply(t, store.Op{Limit: bans, Key: "k", Verb: store.Put})
	request(true, false)
}
