package login_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
	"github.com/weir/weir/login"
	"github.com/weir/weir/redisstore"
	"github.com/weir/weir/weirtest"
)

const (
	day   = 24 * time.Hour
	right = "correct horse"
)

var (
	epoch  = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	secret = []byte("a secret for the tests, 32 bytes")
	home   = netip.MustParseAddr("192.0.2.1")
	cafe   = netip.MustParseAddr("198.51.100.7")
)

// world is one or more guards on one store and one fake clock. Calls go to the guards
// in turn, so with two, each attempt is finished by the one that did not begin it.
type world struct {
	*testing.T
	*weirtest.Clock
	guards []*login.Guard
	turn   atomic.Uint32
	serial atomic.Uint32
}

func newWorld(t *testing.T, clock *weirtest.Clock, options login.Options, stores ...weir.Store) *world {
	t.Helper()
	w := &world{T: t, Clock: clock}
	for _, st := range stores {
		options.Store, options.Secret = st, secret
		guard, err := login.New("app", options)
		w.must(err)
		w.guards = append(w.guards, guard)
	}
	return w
}

func inMemory(t *testing.T, options login.Options) *world {
	clock := weirtest.NewClock(epoch)
	return newWorld(t, clock, options, weir.NewMemoryStore(clock))
}

func openRedis(t *testing.T, clock *weirtest.Clock, url string, options ...redisstore.Option) *redisstore.Store {
	t.Helper()
	options = append(options, redisstore.WithTimeout(time.Minute), redisstore.WithLogger(slog.New(slog.DiscardHandler)))
	st, err := redisstore.Open(context.Background(), url, append(options, redisstore.WithClock(clock))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	testenv.Eventually(t, "the store to be up", func() bool { return st.Health().Up })
	return st
}

// everywhere runs a test in memory, on Redis, and across two guards on one Redis.
func everywhere(t *testing.T, options login.Options, test func(*world)) {
	t.Run("memory", func(t *testing.T) { test(inMemory(t, options)) })
	t.Run("redis", func(t *testing.T) {
		url := redistest.Start(t).URL()
		for _, name := range []string{"one", "two"} {
			t.Run(name, func(t *testing.T) {
				clock := weirtest.NewClock(epoch)
				stores := []weir.Store{openRedis(t, clock, url, redisstore.WithPrefix(name))}
				if name == "two" {
					stores = append(stores, openRedis(t, clock, url, redisstore.WithPrefix(name)))
				}
				test(newWorld(t, clock, options, stores...))
			})
		}
	})
}

// atLength is byDefault for long timelines. It leaves out the lone guard on Redis, which
// sends the store nothing that two guards do not.
func atLength(t *testing.T, test func(*world)) {
	t.Run("memory", func(t *testing.T) { test(inMemory(t, login.Options{})) })
	t.Run("redis", func(t *testing.T) {
		clock, url := weirtest.NewClock(epoch), redistest.Start(t).URL()
		test(newWorld(t, clock, login.Options{}, openRedis(t, clock, url), openRedis(t, clock, url)))
	})
}

// byDefault is everywhere, with no options.
func byDefault(t *testing.T, test func(*world)) { everywhere(t, login.Options{}, test) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) guard() *login.Guard { return w.guards[int(w.turn.Add(1))%len(w.guards)] }

// fresh returns an address that nobody has used.
func (w *world) fresh() netip.Addr {
	n := w.serial.Add(1)
	return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})
}

func alice(from netip.Addr) login.Request { return login.Request{Account: "alice", Address: from} }

func with(r login.Request, device string) login.Request {
	r.Device = device
	return r
}

func typing(r login.Request, password string) login.Request {
	r.Password = password
	return r
}

func vouched(r login.Request) login.Request {
	r.Vouched = true
	return r
}

func basic(r login.Request, password string) login.Request {
	r.Password, r.Basic = password, true
	return r
}

