package redisstore

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/store"
)

// cacheRig plays Redis, 10 ms away, for a cache and one limit.
type cacheRig struct {
	*refusalCache
	limit *store.Limit
}

func inCacheRig(t *testing.T, test func(t *testing.T, r cacheRig)) {
	synctest.Test(t, func(t *testing.T) { test(t, cacheRig{newRefusalCache(), &store.Limit{Handle: &handle{id: "a"}}}) })
}

func (r cacheRig) take(cost int64) []store.Op {
	return []store.Op{{Limit: r.limit, Key: "k", Cost: cost}}
}

func (r cacheRig) refuse(wait time.Duration, meanwhile func()) {
	var q query
	ops := r.take(1)
	r.describe(&q, ops)
	time.Sleep(10 * time.Millisecond)
	meanwhile()
	ops[0].Wait = wait
	r.keep(&q, ops, 0)
}

// wait returns 0 if Redis has to be asked.
func (r cacheRig) wait(cost int64) time.Duration {
	var q query
	ops := r.take(cost)
	r.describe(&q, ops)
	r.answer(&q, ops)
	return ops[0].Wait
}

func (r cacheRig) expect(t *testing.T, after, want time.Duration) {
	t.Helper()
	time.Sleep(after)
	if got := r.wait(1); got != want {
		t.Errorf("at %v the wait is %v, want %v", time.Since(r.epoch), got, want)
	}
}

func TestARepeatedRefusalCountsDownAndEndsNoLaterThanItsWait(t *testing.T) {
	inCacheRig(t, func(t *testing.T, r cacheRig) {
		r.refuse(100*time.Millisecond, func() {})
		if r.wait(0) != 0 {
			t.Error("a smaller cost got the refusal of a larger one")
		}
		r.expect(t, 0, 100*time.Millisecond)
		r.expect(t, 89*time.Millisecond, 11*time.Millisecond)
		r.expect(t, time.Millisecond, 0)
	})
}

func TestOneCallerRefreshesARefusalBeforeItEnds(t *testing.T) {
	inCacheRig(t, func(t *testing.T, r cacheRig) {
		r.refuse(time.Second, func() {})
		r.expect(t, 200*time.Millisecond, 0)
		r.expect(t, 0, 800*time.Millisecond)
		r.expect(t, 30*time.Millisecond, 0)
	})
}

func TestAResetVoidsARefusalThatIsStillOnItsWay(t *testing.T) {
	inCacheRig(t, func(t *testing.T, r cacheRig) {
		r.refuse(time.Hour, func() { r.invalidate([]store.Op{{Limit: r.limit, Key: "k", Verb: store.Reset}}) })
		r.expect(t, 0, 0)
	})
}
