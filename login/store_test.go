package login_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/statedir"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/login"
	"github.com/weir/weir/redisstore"
	"github.com/weir/weir/weirtest"
)

// spy is a store that notes what it is sent.
type spy struct {
	store.Store
	trips, writes int
	sent          strings.Builder
	rivals        func() // run once, straight after the next round trip
}

func (s *spy) Bind(spec store.Spec) (*store.Limit, error) {
	limit, err := s.Store.Bind(spec)
	if err == nil {
		limit.Store = s
	}
	return limit, err
}

func (s *spy) Run(ctx context.Context, ops []store.Op) (store.Outcome, error) {
	s.trips++
	for _, op := range ops {
		s.sent.WriteString(op.Key + op.Value)
		if !op.Verb.Reads() {
			s.writes++
		}
	}
	if rivals := s.rivals; rivals != nil {
		s.rivals = nil
		defer rivals()
	}
	return s.Store.Run(ctx, ops)
}

func spiedOn(t *testing.T) (*world, *spy) {
	clock := weirtest.NewClock(epoch)
	s := &spy{Store: weir.NewMemoryStore(clock)}
	return newWorld(t, clock, login.Options{}, s), s
}

func TestRoundTrips(t *testing.T) {
	w, s := spiedOn(t)
	trips := func(what string, want int, do func()) {
		s.trips, s.writes = 0, 0
		do()
		equal(w, what, s.trips, want)
		equal(w, what+" writes", s.writes > 0, want > 1)
	}
	var device string
	trips("a stranger's login", 3, func() { device = w.logIn(basic(alice(home), right), login.Stranger) })
	trips("a verified Basic request", 2, func() { w.logIn(basic(alice(home), right), login.KnownNetwork) })
	trips("a device's login", 3, func() { w.logIn(with(alice(home), device), login.KnownDevice) })
	trips("a code", 3, func() { w.finish(w.beginCode(alice(home)), login.Success) })
	for i := range 3 {
		trips("a failure", 3, func() { w.fail(typing(alice(cafe), guess(i)), 1) })
	}
	trips("a refusal", 1, func() { w.refused(alice(cafe), login.Wait, time.Second, login.SourceDelayed) })
}

func TestNoNameOrPasswordReachesTheStoreOrAToken(t *testing.T) {
	w, s := spiedOn(t)
	r := basic(login.Request{Account: "marguerite", Address: home}, "tangerine")
	attempt := w.allowed(r)
	seen := attempt.Token() + fmt.Sprintf("%+v", *attempt)
	w.finish(attempt, login.Failure)
	seen += w.logIn(r, login.Stranger)
	w.must(w.guard().Revoke(w.Context(), r.Account))
	equal(w, "the store saw the name", strings.Contains(s.sent.String(), r.Account), false)
	equal(w, "the password was kept", strings.Contains(s.sent.String()+seen, r.Password), false)
}

// Anyone with accounts of their own can fill the devices' tables, slowly.
func TestADeviceTakesAnotherLaneWhenItsTablesAreFull(t *testing.T) {
	w := inMemory(t, login.Options{MemoryCap: 64 << 10})
	laptop := with(alice(home), w.logIn(alice(home), login.Stranger))
	for range 1500 { // successes take no room
		laptop.Device = w.logIn(laptop, login.KnownDevice)
	}
	for i := 0; i < 3000 && !t.Failed(); i++ {
		w.Advance(2 * time.Hour / 100)
		own := login.Request{Account: fmt.Sprint("mallory", i%100), Address: cafe}
		own.Device = w.finish(w.allowed(own), login.Success).Device
		if attempt := w.allowed(own); attempt.Lane == login.KnownNetwork {
			return
		}
	}
	t.Error("the tables never filled")
}

func TestALoginSucceedsWhenNoMoreNetworksFit(t *testing.T) {
	w := inMemory(t, login.Options{MemoryCap: 64 << 10})
	unknown := 0
	for range 2500 {
		r := alice(w.fresh())
		equal(w, "a token was issued", w.logIn(r, login.Stranger) != "", true)
		if w.explain(r).Lane == login.Stranger {
			unknown++
		}
	}
	equal(w, "the table filled", unknown > 0, true)
	equal(w, "failures", w.explain(alice(home)).Failures, 0)
}

func TestInAnOutageBudgetsAreLocalAndPassesWait(t *testing.T) {
	for _, outage := range []redisstore.Outage{redisstore.Local, redisstore.Allow} {
		clock, node := weirtest.NewClock(epoch), redistest.Start(t)
		w := newWorld(t, clock, login.Options{}, openRedis(t, clock, node.URL(), redisstore.WithOutage(outage)))
		laptop, pass := with(alice(home), w.logIn(alice(home), login.Stranger)), w.pass()
		node.Kill()

		for range 3 {
			equal(w, "degraded", w.allowed(alice(cafe)).Degraded, true)
		}
		w.refused(alice(cafe), login.Wait, time.Second, login.SourceDelayed)
		w.failFromMany("alice", 17)
		equal(w, "the 21st guess", w.begin(vouched(alice(w.fresh()))).Verdict, login.Wait)
		equal(w, "a token that may have been revoked is flagged", w.allowed(laptop).AskSecondFactor, true)
		w.logIn(laptop, login.KnownDevice)

		_, redeemErr := w.redeem(pass)
		_, issueErr := w.guard().IssuePass(w.Context(), "alice")
		for _, err := range []error{redeemErr, issueErr, w.guard().Revoke(w.Context(), "alice"), w.guard().Reset(w.Context(), "alice"), w.guard().ResetAddress(w.Context(), cafe)} {
			equal(w, fmt.Sprint(err, " is an outage"), errors.Is(err, weir.ErrUnavailable), true)
		}
	}
}

