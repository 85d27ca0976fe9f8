package budget

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// fixture names each claim, and lists those that were shed.
type fixture struct {
	*Budget
	shed []string
}

func client(n int) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}), 32)
}

func (f *fixture) take(name string, who netip.Prefix, state State) bool {
	time.Sleep(time.Millisecond)
	holder := &Holder{Shed: func(*Budget) { f.shed = append(f.shed, name) }}
	holder.Set(who, state)
	claim := f.Claim(holder)
	if claim.Add(1) {
		return true
	}
	claim.Release()
	return false
}

func (f *fixture) expect(t *testing.T, granted, want bool, shed ...string) {
	t.Helper()
	if granted != want || !slices.Equal(f.shed, shed) || f.Used() > f.Limit() {
		t.Errorf("granted %v, shed %v, %d used; want %v and %v within %d", granted, f.shed, f.Used(), want, shed, f.Limit())
	}
	f.shed = nil
}

func TestTheClientThatHoldsTheMostGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Budget: New(6)}
		f.take("other", client(2), Idle)
		f.take("old request", client(1), Working)
		f.take("new request", client(1), Working)
		f.take("old idle", client(1), Idle)
		f.take("new idle", client(1), Idle)
		f.expect(t, f.take("newest idle", client(1), Idle), true)
		f.expect(t, f.take("one too many", client(1), Idle), false)
		for i, victim := range []string{"old idle", "new idle", "newest idle", "new request"} {
			f.expect(t, f.take("newcomer", client(3+i), Working), true, victim)
		}
	})
}

func TestAClientDisplacesOnlyItsOwnStalledClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Budget: New(3)}
		f.take("request", client(1), Working)
		f.take("request", client(1), Working)
		f.take("idle", client(1), Idle)
		time.Sleep(settleTime)
		f.expect(t, f.take("next", client(1), Working), true, "idle")
		time.Sleep(settleTime)
		f.expect(t, f.take("last", client(1), Working), false)
	})
}

func TestABurstOutweighsNoStalledCrowd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Budget: New(2000)}
		for i := range 2000 {
			f.take("stalled", client(i/2), Idle)
		}
		time.Sleep(settleTime)
		for range 20 {
			f.expect(t, f.take("burst", client(5000), Working), true, "stalled")
		}
	})
}

func TestAClientsOneRequestIsNotCutOffForAnothers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Budget: New(2)}
		f.take("working", client(1), Working)
		waiting := &Holder{Shed: func(*Budget) { f.shed = append(f.shed, "blocked") }}
		waiting.Set(client(2), Working)
		f.Claim(waiting).Add(1)
		time.Sleep(time.Hour)
		f.expect(t, f.take("newcomer", client(3), Idle), false)
		waiting.Block()
		f.expect(t, f.take("newcomer", client(3), Idle), true, "blocked")
	})
}

func TestAProxysConnectionsCountOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{Budget: New(7)}
		for range 5 {
			f.take("proxy", netip.Prefix{}, Idle)
		}
		f.take("hoarder", client(1), Idle)
		f.take("hoarder", client(1), Idle)
		f.expect(t, f.take("proxy", netip.Prefix{}, Idle), true, "hoarder")
	})
}

func TestNothingIsLostUnderContention(t *testing.T) {
	b := New(100)
	var workers sync.WaitGroup
	for seed := range 8 {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(seed)))
			var held [10]*Claim
			for i := range 2000 {
				holder := &Holder{Shed: func(*Budget) {}}
				holder.Set(client(random.IntN(5)), State(random.IntN(4)))
				if old := held[i%len(held)]; old != nil {
					old.Overdraw(1)
					old.Release()
				}
				held[i%len(held)] = b.Claim(holder)
				held[i%len(held)].Add(random.Int64N(20))
			}
			for _, claim := range held {
				claim.Release()
			}
		})
	}
	if workers.Wait(); b.Used() != 0 || len(b.claims) != 0 {
		t.Errorf("%d is used, by %d claims", b.Used(), len(b.claims))
	}
}
