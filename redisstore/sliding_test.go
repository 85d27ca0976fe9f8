package redisstore_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/internal/testutil/redistest"
)

// Long logs are stored otherwise than the short ones that most timelines make.
func TestLongLogsAgreeWithGo(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL()
	for seed, rates := range [][]string{{"60/s", "40/s", "60/900ms"}, {"1000/12s", "900/11s"}, {"5000/10s", "1000/10s"}, {"3/20s"}} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		worlds := []*storetest.World{storetest.NewWorld(t, inMemory), storetest.NewWorld(t, at(url))}
		var receipts [][2]algo.Receipt
		rate := rates[0]
		for step := range 1600 {
			pause := store.Micros(random.Int64N(20_000))
			op, refund := store.Op{Key: "k", Cost: 1}, [2]algo.Receipt{}
			switch choice := random.IntN(100); {
			case choice < 4 && len(receipts) > 0:
				i := max(len(receipts)-1-random.IntN(1<<random.IntN(11)), 0)
				op.Verb, refund, receipts = store.Refund, receipts[i], slices.Delete(receipts, i, i+1)
			case choice < 6:
				op.Verb, op.Cost = store.Credit, 1+random.Int64N(3)
			case choice < 12:
				op.Verb, op.Cost = store.Try, 1+random.Int64N(1<<random.IntN(9))
			case choice < 13:
				rate = rates[random.IntN(len(rates))]
			case choice < 14 && step > 1300:
				pause *= 200
			case len(rates) == 1: // debt fills a log to its bound
				op.Verb = store.Charge
			}
			var got [2]store.Op
			for i, w := range worlds {
				w.Clock.Advance(pause)
				op.Limit, op.Receipt = w.Bind("a", "sliding", rate), refund[i]
				got[i] = w.Do(op)
			}
			if got[0].Result != got[1].Result {
				t.Fatalf("%s, step %d, verb %d: Go has %+v and Lua %+v", rate, step, op.Verb, got[0].Result, got[1].Result)
			}
			if op.Verb.Spends() {
				receipts = append(receipts, [2]algo.Receipt{got[0].Receipt, got[1].Receipt})
			}
		}
	}
}

func TestFullLogCostsFewCommands(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	w := storetest.NewWorld(t, at(node.URL()))
	limit := w.Bind("a", "sliding", "1000/s")
	commands := func(work func()) (calls int) {
		node.Do("CONFIG", "RESETSTAT")
		work()
		for _, count := range regexp.MustCompile(`cmdstat_(?:getrange|setrange|set|expireat):calls=(\d+)`).FindAllStringSubmatch(node.Do("INFO", "commandstats").(string), -1) {
			n, _ := strconv.Atoi(count[1])
			calls += n
		}
		return calls
	}
	aSecondOfHits := func() {
		for range 1000 {
			w.Clock.Advance(time.Millisecond)
			w.Take(limit, "k")
		}
	}
	aSecondOfHits()
	for _, c := range []struct {
		name string
		most int
		work func()
	}{
		{"1,000 hits that each expire one", 3050, aSecondOfHits},
		{"a refusal", 1, func() { w.Refused(limit, "k", time.Millisecond) }},
		{"a refusal of a large cost", 20, func() { w.Do(store.Op{Limit: limit, Key: "k", Cost: 900}) }},
		{"a look after most has expired", 20, func() {
			w.Clock.Advance(900 * time.Millisecond)
			w.Remaining(limit, "k", 900)
		}},
	} {
		if got := commands(c.work); got == 0 || got > c.most {
			t.Errorf("%s took %d commands, want at most %d", c.name, got, c.most)
		}
	}
	if size := node.Do("STRLEN", node.Keys()[0]).(int64); size > 20_000 {
		t.Errorf("the log has grown to %d bytes", size)
	}
}

func TestConcurrentRefundsOnALongLog(t *testing.T) {
	t.Parallel()
	w := storetest.NewWorld(t, at(redistest.Start(t).URL()))
	limit := w.Bind("a", "sliding", "1000/min")
	race(20, func(int) bool {
		for i := range 30 {
			w.Clock.Advance(time.Millisecond)
			if _, ops := apply(t, take(limit, "k")); i%3 == 0 {
				ops[0].Verb = store.Refund
				apply(t, ops...)
			}
		}
		return true
	})
	w.Remaining(limit, "k", 600)
}
