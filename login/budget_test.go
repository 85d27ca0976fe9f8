package login_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/weir/weir/login"
)

func TestTheWaitDoublesAfterTheThirdFailure(t *testing.T) {
	roomy := policy(func(p *login.Policy) { p.Strangers.Burst, p.StrangerPace.Count = 100, 100 })
	everywhere(t, roomy, func(w *world) {
		for n, seconds := range []time.Duration{0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 3600, 3600} {
			wait := seconds * time.Second
			equal(w, fmt.Sprint("the wait after failure ", n+1), w.finish(w.allowed(vouched(alice(cafe))), login.Failure).RetryAfter, wait)
			if wait > 0 {
				w.refused(vouched(alice(cafe)), login.Wait, wait, login.SourceDelayed)
				w.Advance(wait - time.Microsecond)
				w.refused(vouched(alice(cafe)), login.Wait, time.Microsecond, login.SourceDelayed)
				w.Advance(time.Microsecond)
			}
		}
	})
}

func TestAfterFiveFailuresASourceSolvesAChallengeOrWaitsUpToAnHour(t *testing.T) {
	byDefault(t, func(w *world) {
		w.fail(alice(cafe), 5)
		equal(w, "the wait without a challenge", w.begin(alice(cafe)).ChallengeFor, 15*time.Minute)
		for _, wait := range []time.Duration{15 * time.Minute, 30 * time.Minute, time.Hour, time.Hour} {
			w.Advance(time.Minute)
			w.refused(alice(cafe), login.Challenge, wait-time.Minute, login.SourceDelayed)
			w.logIn(alice(w.fresh()), login.Stranger)
			w.Advance(wait - time.Minute)
			w.finish(w.allowed(alice(cafe)), login.Failure)
		}
		w.Advance(day - time.Second)
		equal(w, "failures just short of a quiet day", w.explain(alice(cafe)).SourceFailures, 9)
		w.Advance(time.Second)
		equal(w, "the wait once forgotten", w.finish(w.allowed(alice(cafe)), login.Failure).RetryAfter, 0)
	})
}

func TestStrangersHaveTenFreeTriesAndTenBehindAChallenge(t *testing.T) {
	byDefault(t, func(w *world) {
		for range 2 {
			for range 5 {
				w.allowed(alice(w.fresh()))
			}
			w.refused(vouched(alice(w.fresh())), login.Wait, time.Minute, login.TooFast)
			w.Advance(time.Minute)
		}
		w.refused(alice(w.fresh()), login.Challenge, 28*time.Minute, login.AccountSpent)
		w.failFromMany("alice", 10)
		w.refused(vouched(alice(w.fresh())), login.Wait, 26*time.Minute, login.AccountSpent)
		w.Advance(26 * time.Minute)
		w.refused(alice(w.fresh()), login.Challenge, 5*time.Hour, login.AccountSpent)
		w.allowed(vouched(alice(w.fresh())))
	})
}

func TestItTakesFiveAddressesToSpendTheReserve(t *testing.T) {
	byDefault(t, func(w *world) {
		w.fail(alice(cafe), 10)
		w.Advance(5 * time.Minute)
		equal(w, "the source that spent the free tries", w.begin(vouched(alice(cafe))).Verdict, login.Wait)
		for range 3 {
			from := w.fresh()
			w.fail(alice(from), 3)
			w.Advance(time.Minute)
			equal(w, "a fourth try in the reserve", w.begin(vouched(alice(from))).Reason, login.AccountSpent)
		}
		equal(w, "the owner after four addresses", w.explain(alice(home)).Verdict, login.Challenge)
		w.fail(alice(w.fresh()), 1)
		equal(w, "the owner after five", w.explain(alice(home)).Verdict, login.Wait)
	})
}

func TestOneSourceAcrossAccounts(t *testing.T) {
	everywhere(t, policy(func(p *login.Policy) { p.SourceCeiling.Count = 30 }), func(w *world) {
		user := func(i int) login.Request { return login.Request{Account: fmt.Sprint("user", i), Address: cafe} }
		for i := range 20 {
			w.allowed(user(i))
		}
		w.refused(user(20), login.Challenge, time.Minute, login.SourceSpent)
		for i := range 30 {
			w.allowed(vouched(user(20 + i)))
		}
		w.refused(vouched(user(50)), login.Wait, time.Minute, login.SourceSpent)
		w.Advance(time.Minute)
		w.allowed(user(50))
	})
}

func TestWhatCountsAsOneAddress(t *testing.T) {
	for _, c := range []struct {
		a, b            string
		source, network bool
	}{
		{"192.0.2.1", "192.0.2.2", false, false},
		{"192.0.2.1", "::ffff:192.0.2.1", true, true},
		{"192.0.2.1", "64:ff9b::192.0.2.1", true, true},
		{"64:ff9b::192.0.2.1", "64:ff9b::192.0.2.2", false, false},
		{"192.0.2.1", "c000:201::", false, false},
		{"2001:db8:1:1::1", "2001:db8:1:1:ffff::2%eth0", true, true},
		{"2001:db8:1:1::1", "2001:db8:1:2::1", true, false},
		{"2001:db8:1::1", "2001:db8:2::1", false, false},
	} {
		w := inMemory(t, login.Options{})
		a, b := alice(netip.MustParseAddr(c.a)), alice(netip.MustParseAddr(c.b))
		w.fail(a, 1)
		equal(w, c.a+" is the same source as "+c.b, w.explain(b).SourceFailures == 1, c.source)
		w.logIn(a, login.Stranger)
		equal(w, c.a+" is the same network as "+c.b, w.explain(b).Lane == login.KnownNetwork, c.network)
	}
}

