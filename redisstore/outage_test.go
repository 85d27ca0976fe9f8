package redisstore_test

import (
	"errors"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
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
		{store.Spec{Name: "shadow", Rule: rule}, store.Op{Verb: store.Try, Cost: 1}, [3]string{"++", "++", "++"}},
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

func refundOf(op store.Op) store.Op {
	op.Verb = store.Refund
	return op
}

func requireUnavailable(t *testing.T, what string, ops ...store.Op) {
	t.Helper()
	if _, err := store.Apply(t.Context(), ops); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("%s ended with %v", what, err)
	}
}

func requireRemaining(t *testing.T, limit *store.Limit, degraded bool, want int64) {
	t.Helper()
	if outcome, ops := apply(t, peek(limit, "k")); outcome.Degraded != degraded || ops[0].Remaining != want {
		t.Errorf("%+v with %d remaining, want %d", outcome, ops[0].Remaining, want)
	}
}

// switchable is a store on a Redis that keeps its keys through outages.
func switchable(t *testing.T, options ...redisstore.Option) (s *redisstore.Store, setOut func(bool)) {
	node := redistest.Start(t)
	s = open(t.Context(), t, node.URL(), append(options, patient)...)
	return s, func(out bool) {
		if out {
			node.Do("CONFIG", "SET", "min-replicas-to-write", "1")
		} else {
			node.Do("CONFIG", "SET", "min-replicas-to-write", "0")
			awaitUp(t, s)
		}
	}
}

func TestRefundsAndResetsFailWhileRedisIsOut(t *testing.T) {
	t.Parallel()
	for _, outage := range []redisstore.Outage{redisstore.Local, redisstore.Allow, redisstore.Deny} {
		s, setOut := switchable(t, redisstore.WithOutage(outage))
		limit := bind(t, s, "a", "sliding", "5/day")
		_, taken := apply(t, take(limit, "k"))
		setOut(true)
		requireUnavailable(t, "a refund", refundOf(taken[0]))
		requireUnavailable(t, "a reset", store.Op{Limit: limit, Key: "k", Verb: store.Reset})
		setOut(false)
		requireRemaining(t, limit, false, 4)
		apply(t, refundOf(taken[0]))
		requireRemaining(t, limit, false, 5)
	}
}

func TestChargesMadeInAnOutageAreRefundedWhereTheyAre(t *testing.T) {
	t.Parallel()
	s, setOut := switchable(t)
	limit, other := bind(t, s, "a", "sliding", "5/day"), bind(t, s, "b", "sliding", "5/day")
	apply(t, take(limit, "k"))
	_, shared := apply(t, take(other, "k"))
	setOut(true)
	var local []store.Op
	for range 4 {
		_, taken := apply(t, take(limit, "k"))
		local = append(local, refundOf(taken[0]))
	}
	apply(t, local[0])
	requireRemaining(t, limit, true, 2)

	foreign := local[1]
	foreign.Limit = bind(t, open(t.Context(), t, nowhere(t)), "a", "sliding", "5/day")
	requireUnavailable(t, "a refund at another instance", foreign)

	setOut(false)
	apply(t, local[1])
	apply(t, refundOf(shared[0]), local[2])
	requireRemaining(t, limit, false, 4)
	requireRemaining(t, other, false, 5)
	setOut(true)
	requireRemaining(t, limit, true, 4)

	setOut(false)
	apply(t, store.Op{Limit: limit, Key: "k", Verb: store.Reset})
	setOut(true)
	requireRemaining(t, limit, true, 5)
}

func TestARenewedLeaseFollowsTheOutage(t *testing.T) {
	t.Parallel()
	s, setOut := switchable(t)
	rule, _ := algo.NewLeaseRule(3, time.Hour)
	limit, _ := s.Bind(store.Spec{Name: "places", Rule: rule, NeverLift: true})
	_, lease := apply(t, take(limit, "k"))
	lease[0].Verb = store.Renew
	for _, out := range []bool{true, true, false} {
		setOut(out)
		if apply(t, lease...); !lease[0].Allowed {
			t.Errorf("the lease was lost: %+v", lease[0])
		}
		if out {
			requireRemaining(t, limit, true, 2)
		}
	}
	apply(t, refundOf(lease[0]))
	requireRemaining(t, limit, false, 2) // the place from before the outage runs out by itself
	setOut(true)
	requireRemaining(t, limit, true, 3)
}

func TestAFallbackOutlastsItsStore(t *testing.T) {
	t.Parallel()
	kept := redisstore.WithFallback(memory.New(memory.Options{}))
	_, taken := apply(t, take(bind(t, open(t.Context(), t, nowhere(t), kept), "a", "sliding", "1/day"), "k"))
	taken[0].Limit = bind(t, open(t.Context(), t, nowhere(t), kept), "a", "sliding", "1/day")
	requireRemaining(t, taken[0].Limit, true, 0)
	apply(t, refundOf(taken[0]))
	requireRemaining(t, taken[0].Limit, true, 1)
}