// begin may be called from any goroutine.
func (w *world) begin(r login.Request) *login.Attempt {
	attempt, err := w.guard().Begin(w.Context(), r)
	if err != nil {
		w.Error(err)
		return new(login.Attempt)
	}
	return attempt
}

func (w *world) report(attempt *login.Attempt, outcome login.Outcome) (login.Result, error) {
	if guard := w.guard(); len(w.guards) > 1 {
		var err error
		if attempt, err = guard.Resume(attempt.Token()); err != nil {
			return login.Result{}, err
		}
	}
	return attempt.Finish(w.Context(), outcome)
}

func (w *world) finish(attempt *login.Attempt, outcome login.Outcome) login.Result {
	w.Helper()
	result, err := w.report(attempt, outcome)
	if err != nil {
		w.Errorf("reporting %s for %+v: %v", outcome, attempt.Decision, err)
	}
	return result
}

// allowed begins an attempt that must be allowed.
func (w *world) allowed(r login.Request) *login.Attempt {
	w.Helper()
	attempt := w.begin(r)
	if attempt.Verdict != login.Allow {
		w.Fatalf("%+v was refused: %+v", r, attempt.Decision)
	}
	return attempt
}

func (w *world) refused(r login.Request, verdict login.Verdict, wait time.Duration, reason login.Reason) {
	w.Helper()
	if d := w.begin(r).Decision; d.Verdict != verdict || d.RetryAfter != wait || d.Reason != reason {
		w.Fatalf("%+v: got %+v, want %s for %s because of %s", r, d, verdict, wait, reason)
	}
}

// logIn completes a login in that lane, and returns the device's token.
func (w *world) logIn(r login.Request, lane login.Lane) string {
	w.Helper()
	attempt := w.allowed(r)
	equal(w, "lane", attempt.Lane, lane)
	return w.finish(attempt, login.Success).Device
}

// fail makes n failures, sitting out waits and solving challenges.
func (w *world) fail(r login.Request, n int) {
	w.Helper()
	for range n {
		attempt := w.begin(vouched(r))
		if attempt.Verdict == login.Wait {
			w.Advance(attempt.RetryAfter)
			attempt = w.allowed(vouched(r))
		}
		w.finish(attempt, login.Failure)
	}
}

// failFromMany makes n failures at an account from as many addresses, five a minute, and
// waits until the pace allows more.
func (w *world) failFromMany(account string, n int) {
	w.Helper()
	for range n {
		w.fail(login.Request{Account: account, Address: w.fresh()}, 1)
	}
	w.Advance(time.Minute)
}

func (w *world) explain(r login.Request) login.Explanation {
	w.Helper()
	e, err := w.guard().Explain(w.Context(), r)
	w.must(err)
	return e
}

func (w *world) left(r login.Request, budget string) int {
	w.Helper()
	for _, balance := range w.explain(r).Budgets {
		if balance.Name == budget {
			return balance.Left
		}
	}
	w.Fatalf("there is no budget %q", budget)
	return 0
}

// together begins n attempts at once, and returns those that were allowed.
func (w *world) together(n int, request func(i int) login.Request) (allowed []*login.Attempt) {
	attempts := make([]*login.Attempt, n)
	parallel(n, func(i int) { attempts[i] = w.begin(request(i)) })
	for _, attempt := range attempts {
		if attempt.Verdict == login.Allow {
			allowed = append(allowed, attempt)
		}
	}
	return allowed
}

func parallel(n int, do func(i int)) {
	var group sync.WaitGroup
	start := make(chan struct{})
	for i := range n {
		group.Go(func() {
			<-start
			do(i)
		})
	}
	close(start)
	group.Wait()
}

func guess(i int) string { return fmt.Sprint("guess ", i) }

func policy(change func(*login.Policy)) login.Options {
	p := login.DefaultPolicy()
	change(&p)
	return login.Options{Policy: p}
}
