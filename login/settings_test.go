package login_test

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/login"
	"github.com/weir/weir/weirtest"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

// numbers calls visit with each number of a struct, and its name.
func numbers(v reflect.Value, prefix string, visit func(string, reflect.Value)) {
	for field, value := range v.Fields() {
		if value.Kind() == reflect.Struct {
			numbers(value, field.Name+".", visit)
		} else {
			visit(prefix+field.Name, value)
		}
	}
}

func TestEveryNumberOfThePolicyIsChecked(t *testing.T) {
	p := login.DefaultPolicy()
	numbers(reflect.ValueOf(&p).Elem(), "", func(name string, number reflect.Value) {
		good := number.Int()
		for _, bad := range []int64{-1, math.MaxInt64} {
			number.SetInt(bad)
			_, err := login.New("app", login.Options{Policy: p})
			wantError(t, err, name+" is ")
		}
		number.SetInt(good)
	})
	p.Reserve = p.Strangers.Burst
	wantError(t, p.Validate(), "Reserve is 20: use a number from 0 to 19")
	p.Reserve, p.Backoff.Forget = 0, time.Minute
	wantError(t, p.Validate(), "at least the one before")
}

func TestTheSmallestPolicyWorks(t *testing.T) {
	everywhere(t, policy(func(p *login.Policy) {
		p.Strangers.Burst, p.Reserve, p.StalePasswords, p.PassFailures, p.SecondFactorAfter = 1, 0, 0, 0, 0
	}), func(w *world) {
		attempt := w.allowed(typing(alice(cafe), "wrong"))
		equal(w, "flagged", attempt.AskSecondFactor, true)
		w.finish(attempt, login.Failure)
		w.refused(vouched(typing(alice(cafe), "wrong")), login.Wait, 30*time.Minute, login.AccountSpent)
	})
}

func TestTheMostStalePasswordsFit(t *testing.T) {
	everywhere(t, policy(func(p *login.Policy) { p.StalePasswords = 8 }), func(w *world) {
		for i := range 9 {
			w.fail(typing(alice(cafe), guess(i)), 1)
		}
		w.fail(typing(alice(cafe), guess(1)), 1)
		equal(w, "failures", w.explain(alice(cafe)).SourceFailures, 9)
	})
}

func TestBadOptionsAndRequests(t *testing.T) {
	for part, options := range map[string]login.Options{
		"the secret has 0 bytes": {Store: weir.NewMemoryStore(nil)},
		"the secret has 5 bytes": {Secret: []byte("short")},
		"memory cap":             {MemoryCap: 100},
	} {
		_, err := login.New("app", options)
		wantError(t, err, part)
	}
	_, err := login.New("", login.Options{})
	wantError(t, err, "needs a name")

	w := inMemory(t, login.Options{})
	long := login.Request{Account: strings.Repeat("a", login.MaxAccountLength+1), Address: home}
	_, noAddress := w.guard().Begin(t.Context(), login.Request{Account: "alice"})
	_, longName := w.guard().Begin(t.Context(), long)
	_, longPass := w.guard().IssuePass(t.Context(), long.Account)
	attempt := w.allowed(alice(home))
	_, oddOutcome := attempt.Finish(t.Context(), "ok")
	for _, err := range []error{noAddress, longName, longPass, oddOutcome, w.guard().Revoke(t.Context(), long.Account)} {
		equal(w, fmt.Sprint(err, " is ErrRequest"), errors.Is(err, login.ErrRequest), true)
	}
	w.finish(attempt, login.Success)
}

func TestBackoffSaturates(t *testing.T) {
	b := login.Backoff{After: 1, First: 3 * time.Second, Max: 20 * time.Second}
	for failures, want := range map[int]time.Duration{-1: 0, 0: 0, 1: 3, 2: 6, 3: 12, 4: 20, 64: 20, 65: 20, math.MaxInt: 20} {
		if got := b.Wait(failures); got != want*time.Second {
			t.Errorf("after %d failures: got %s, want %d s", failures, got, want)
		}
	}
}

func TestADelayOnItsOwn(t *testing.T) {
	clock := weirtest.NewClock(epoch)
	for _, st := range []weir.Store{weir.NewMemoryStore(clock), openRedis(t, clock, redistest.Start(t).URL())} {
		w := &world{T: t, Clock: clock}
		delay, err := login.NewDelay("pin", login.Backoff{}, st)
		w.must(err)
		passes := func(key string) int32 {
			var passed atomic.Int32
			parallel(30, func(int) {
				if wait, err := delay.Try(t.Context(), key); err != nil {
					t.Error(err)
				} else if wait == 0 {
					passed.Add(1)
				}
			})
			return passed.Load()
		}
		equal(w, "at first", passes("a"), 3)
		equal(w, "another key", passes("b"), 3)
		w.Advance(time.Second)
		equal(w, "a second later", passes("a"), 1)
		w.Advance(time.Second)
		equal(w, "a second into two", passes("a"), 0)
		w.must(delay.Clear(t.Context(), "a"))
		equal(w, "once cleared", passes("a"), 3)
		w.Advance(day)
		equal(w, "once forgotten", passes("b"), 3)
	}
	_, err := login.NewDelay("pin", login.Backoff{After: 1}, nil)
	wantError(t, err, "Backoff.First is 0s")
}
