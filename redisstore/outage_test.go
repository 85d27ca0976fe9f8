package redisstore_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/storetest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/redisstore"
)

// nowhere is a URL at which no Redis listens.
func nowhere(t *testing.T) string { return "unix://" + t.TempDir() + "/none" }

func TestOutagePolicies(t *testing.T) {
	t.Parallel()
	rule := storetest.Rule(t, "sliding", "1/day", 0)
	put := store.Op{Verb: store.Put, Value: "v", TTL: time.Hour}
	once := store.Op{Verb: store.Swap, Value: "v", TTL: time.Hour}
	for _, c := range []struct {
		spec store.Spec
		op   store.Op
		want [3]string // of two tries under local, allow and deny: + passes, - is refused, ! is unavailable
	}{
		{store.Spec{Name: "ordinary", Rule: rule}, store.Op{Cost: 1}, [3]string{"+-", "++", "!!"}},
		{store.Spec{Name: "never lifted", Rule: rule, NeverLift: true}, store.Op{Cost: 1}, [3]string{"+-", "+-", "!!"}},
		{store.Spec{Name: "durable limit", Rule: rule, Durable: true}, store.Op{Cost: 1}, [3]string{"!!", "!!", "!!"}},
		{store.Spec{Name: "record", Rule: algo.RecordRule}, once, [3]string{"+-", "+-", "!!"}},
		{store.Spec{Name: "durable write", Rule: algo.RecordRule, Durable: true}, put, [3]string{"!!", "!!", "!!"}},
		{store.Spec{Name: "durable read", Rule: algo.RecordRule, Durable: true}, store.Op{Verb: store.Get}, [3]string{"++", "++", "!!"}},
	} {
		for outage, want := range c.want {
			s := open(t.Context(), t, nowhere(t), redisstore.WithOutage(redisstore.Outage(outage)))
			c.op.Limit, _ = s.Bind(c.spec)
			got := ""
			for range 2 {
				switch outcome, err := store.Apply(t.Context(), []store.Op{c.op}); {
				case errors.Is(err, store.ErrUnavailable):
					got += "!"
				case err != nil || !outcome.Degraded:
					t.Fatalf("%+v, %v", outcome, err)
				default:
					got += map[bool]string{true: "+", false: "-"}[outcome.Admitted]
				}
			}
			if got != want {
				t.Errorf("%s under %s: %s, want %s", c.spec.Name, redisstore.Outage(outage), got, want)
			}
		}
	}
}

func TestAllowLiftsOnlyItsOwnPartOfABatch(t *testing.T) {
	t.Parallel()
	s := open(t.Context(), t, nowhere(t), redisstore.WithOutage(redisstore.Allow))
	lifted := bind(t, s, "lifted", "token-bucket", "5/day")
	kept, _ := s.Bind(store.Spec{Name: "kept", Rule: storetest.Rule(t, "sliding", "1/day", 0), NeverLift: true})
	for _, want := range []bool{true, false} {
		outcome, ops := apply(t, take(lifted, "k"), take(kept, "k"))
		if outcome.Admitted != want || ops[1].Allowed != want || !ops[0].Allowed || ops[0].Remaining != 5 {
			t.Fatalf("%+v: %+v, %+v", outcome, ops[0].Result, ops[1].Result)
		}
	}
}

func TestDurableRecordsAreRememberedInAnOutage(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	spec := store.Spec{Name: "revoked", Rule: algo.RecordRule, Durable: true}
	here, peer := storetest.NewWorld(t, at(node.URL())), storetest.NewWorld(t, at(node.URL()))
	table, peers := here.BindSpec(spec), peer.BindSpec(spec)
	peer.Do(store.Op{Limit: peers, Key: "read", Verb: store.Put, Value: "theirs", TTL: time.Hour})
	for _, op := range []store.Op{
		{Key: "read", Verb: store.Get},
		{Key: "written", Verb: store.Put, Value: "ours", TTL: time.Hour},
		{Key: "written", Verb: store.Swap, Old: "other", Value: "refused", TTL: time.Minute},
		{Key: "deleted", Verb: store.Put, Value: "ours", TTL: time.Hour},
		{Key: "deleted", Verb: store.Put},
	} {
		op.Limit = table
		here.Do(op)
	}
	node.Kill()
	for key, want := range map[string]string{"read": "theirs", "written": "ours", "deleted": ""} {
		outcome, ops := apply(t, store.Op{Limit: table, Key: key, Verb: store.Get})
		if !outcome.Degraded || ops[0].Found != want || want != "" && ops[0].ResetAfter != time.Hour {
			t.Errorf("%s: %+v, %+v", key, outcome, ops[0].Result)
		}
	}
}

func TestClosedAndMixedStores(t *testing.T) {
	t.Parallel()
	a, b := open(t.Context(), t, nowhere(t)), open(t.Context(), t, nowhere(t))
	ops := []store.Op{take(bind(t, a, "a", "fixed", "1/s"), "k"), take(bind(t, b, "b", "fixed", "1/s"), "k")}
	if _, err := store.Apply(t.Context(), ops); !errors.Is(err, store.ErrMixedStores) {
		t.Errorf("two stores: %v", err)
	}
	a.Close()
	if _, err := store.Apply(t.Context(), ops[:1]); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("a closed store: %v", err)
	}
}

func TestOptions(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]redisstore.Outage{"": redisstore.Local, "local": redisstore.Local, "Allow": redisstore.Allow, "DENY": redisstore.Deny} {
		if got, err := redisstore.ParseOutage(name); got != want || err != nil {
			t.Errorf("%q: %v, %v", name, got, err)
		}
	}
	for i, option := range []redisstore.Option{redisstore.WithPrefix("{app}"), redisstore.WithTimeout(0), redisstore.WithOutage(3)} {
		if _, err := redisstore.Open(t.Context(), nowhere(t), option); err == nil {
			t.Errorf("bad option %d was accepted", i)
		}
	}
}
