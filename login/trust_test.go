package login_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/login"
)

func TestALookAlikeCannotUseOrDrainTrustedLanes(t *testing.T) {
	byDefault(t, func(w *world) {
		laptop := with(alice(home), w.logIn(alice(home), login.Stranger))
		twin := login.Request{Account: "Alice", Address: cafe}
		twin.Device = w.logIn(twin, login.Stranger)
		equal(w, "its token and network at the victim", w.explain(with(alice(cafe), twin.Device)).Lane, login.Stranger)

		w.fail(alice(cafe), 2)
		w.logIn(twin, login.KnownDevice)
		equal(w, "its failures at the victim, after its own login", w.explain(alice(cafe)).SourceFailures, 2)

		var tokens []string
		for range 60 {
			tokens = append(tokens, w.logIn(twin, login.KnownDevice))
		}
		for _, token := range tokens {
			w.begin(vouched(with(twin, token)))
			w.Advance(20 * time.Second)
		}
		w.must(w.guard().Revoke(w.Context(), "Alice"))
		equal(w, "the victim's devices", w.left(laptop, "device-budget"), 15)
		equal(w, "the victim's networks", w.left(laptop, "network-budget"), 10)
		equal(w, "the reserve", w.left(laptop, "stranger-budget"), 10)
		w.logIn(laptop, login.KnownDevice)
	})
}

func TestKnownDevicesLogInBehindAnExhaustedAddress(t *testing.T) {
	everywhere(t, policy(func(p *login.Policy) { p.SourceCeiling.Count = 5 }), func(w *world) {
		laptop := with(alice(home), w.logIn(alice(home), login.Stranger))
		w.failFromMany("alice", 20)
		w.fail(alice(home), 10)
		for i := range 25 {
			w.allowed(vouched(login.Request{Account: fmt.Sprint("user", i), Address: home}))
		}
		equal(w, "a newcomer", w.begin(vouched(login.Request{Account: "bob", Address: home})).Verdict, login.Wait)
		equal(w, "the account without its token", w.begin(vouched(alice(home))).Verdict, login.Wait)
		w.logIn(laptop, login.KnownDevice)
	})
}

func (w *world) pass() string {
	w.Helper()
	pass, err := w.guard().IssuePass(w.Context(), "alice")
	w.must(err)
	equal(w, "the pass's life", pass.Expires.Sub(w.Now()), time.Hour)
	return pass.Token
}

func (w *world) redeem(pass string) (string, error) {
	_, device, err := w.guard().RedeemPass(w.Context(), pass, "")
	return device, err
}

func TestRevokingEndsTokensNetworksAndPasses(t *testing.T) {
	byDefault(t, func(w *world) {
		for range 2 { // all within one microsecond
			laptop := with(alice(cafe), w.logIn(alice(home), login.Stranger))
			equal(w, "the device before", w.explain(laptop).Lane, login.KnownDevice)
			inFlight, pass := w.allowed(alice(cafe)), w.pass()
			w.must(w.guard().Revoke(w.Context(), "alice"))

			equal(w, "the device", w.explain(laptop).Lane, login.Stranger)
			equal(w, "its codes", w.beginCode(laptop).Lane, login.Stranger)
			equal(w, "the network", w.explain(alice(home)).Lane, login.Stranger)
			equal(w, "a login in flight", w.explain(with(alice(cafe), w.finish(inFlight, login.Success).Device)).Lane, login.Stranger)
			_, err := w.redeem(pass)
			equal(w, "the pass", err, login.ErrSpent)
		}
		equal(w, "revoked", w.explain(alice(home)).Revoked.Round(time.Second).UTC(), epoch)
	})
}

func TestAPassWorksOnceAndExpires(t *testing.T) {
	byDefault(t, func(w *world) {
		pass, unused := w.pass(), w.pass()
		var redeemed atomic.Int32
		parallel(20, func(int) {
			if _, err := w.redeem(pass); err == nil {
				redeemed.Add(1)
			} else if !errors.Is(err, login.ErrSpent) {
				w.Error(err)
			}
		})
		equal(w, "redeemed", redeemed.Load(), 1)
		w.Advance(time.Hour)
		_, err := w.redeem(unused)
		equal(w, "an hour later", err, login.ErrSpent)
	})
}

