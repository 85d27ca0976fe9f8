package controls

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/internal/testutil/testenv"
	"github.com/weir/weir/redisstore"
	"github.com/weir/weir/weirtest"
)

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	quiet = slog.New(slog.DiscardHandler)
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, st store.Store, now func() time.Time) *Set {
	t.Helper()
	s, err := New(st, Options{Now: now, Logger: quiet})
	must(t, err)
	must(t, s.Refresh(t.Context()))
	return s
}

func onRedis(t *testing.T, url string) *Set {
	st, err := redisstore.Open(t.Context(), url, redisstore.WithTimeout(5*time.Second), redisstore.WithLogger(quiet))
	must(t, err)
	t.Cleanup(func() { st.Close() })
	return open(t, st, nil)
}

func ban(t testing.TB, s *Set, text string, length time.Duration) {
	t.Helper()
	target, _, err := ParseTarget(text)
	must(t, err)
	must(t, s.AddBan(t.Context(), Ban{target, s.NewTerm(length, "a test")}))
}

func expectBan(t *testing.T, s *Set, addr, user, want string) {
	t.Helper()
	got := ""
	if found := s.Ban(netip.MustParseAddr(addr), user); found != nil {
		got = found.Target
	}
	if got != want {
		t.Errorf("%s %q: banned by %q, want %q", addr, user, got, want)
	}
}

func TestTheLongestBanHoldsUntilItEnds(t *testing.T) {
	clock := weirtest.NewClock(start)
	s := open(t, memory.New(memory.Options{Clock: clock}), clock.Now)
	ban(t, s, "192.0.2.99/24", time.Hour)
	ban(t, s, "ip:192.0.2.7", time.Minute)
	ban(t, s, "user: alice", 0)
	for _, spelling := range []string{"192.0.2.7", "::ffff:192.0.2.7", "64:ff9b::c000:207"} {
		expectBan(t, s, spelling, "", "192.0.2.0/24")
	}
	expectBan(t, s, "192.0.2.7", "alice", "user:alice")
	expectBan(t, s, "192.0.3.7", "bob", "")

	must(t, s.RemoveBan(t.Context(), "192.0.2.0/24"))
	expectBan(t, s, "192.0.2.7", "", "192.0.2.7")
	clock.Advance(time.Minute)
	expectBan(t, s, "192.0.2.7", "", "")
	if err := s.RemoveBan(t.Context(), "192.0.2.7"); !errors.Is(err, ErrNotFound) {
		t.Errorf("removing a ban that has ended: got %v", err)
	}
	ban(t, s, "2001:db8::/32", 0)
	if bans, _ := s.List(); len(bans) != 2 || bans[0].Target != "2001:db8::/32" || len(s.current.Load().entries) != 3 {
		t.Errorf("got %v in %d slots", bans, len(s.current.Load().entries))
	}
}

func TestAnOverrideIsFoundByItsKeyAndStoresOnlyItsDigest(t *testing.T) {
	clock := weirtest.NewClock(start)
	st := memory.New(memory.Options{Clock: clock})
	s := open(t, st, clock.Now)
	long := Override{Limit: "api", Key: "se...", Rate: "9/s", Term: s.NewTerm(0, strings.Repeat("why ", 100))}
	must(t, s.SetOverride(t.Context(), "header:secret", long))
	must(t, s.SetOverride(t.Context(), "header:secret", Override{Limit: "api", Key: "se...", Rate: "500/min", Term: s.NewTerm(time.Hour, "")}))
	long.Reason += long.Reason
	if err := s.SetOverride(t.Context(), "header:secret", long); !errors.Is(err, ErrTooLong) {
		t.Errorf("a long reason: got %v", err)
	}

	other := open(t, st, clock.Now)
	if o := other.Override("api", "header:secret"); o == nil || o.ParsedRate() != (algo.Rate{Count: 500, Window: time.Minute}) {
		t.Fatalf("got %+v", o)
	}
	if text := fmt.Sprint(other.current.Load().entries[0], *other.current.Load().entries[0].Override); strings.Contains(text, "secret") {
		t.Errorf("the entry holds the key: %s", text)
	}
	if other.Override("api", "header:other") != nil || other.Override("web", "header:secret") != nil {
		t.Error("the override reaches another key or limit")
	}
	if clock.Advance(time.Hour); other.Override("api", "header:secret") != nil {
		t.Error("the override outlasts its end")
	}
}

