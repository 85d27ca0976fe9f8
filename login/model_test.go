package login_test

import (
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/login"
	"github.com/weir/weir/weirtest"
)

// cramped makes every rule come into play within a few attempts.
var cramped = policy(func(p *login.Policy) {
	p.Devices, p.Networks = login.Budget{Burst: 3, Every: 20 * time.Minute}, login.Budget{Burst: 2, Every: 25 * time.Minute}
	p.Strangers, p.Reserve, p.StrangerPace = login.Budget{Burst: 6, Every: 7 * time.Minute}, 3, login.Limit{Count: 3, Per: time.Minute}
	p.Source, p.SourceCeiling = login.Budget{Burst: 3, Every: 11 * time.Minute}, login.Limit{Count: 2, Per: 13 * time.Minute}
	p.Backoff.Max, p.Backoff.Forget, p.ChallengeAfter = time.Minute, 17*time.Minute, 4
})

// traffic is a seeded mix of people, mistakes and reports out of order.
type traffic struct {
	*world
	random  *rand.Rand
	devices []string
	pending []*login.Attempt
}

func newTraffic(w *world, seed uint64) *traffic {
	return &traffic{world: w, random: rand.New(rand.NewPCG(seed, 0)), devices: []string{"", "", ""}}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// next moves time on, perhaps reports an earlier attempt, and makes another.
func (tr *traffic) next() (login.Request, login.Decision) {
	tr.Advance(pick(tr.random, 0, 0, time.Second, 9*time.Second, 40*time.Second))
	if n := len(tr.pending); n > 0 && tr.random.IntN(3) > 0 {
		outcome := pick(tr.random, login.Failure, login.Failure, login.Failure, login.Unclear, login.Neutral, login.SecondFactor, login.Success)
		if result, _ := tr.report(tr.pending[n-1], outcome); result.Device != "" { // it may have expired
			tr.devices[1+tr.random.IntN(2)] = result.Device
		}
		tr.pending = tr.pending[:n-1]
	}
	r := login.Request{
		Account:  pick(tr.random, "alice", "alice", "Alice", "bob"),
		Address:  netip.AddrFrom4([4]byte{192, 0, 2, byte(tr.random.IntN(4))}),
		Device:   pick(tr.random, tr.devices...),
		Password: guess(tr.random.IntN(8)),
		Vouched:  tr.random.IntN(2) == 0, Basic: tr.random.IntN(4) == 0, Relayed: tr.random.IntN(4) > 0,
	}
	attempt := tr.begin(r)
	if attempt.Verdict == login.Allow {
		tr.pending = append(tr.pending, attempt)
	}
	return r, attempt.Decision
}

func TestEveryStatedWaitIsTrue(t *testing.T) {
	seen := map[login.Reason]bool{}
	for seed := range uint64(8) {
		tr := newTraffic(inMemory(t, cramped), seed)
		for range 600 {
			r, d := tr.next()
			if d.Verdict == login.Allow || tr.random.IntN(8) > 0 {
				continue
			}
			seen[d.Reason] = true
			wait := d.RetryAfter
			if r.Vouched = d.ChallengeFor > 0 && tr.random.IntN(2) == 0; !r.Vouched {
				wait = max(wait, d.ChallengeFor)
			}
			if d.Reason == login.StalePassword {
				r.Vouched = true // the wait is stated only to a client that could pass
			} else {
				r.Password = "" // a refusal does not let on whether a password is stale
			}
			tr.Advance(wait - time.Microsecond)
			early := tr.explain(r).Verdict
			tr.Advance(time.Microsecond)
			if due := tr.explain(r).Verdict; early == login.Allow || due != login.Allow {
				t.Fatalf("seed %d: %+v got %+v; then %s just before, and %s on time", seed, r, d, early, due)
			}
		}
	}
	if len(seen) != 5 {
		t.Errorf("only these reasons came up: %v", seen)
	}
}

func TestMemoryAndRedisDecideAlike(t *testing.T) {
	clock, url := weirtest.NewClock(epoch), redistest.Start(t).URL()
	local := newTraffic(inMemory(t, cramped), 1)
	shared := newTraffic(newWorld(t, clock, cramped, openRedis(t, clock, url), openRedis(t, clock, url)), 1)
	for step := range 1000 {
		r, want := local.next()
		if _, got := shared.next(); got != want {
			t.Fatalf("step %d, %+v: Redis says %+v, memory %+v", step, r, got, want)
		}
	}
}