func TestAPassGetsTheOwnerInWhenEveryLaneIsSpent(t *testing.T) {
	everywhere(t, policy(func(p *login.Policy) { p.Devices.Burst, p.Networks.Burst, p.PassFailures = 1, 1, 2 }), func(w *world) {
		w.fail(with(alice(home), w.logIn(alice(home), login.Stranger)), 1)
		w.fail(alice(home), 1)
		w.failFromMany("alice", 20)

		device, err := w.redeem(w.pass())
		w.must(err)
		account, err := w.guard().RedeemPassForNetwork(w.Context(), w.pass(), home)
		w.must(err)
		equal(w, "account", account, "alice")
		equal(w, "the pass at another account", w.explain(login.Request{Account: "Alice", Address: home, Device: device}).Source, login.Stranger)
		for lane, r := range map[login.Lane]login.Request{login.KnownDevice: with(alice(cafe), device), login.KnownNetwork: alice(home)} {
			equal(w, "lane", w.allowed(r).Lane, lane)
			equal(w, "lane", w.allowed(r).Lane, lane)
			equal(w, "past the pass's own tries", w.begin(r).Verdict, login.Wait)
		}
	})
}

func TestResetForgetsFailuresAndKeepsTrust(t *testing.T) {
	byDefault(t, func(w *world) {
		laptop := with(alice(home), w.logIn(alice(home), login.Stranger))
		w.fail(alice(cafe), 8)
		w.failFromMany("alice", 12)
		w.fail(laptop, 3)
		w.beginCode(laptop)
		w.must(w.guard().Reset(w.Context(), "alice"))
		for _, balance := range w.explain(alice(w.fresh())).Budgets {
			equal(w, balance.Name, balance.Left, balance.Size)
		}
		w.logIn(laptop, login.KnownDevice)
		for range 3 {
			w.allowed(alice(cafe))
		}
		w.refused(alice(cafe), login.Wait, time.Second, login.SourceDelayed)
	})
}

func TestAResetFreesEverySpellingFromEverySource(t *testing.T) {
	byDefault(t, func(w *world) {
		for _, resetAs := range []string{"alice", "Alice", " ALICE"} {
			known := login.Request{Account: "Alice", Address: w.fresh()}
			laptop := with(known, w.logIn(known, login.Stranger))
			held := []login.Request{laptop, known, {Account: "Alice", Address: w.fresh()}, alice(w.fresh())}
			for _, r := range held {
				w.fail(r, 5)
			}
			for _, r := range held {
				equal(w, "allowed before the reset", w.explain(r).Verdict == login.Allow, false)
			}
			w.must(w.guard().Reset(w.Context(), resetAs))
			for _, r := range held {
				w.finish(w.allowed(r), login.Success)
			}
		}
	})
}

func TestAnAddressHeldAcrossAccountsIsFoundAndFreed(t *testing.T) {
	byDefault(t, func(w *world) {
		for i := range 20 {
			w.allowed(login.Request{Account: fmt.Sprint("user", i), Address: cafe})
		}
		e, err := w.guard().ExplainAddress(w.Context(), cafe)
		w.must(err)
		equal(w, "the explanation", e.Decision, w.begin(alice(cafe)).Decision)
		equal(w, "its reason", e.Reason, login.SourceSpent)
		w.must(w.guard().ResetAddress(w.Context(), cafe))
		w.allowed(alice(cafe))
		equal(w, "an account's budget", w.left(login.Request{Account: "user0"}, "stranger-budget"), 19)
	})
}

func TestShadowRefusesNobodyAndLearns(t *testing.T) {
	everywhere(t, login.Options{Shadow: true}, func(w *world) {
		for i := range 30 {
			attempt := w.allowed(alice(w.fresh()))
			equal(w, "would be refused", attempt.Shadowed == login.Wait, i >= 5)
			w.finish(attempt, login.Failure)
			equal(w, "a code", w.beginCode(alice(cafe)).Verdict, login.Allow)
		}
		equal(w, "the budget, as if enforced", w.left(alice(home), "stranger-budget"), 15)
		device := w.logIn(alice(home), login.Stranger)
		equal(w, "the device", w.explain(with(alice(cafe), device)).Lane, login.KnownDevice)
		equal(w, "the network", w.explain(alice(home)).Lane, login.KnownNetwork)
	})
}

func TestAnUndeclaredProxyEarnsNoNetwork(t *testing.T) {
	byDefault(t, func(w *world) {
		r := login.Request{Account: "alice", Address: home, Relayed: true}
		device := w.logIn(r, login.Stranger)
		w.finish(w.beginCode(r), login.Success)
		equal(w, "the address", w.explain(alice(home)).Lane, login.Stranger)
		equal(w, "the device", w.explain(with(r, device)).Lane, login.KnownDevice)
	})
}