func TestAnAttemptTakesTheFirstLaneWithRoom(t *testing.T) {
	byDefault(t, func(w *world) {
		var devices []string
		for range 28 {
			devices = append(devices, w.logIn(alice(w.fresh()), login.Stranger))
		}
		w.logIn(alice(home), login.Stranger)
		lanes := map[login.Lane]int{}
		for _, device := range devices {
			lanes[w.allowed(with(alice(home), device)).Lane]++
		}
		equal(w, "lanes", fmt.Sprint(lanes), "map[device:15 network:10 stranger:3]")
		w.Advance(2 * time.Hour)
		for _, lane := range []login.Lane{login.KnownDevice, login.KnownNetwork, login.Stranger} {
			equal(w, "after two hours", w.allowed(with(alice(home), devices[len(lane)])).Lane, lane)
		}
	})
}

func TestATokenDiesAfterTenFailures(t *testing.T) {
	byDefault(t, func(w *world) {
		laptop := with(alice(cafe), w.logIn(alice(home), login.Stranger))
		w.fail(laptop, 9)
		w.Advance(2 * day)
		equal(w, "after nine", w.allowed(laptop).Lane, login.KnownDevice)
		equal(w, "after ten", w.explain(laptop).Source, login.Stranger)
		w.Advance(177 * day)
		equal(w, "months later", w.explain(laptop).Source, login.Stranger)
	})
}

func TestTrustExpires(t *testing.T) {
	byDefault(t, func(w *world) {
		laptop := with(alice(cafe), w.logIn(alice(home), login.Stranger))
		for _, step := range []struct {
			at              time.Duration
			network, device login.Lane
		}{
			{30*day - time.Second, login.KnownNetwork, login.KnownDevice},
			{30 * day, login.Stranger, login.KnownDevice},
			{180*day - time.Second, login.Stranger, login.KnownDevice},
			{180 * day, login.Stranger, login.Stranger},
		} {
			w.Set(epoch.Add(step.at))
			equal(w, fmt.Sprint("the network at ", step.at), w.explain(alice(home)).Lane, step.network)
			equal(w, fmt.Sprint("the device at ", step.at), w.explain(laptop).Lane, step.device)
		}
	})
}

func TestOneDeviceIsKnownToItsLastFiveAccounts(t *testing.T) {
	w := inMemory(t, login.Options{})
	var device string
	for _, name := range []string{"a", "b", "c", "a", "d", "e", "f"} {
		device = w.finish(w.allowed(login.Request{Account: name, Address: w.fresh(), Device: device}), login.Success).Device
	}
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "g"} {
		equal(w, name+" is known", w.explain(login.Request{Account: name, Device: device}).Lane == login.KnownDevice, name != "b" && name != "g")
	}
}

func (w *world) beginCode(r login.Request) *login.Attempt {
	w.Helper()
	attempt, err := w.guard().BeginCode(w.Context(), r)
	w.must(err)
	return attempt
}

func TestCodesHaveABudgetThatARightPasswordDoesNotReset(t *testing.T) {
	byDefault(t, func(w *world) {
		laptop := with(alice(home), w.logIn(alice(home), login.Stranger))
		for i := range 10 {
			r := login.Request{Account: []string{"alice", " ALICE"}[i%2], Address: w.fresh(), Password: "123456"}
			w.finish(w.allowed(r), login.SecondFactor)
			w.finish(w.beginCode(r), login.Failure)
		}
		w.logIn(alice(w.fresh()), login.Stranger)
		want := login.Decision{Verdict: login.Wait, RetryAfter: time.Hour, Lane: login.Stranger, Reason: login.AccountSpent}
		equal(w, "the eleventh code", w.beginCode(vouched(alice(home))).Decision, want)

		w.finish(w.beginCode(laptop), login.Success)
		for range 10 {
			equal(w, "a known device's code", w.beginCode(laptop).Decision, login.Decision{Verdict: login.Allow, Lane: login.KnownDevice})
		}
		equal(w, "a known device's eleventh", w.beginCode(laptop).Verdict, login.Wait)
		w.Advance(time.Hour)
		equal(w, "an hour later", w.beginCode(alice(cafe)).Verdict, login.Allow)
		equal(w, "and one more", w.beginCode(alice(cafe)).Verdict, login.Wait)
	})
}

func TestParallelGuessesGetOnlyTheBudget(t *testing.T) {
	byDefault(t, func(w *world) {
		equal(w, "from one address", len(w.together(200, func(i int) login.Request { return typing(alice(cafe), guess(i)) })), 3)
		for _, want := range []int{5, 5, 0} {
			bob := func(i int) login.Request {
				return login.Request{Account: "bob", Address: w.fresh(), Password: guess(i)}
			}
			equal(w, "from 200 addresses", len(w.together(200, bob)), want)
			w.Advance(time.Minute)
		}
	})
}

func TestParallelGuessesDoNotRaceIntoTheReserve(t *testing.T) {
	byDefault(t, func(w *world) {
		w.failFromMany("alice", 9)
		equal(w, "allowed with one free try left", len(w.together(100, func(int) login.Request { return alice(w.fresh()) })), 1)
	})
}