func TestVersion1Opens(t *testing.T) {
	st := memory.New(memory.Options{})
	s := open(t, st, nil)
	put := func(key, value string) {
		_, err := store.Apply(t.Context(), []store.Op{{Limit: s.records.table, Key: key, Verb: store.Put, Value: value, TTL: time.Hour}})
		must(t, err)
	}
	put("0.0", `{"change":1,"ban":{"target":"192.0.2.0/24","since":"2027-01-01T00:00:00Z"}}`)
	put("1.0", `{"change":2,"override":{"limit":"api","key":"abc","rate":"5/s",`)
	put("1.1", `"since":"2027-01-01T00:00:00Z"},"digest":"ba7816bf8f01cfea414140de5dae2223"}`)
	put("index", `{"version":1,"epoch":"A","changes":2,"slots":2,"recent":[1,0],"at":0}`)
	must(t, s.Refresh(t.Context()))
	put("index", `{"version":2}`)
	if err := s.Refresh(t.Context()); err == nil || s.RemoveBan(t.Context(), "192.0.2.0/24") == nil {
		t.Error("a later version was taken for empty")
	}
	if expectBan(t, s, "192.0.2.1", "", "192.0.2.0/24"); s.Override("api", "abc") == nil {
		t.Error("the override is missing")
	}
}

func TestInstancesThatChangeAtOnceLoseNothing(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{
		"one node":  func(t *testing.T) string { return redistest.Start(t).URL() },
		"a cluster": func(t *testing.T) string { return redistest.StartCluster(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := url(t)
			sets := []*Set{onRedis(t, url), onRedis(t, url), onRedis(t, url)}
			var writers sync.WaitGroup
			for i := range 2 * recentChanges {
				writers.Go(func() {
					if err := sets[i%2].AddBan(t.Context(), Ban{Target: fmt.Sprint("192.0.2.", i)}); err != nil {
						t.Error(err)
					}
				})
			}
			writers.Wait()
			for i, s := range sets {
				must(t, s.Refresh(t.Context()))
				if bans, _ := s.List(); len(bans) != 2*recentChanges {
					t.Errorf("instance %d has %d bans", i, len(bans))
				}
			}
		})
	}
}

func TestBansOutlastARedisThatComesBackEmpty(t *testing.T) {
	t.Parallel()
	node := redistest.Start(t)
	s := onRedis(t, node.URL())
	ban(t, s, "192.0.2.7", 0)
	node.Kill()
	if err := s.RemoveBan(t.Context(), "192.0.2.7"); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("a removal in an outage: got %v", err)
	}
	expectBan(t, s, "192.0.2.7", "", "192.0.2.7")
	node.Restart()
	testenv.Eventually(t, "Redis to be back", func() bool { return s.Refresh(t.Context()) == nil })
	expectBan(t, onRedis(t, node.URL()), "192.0.2.7", "", "192.0.2.7")
}

func TestALookUpAllocatesNothing(t *testing.T) {
	s := open(t, memory.New(memory.Options{}), nil)
	ban(t, s, "192.0.2.0/24", 0)
	must(t, s.SetOverride(t.Context(), "user:bob", Override{Limit: "api", Rate: Unlimited}))
	addr := netip.MustParseAddr("198.51.100.1")
	if n := testing.AllocsPerRun(10, func() { _, _ = s.Ban(addr, "alice"), s.Override("api", "user:alice") }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
