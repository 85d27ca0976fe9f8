package redisstore_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// The parts share one cluster, which is slow to start. The last two damage it.
func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	world := func(t *testing.T) *storetest.World { return storetest.NewWorld(t, at(cluster.URL())) }
	t.Run("suite", func(t *testing.T) { storetest.Run(t, at(cluster.URL())) })
	t.Run("keys spread evenly", func(t *testing.T) { keysSpread(world(t), cluster) })
	t.Run("a refusal gives back", func(t *testing.T) { refusalGivesBack(world(t)) })
	t.Run("only once", func(t *testing.T) { onlyOnce(world(t)) })
	t.Run("URLs", func(t *testing.T) { clusterURLs(t, cluster) })
	t.Run("resharding", func(t *testing.T) { resharding(t, cluster) })
	t.Run("a dead master", func(t *testing.T) { deadMaster(t, cluster) })
}

func keysSpread(w *storetest.World, cluster *redistest.Cluster) {
	limit := w.Bind("a", "fixed", "1/min")
	for i := range 300 {
		w.Take(limit, strconv.Itoa(i))
	}
	for _, node := range cluster.Nodes {
		if slots := slotsInUse(node); len(slots) != 10 && len(slots) != 11 {
			w.T.Errorf("a master of three serves the slots %v", slots)
		}
	}
}

func slotsInUse(node *redistest.Node) (slots []int) {
	const tagEnd = len("weir:1:{ab}")
	seen := map[string]bool{}
	for _, key := range node.Keys() {
		if !seen[key[:tagEnd]] {
			seen[key[:tagEnd]], slots = true, append(slots, int(node.Do("CLUSTER", "KEYSLOT", key).(int64)))
		}
	}
	return slots
}

func refusalGivesBack(w *storetest.World) {
	table, effects := w.BindRule("table", algo.RecordRule), w.Bind("effects", "fixed", "9/min")
	w.Do(store.Op{Limit: table, Key: "swapped", Verb: store.Put, Value: "old", TTL: time.Hour})
	ops := []store.Op{
		{Limit: table, Key: "swapped", Verb: store.Swap, Old: "old", Value: "new", TTL: time.Minute},
		{Limit: table, Key: "created", Verb: store.Swap, Value: "new", TTL: time.Minute},
		{Limit: table, Key: "mismatched", Verb: store.Swap, Old: "absent"},
		{Limit: table, Key: "put", Verb: store.Put, Value: "new", TTL: time.Minute},
		{Limit: effects, Key: "charged", Verb: store.Charge, Cost: 1},
	}
	for _, algorithm := range storetest.Algorithms {
		ops = append(ops, take(w.Bind(algorithm, algorithm, "9/min"), algorithm))
	}
	if w.Apply(ops).Admitted {
		w.T.Fatal("admitted")
	}
	for _, op := range ops {
		want, look := store.Result{Allowed: true, Remaining: 9}, peek(op.Limit, op.Key)
		if op.Limit == table {
			want.Remaining, look.Verb = 0, store.Get
		}
		if op.Key == "swapped" {
			want.Found, want.ResetAfter = "old", time.Hour
		}
		if after := w.Do(look).Result; after != want {
			w.T.Errorf("%s is left as %+v", op.Key, after)
		}
		if want.Allowed = op.Key != "mismatched"; op.Result != want || op.Receipt.Cost != 0 {
			w.T.Errorf("%s reported %+v, %+v", op.Key, op.Result, op.Receipt)
		}
	}
}

func onlyOnce(w *storetest.World) {
	table, budget, effects := w.BindRule("table", algo.RecordRule), w.Bind("budget", "sliding", "5/min"), w.Bind("effects", "fixed", "99/min")
	admitted := race(50, func(int) bool {
		outcome, _ := apply(w.T,
			store.Op{Limit: effects, Key: "effect", Verb: store.Charge, Cost: 1},
			store.Op{Limit: table, Key: "token", Verb: store.Swap, Value: "spent", TTL: time.Hour},
			take(budget, "budget"))
		return outcome.Admitted
	})
	if admitted != 1 {
		w.T.Errorf("%d were admitted", admitted)
	}
	w.Remaining(effects, "effect", 98)
	w.Remaining(budget, "budget", 4)
}

func clusterURLs(t *testing.T, cluster *redistest.Cluster) {
	for _, node := range cluster.Nodes {
		node.Do("FLUSHALL")
		node.Do(documentedUser(t)...)
		node.Do("ACL", "SETUSER", "blind", "on", ">s3cret", "~*", "+@all", "-cluster")
	}
	requireWorks(t, "redis://weir:s3cret@"+testenv.FreeAddr(t)+"/0?addr="+cluster.Nodes[1].Addr)
	requireFails(t, cluster.URL()+"/1", "SELECT")
	for _, node := range cluster.Nodes { // the client takes each for a single node
		requireFails(t, "redis://blind:s3cret@"+node.Addr, "+cluster|slots")
	}
}

func resharding(t *testing.T, cluster *redistest.Cluster) {
	for _, node := range cluster.Nodes {
		node.Do("FLUSHALL")
	}
	s := open(t.Context(), t, cluster.URL(), patient)
	l := startLoad(t, s)
	// Limits on one key share a slot, so a batch of them finds its keys on two nodes.
	limits := []*store.Limit{bind(t, s, "a", "sliding", "100000/day"), bind(t, s, "b", "token-bucket", "100000/3650d"), bind(t, s, "c", "sliding", "100000/day")}
	batches := int64(0)
	decideTogether := func() {
		batches++
		outcome, ops := apply(t, take(limits[0], "0"), take(limits[1], "0"), take(limits[2], "0"))
		for _, op := range ops {
			if !outcome.Admitted || op.Remaining != 100000-batches {
				t.Errorf("batch %d: %+v, %+v", batches, outcome, op.Result)
			}
		}
	}
	decideTogether()
	for i, from := range cluster.Nodes[:2] {
		for _, slot := range slotsInUse(from) {
			cluster.MoveSlot(slot, from, cluster.Nodes[i+1], decideTogether)
		}
	}
	if l.finish(false); s.Health().Outages != 0 || batches < 3 {
		t.Errorf("%+v after %d batches", s.Health(), batches)
	}
}

func deadMaster(t *testing.T, cluster *redistest.Cluster) {
	s := open(t.Context(), t, cluster.URL(), patient)
	awaitUp(t, s)
	gate, effects := bind(t, s, "gate", "sliding", "1/day"), bind(t, s, "effects", "sliding", "9/day")
	dead := cluster.Nodes[2]
	dead.Kill()
	keys := map[bool]string{}
	for i := range 50 {
		outcome, _ := apply(t, peek(gate, fmt.Sprint(i)))
		keys[outcome.Degraded] = fmt.Sprint(i)
	}
	if len(keys) != 2 || s.Health().Up {
		t.Fatalf("want some keys degraded and some not: %v, %+v", keys, s.Health())
	}
	for _, want := range []bool{true, false} {
		outcome, ops := apply(t, take(gate, keys[false]), store.Op{Limit: effects, Key: keys[true], Verb: store.Charge, Cost: 1})
		if outcome.Admitted != want || !outcome.Degraded || ops[1].Remaining != 8 {
			t.Errorf("a gate in Redis with an effect in the process: %+v, %+v", outcome, ops[1].Result)
		}
	}
	dead.Restart()
	awaitUp(t, s)
}
