package redisstore_test

import (
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/redisstore"
)

var update = flag.Bool("update", false, "write the golden keys of a new format version")

// Keys that an earlier build wrote must keep their names and their meaning.
func TestVersion1KeysStillOpen(t *testing.T) {
	t.Parallel()
	const golden = "testdata/keys-v1.txt"
	node := redistest.Start(t)
	w := storetest.NewWorld(t, at(node.URL()))
	table := w.BindSpec(store.Spec{Name: "golden", Rule: algo.RecordRule})
	var limits []*store.Limit
	for _, algorithm := range storetest.Algorithms {
		limits = append(limits, w.BindSpec(store.Spec{Name: "golden", Rule: storetest.Rule(t, algorithm, "7/min", 0)}))
	}
	if *update {
		w.Do(store.Op{Limit: table, Key: "alice", Verb: store.Put, Value: "kept", TTL: time.Minute})
		for second := range 7 {
			w.At(float64(second))
			w.Apply([]store.Op{take(limits[0], "alice"), take(limits[1], "alice"), take(limits[2], "alice")})
		}
		var text string
		for _, key := range slices.Sorted(slices.Values(node.Keys())) {
			text += fmt.Sprintf("%s %x\n", key, node.Do("GET", key))
		}
		if err := os.WriteFile(golden, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	for pair := range slices.Chunk(strings.Fields(string(text)), 2) {
		value, _ := hex.DecodeString(pair[1])
		node.Do("SET", pair[0], string(value))
	}
	w.At(7)
	for i, wait := range []time.Duration{53 * time.Second, 53 * time.Second, 1571429 * time.Microsecond} {
		w.Refused(limits[i], "alice", wait)
	}
	if got := w.Do(store.Op{Limit: table, Key: "alice", Verb: store.Get}); got.Found != "kept" || got.ResetAfter != 53*time.Second {
		t.Errorf("the record is %+v", got.Result)
	}
}

func TestKeysHideTheirTextAndExpire(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	s := open(t.Context(), t, node.URL(), patient, redisstore.WithPrefix("shop:"))
	awaitUp(t, s)
	for _, algorithm := range storetest.Algorithms {
		limit := bind(t, s, "orders", algorithm, "20/3650d")
		for range 20 {
			outcome, ops := apply(t, take(limit, "alice@example.com"))
			key, ends := node.Keys()[0], outcome.Now+ops[0].ResetAfter.Microseconds()
			if !strings.HasPrefix(key, "shop:1:{") || strings.Contains(key, "alice") || strings.Contains(key, "orders") {
				t.Fatalf("the key is %q", key)
			}
			if spare := node.Do("PEXPIRETIME", key).(int64)*1000 - ends; spare < 0 || spare > limit.Rule.Window/8+1e6 {
				t.Fatalf("%s: the key expires %d µs after its state", algorithm, spare)
			}
		}
		if apply(t, store.Op{Limit: limit, Key: "alice@example.com", Verb: store.Reset}); len(node.Keys()) != 0 {
			t.Fatalf("a reset left %v", node.Keys())
		}
	}
}

func TestPrefixKeepsLimitsOfOneNameApart(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL()
	for _, c := range []struct {
		store storetest.Opener
		left  int64
	}{
		{at(url), 8},
		{at(url + "?prefix=shop:"), 8},
		{at(url, redisstore.WithPrefix("shop:")), 7},
		{at(url+"?prefix=shop:", redisstore.WithPrefix("blog:")), 8},
	} {
		w := storetest.NewWorld(t, c.store)
		w.Passes(w.BindSpec(store.Spec{Name: "default", Rule: storetest.Rule(t, "sliding", "9/min", 0)}), "k", c.left)
	}
}

func TestDamagedKeyHarmsOnlyItself(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	replace := func(command ...string) func(string) {
		return func(key string) {
			node.Do("DEL", key)
			node.Do(slices.Insert(slices.Clone(command), 1, key)...)
		}
	}
	for name, damage := range map[string]func(key string){
		"no TTL":       func(key string) { node.Do("PERSIST", key) },
		"a list":       replace("RPUSH", "x"),
		"a number":     replace("SET", "7"),
		"37 bytes":     replace("SET", strings.Repeat("F", 37)),
		"a long text":  replace("SET", strings.Repeat("L", 5000)),
		"all bits set": replace("SET", strings.Repeat("\xff", 37)),
		"its start cut": func(key string) {
			node.Do("SET", key, node.Do("GETRANGE", key, "-60", "-1").(string))
		},
	} {
		for _, algorithm := range storetest.Algorithms {
			t.Run(name+"/"+algorithm, func(t *testing.T) {
				node.Do("FLUSHALL")
				w := storetest.NewWorld(t, at(node.URL()))
				limit := w.Bind("a", algorithm, "30/min")
				for second := range 20 {
					w.At(float64(second))
					w.Take(limit, "damaged")
				}
				key := node.Keys()[0]
				damage(key)
				for _, second := range []float64{20, 65, 200} {
					w.At(second)
					sound := fmt.Sprint("sound at ", second)
					w.Apply([]store.Op{{Limit: limit, Key: "damaged", Verb: store.Try, Cost: 1}, take(limit, sound)})
					w.Remaining(limit, sound, 29)
				}
				w.Remaining(limit, "damaged", 29)
				if ttl := node.Do("TTL", key).(int64); ttl < 0 {
					t.Errorf("the key's TTL is %d", ttl)
				}
			})
		}
	}
}
