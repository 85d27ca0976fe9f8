package dashboard

import (
	"encoding/json"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func read(t *testing.T, b *Board) (f figures) {
	t.Helper()
	answer := httptest.NewRecorder()
	b.Figures(answer, nil)
	if err := json.Unmarshal(answer.Body.Bytes(), &f); err != nil {
		t.Fatal(err)
	}
	return f
}

func wantRows[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestCallersAreCountedPerLimitMostRefusedFirst(t *testing.T) {
	b := New(func(_, key string) string { return key })
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			b.Refused("api", "alice", false)
			b.Refused("api", "bob", false)
			b.Refused("api", "bob", false)
		})
	}
	callers.Wait()
	b.Refused("trial", "alice", true)
	wantRows(t, read(t, b).Callers,
		caller{Limit: "api", Key: "bob", Label: "bob", Refused: 100},
		caller{Limit: "api", Key: "alice", Label: "alice", Refused: 50},
		caller{Limit: "trial", Key: "alice", Label: "alice", WouldRefuse: 1})
}

func TestRefusalsAreForgottenAfterTenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(func(_, key string) string { return key })
		b.Refused("api", "alice", false)
		time.Sleep(9 * time.Minute)
		b.Refused("api", "alice", false)
		wantRows(t, read(t, b).Callers, caller{Limit: "api", Key: "alice", Label: "alice", Refused: 2})
		time.Sleep(time.Minute)
		wantRows(t, read(t, b).Callers, caller{Limit: "api", Key: "alice", Label: "alice", Refused: 1})
		time.Sleep(1000 * time.Hour)
		wantRows(t, read(t, b).Callers)
	})
}

func TestAnAttackIsFiveBadAttemptsInAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(func(_, key string) string { return key })
		for range 4 {
			b.Guessed("app", "alice", false)
			time.Sleep(10 * time.Minute)
		}
		wantRows(t, read(t, b).Accounts)
		b.Guessed("app", "alice", true)
		wantRows(t, read(t, b).Accounts, account{Login: "app", Account: "alice", Failed: 4, Refused: 1})
		time.Sleep(20 * time.Minute)
		wantRows(t, read(t, b).Accounts)
	})
}

func TestAFloodOfNewKeysHidesNoHeavyCallerAndAllocatesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(func(_, key string) string { return key })
		keys := make([]string, 200_000)
		for i := range keys {
			keys[i] = strconv.Itoa(1e6 + i)
			b.Refused("api", keys[i], false)
		}
		for i, key := range keys {
			b.Refused("api", key, false)
			if i%100 == 0 {
				b.Refused("api", "heavy", false)
			}
		}
		if top := read(t, b).Callers[0]; top.Key != "heavy" || top.Refused < 1900 || top.Refused > 2000 {
			t.Errorf("the top caller is %+v, want heavy with nearly all of its 2000", top)
		}
		next := 0
		if allocs := testing.AllocsPerRun(1000, func() { b.Refused("api", keys[next], false); next++ }); allocs > 0 {
			t.Errorf("%v allocations for each new key", allocs)
		}
	})
}

func TestLongAndBinaryKeysArePartialButCountedApart(t *testing.T) {
	b := New(func(_, key string) string { return key })
	long := strings.Repeat("k", 1<<20)
	b.Refused("api", long+"a", false)
	b.Refused("api", long+"b", false)
	b.Refused("api", "\xff", false)
	cut := caller{Limit: "api", Key: long[:maxNameLen], Label: long[:maxNameLen], Partial: true, Refused: 1}
	wantRows(t, read(t, b).Callers, cut, cut, caller{Limit: "api", Key: "\ufffd", Label: "\ufffd", Partial: true, Refused: 1})
}