func TestAnOutageDoesNotUndoARevocationThatAnInstanceHasSeen(t *testing.T) {
	clock, node := weirtest.NewClock(epoch), redistest.Start(t)
	w := newWorld(t, clock, login.Options{}, openRedis(t, clock, node.URL()), openRedis(t, clock, node.URL()))
	stolen := with(alice(cafe), w.logIn(alice(home), login.Stranger))
	w.must(w.guards[0].Revoke(w.Context(), "alice"))
	attempt, err := w.guards[1].Begin(w.Context(), alice(home))
	w.must(err)
	laptop := with(alice(cafe), w.finish(attempt, login.Success).Device)
	node.Kill()
	for _, request := range []login.Request{stolen, stolen, laptop, laptop} { // at each guard
		equal(w, "known", w.explain(request).Source == login.KnownDevice, request == laptop)
	}
}

func TestAnOutageThatDeniesIsAnErrorExceptInShadow(t *testing.T) {
	clock, node := weirtest.NewClock(epoch), redistest.Start(t)
	st := openRedis(t, clock, node.URL(), redisstore.WithOutage(redisstore.Deny))
	node.Kill()
	w := newWorld(t, clock, login.Options{}, st)
	_, err := w.guard().Begin(t.Context(), alice(home))
	equal(w, "an outage", errors.Is(err, weir.ErrUnavailable), true)

	w = newWorld(t, clock, login.Options{Shadow: true}, st)
	attempt := w.allowed(alice(home))
	equal(w, "degraded", attempt.Degraded, true)
	equal(w, "result", w.finish(attempt, login.Success), login.Result{})
}

func TestParallelAttemptsOnACluster(t *testing.T) {
	clock, url := weirtest.NewClock(epoch), redistest.StartCluster(t).URL()
	w := newWorld(t, clock, login.Options{}, openRedis(t, clock, url), openRedis(t, clock, url))
	laptop := with(alice(cafe), w.logIn(alice(home), login.Stranger))
	if n := len(w.together(100, func(int) login.Request { return alice(w.fresh()) })); n < 1 || n > 5 {
		t.Errorf("%d of 100 parallel guesses were allowed", n)
	}
	w.fail(laptop, 2)
	attempt := w.allowed(laptop)
	parallel(20, func(int) { _, _ = w.report(attempt, login.Neutral) })
	if left := w.left(laptop, "device-budget"); left > 13 {
		t.Errorf("two failures left %d of 15", left)
	}
	w.guards = w.guards[:1] // between instances, a cluster may refuse too much for a moment
	for i := range 10 {
		job := basic(login.Request{Account: fmt.Sprint("builder", i), Address: w.fresh()}, right)
		equal(w, "valid Basic requests at once", len(w.together(50, func(int) login.Request { return job })), 50)
	}
}

func TestARestartForgetsNothing(t *testing.T) {
	dir := t.TempDir()
	run := func(do func(*world)) {
		folder, err := statedir.Open(dir, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		w := newWorld(t, nil, policy(func(p *login.Policy) { p.Backoff.First = time.Hour }), folder.Store())
		do(w)
		w.must(folder.Close())
	}
	var revoked, device, pass, inFlight string
	run(func(w *world) {
		revoked = w.logIn(alice(home), login.Stranger)
		w.must(w.guard().Revoke(w.Context(), "alice"))
		device = w.logIn(alice(home), login.Stranger)
		issued, err := w.guard().IssuePass(w.Context(), "alice")
		w.must(err)
		pass = issued.Token
		_, err = w.redeem(pass)
		w.must(err)
		w.fail(alice(cafe), 3)
		inFlight = w.allowed(alice(w.fresh())).Token()
	})
	run(func(w *world) {
		equal(w, "the revoked device", w.explain(with(alice(cafe), revoked)).Source, login.Stranger)
		equal(w, "the device", w.explain(with(alice(cafe), device)).Lane, login.KnownDevice)
		equal(w, "the network", w.explain(alice(home)).Lane, login.KnownNetwork)
		equal(w, "the guesser", w.begin(alice(cafe)).Reason, login.SourceDelayed)
		_, err := w.redeem(pass)
		equal(w, "the pass", err, login.ErrSpent)
		attempt, err := w.guard().Resume(inFlight)
		w.must(err)
		w.finish(attempt, login.Neutral)
		equal(w, "the budget", w.left(alice(cafe), "stranger-budget"), 17)
	})
}

var otherSecret = []byte("another secret, as long as needed")

func TestPeersMustShareOneSecret(t *testing.T) {
	clock, url := weirtest.NewClock(epoch), redistest.Start(t).URL()
	for i, c := range []struct {
		secret []byte
		want   error
	}{{secret, nil}, {secret, nil}, {otherSecret, login.ErrOtherSecret}} {
		if err := login.ShareSecret(t.Context(), openRedis(t, clock, url), c.secret, nil); !errors.Is(err, c.want) {
			t.Errorf("instance %d: got %v, want %v", i, err, c.want)
		}
	}
}

func TestASecretCanChangeAMinuteAfterItsLastHolderStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := weir.NewMemoryStore(nil)
		running, stop := context.WithCancel(t.Context())
		if err := login.ShareSecret(running, st, secret, nil); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		if err := login.ShareSecret(t.Context(), st, otherSecret, nil); !errors.Is(err, login.ErrOtherSecret) {
			t.Errorf("beside a running instance: %v", err)
		}
		stop()
		time.Sleep(time.Minute + time.Second)
		if err := login.ShareSecret(t.Context(), st, otherSecret, nil); err != nil {
			t.Errorf("after it stopped: %v", err)
		}
	})
}
