package httpreply_test

import (
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/store"
)

const now = 1_000_000_300_000 // 0.3 s past a whole second

// step returns a Take that passed, or with a negative remainder one that was refused.
func step(t *testing.T, name, rate string, remaining int64, wait time.Duration) store.Op {
	t.Helper()
	rule, err := algo.ParseRule("", rate, 0)
	if err != nil {
		t.Fatal(err)
	}
	return store.Op{
		Limit:  &store.Limit{Spec: store.Spec{Name: name, Rule: rule}},
		Result: store.Result{Allowed: remaining >= 0, Remaining: max(remaining, 0), Wait: wait},
	}
}

func TestQuotaListsEachLimitOnceAndTheDeciderFirst(t *testing.T) {
	shadow := step(t, "shadow", "1/s", -1, time.Hour)
	shadow.Verb = store.Try
	q := httpreply.NewQuota([]store.Op{
		step(t, "cookie", "100/min", 50, time.Minute), step(t, "cookie", "100/min", 20, 2*time.Second), shadow,
		step(t, `"é"`, "5/100ms", 3, 1400*time.Millisecond),
	}, now, httpreply.Families{})
	want := map[string]string{
		"Ratelimit":         `"\"%c3%a9\"";r=3;t=2, "cookie";r=20;t=2`,
		"Ratelimit-Policy":  `"\"%c3%a9\"";q=50;w=1, "cookie";q=100;w=60`,
		"X-Ratelimit-Limit": "5", "X-Ratelimit-Remaining": "3", "X-Ratelimit-Reset": "1000002",
	}
	if got := maps.Collect(q.All()); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestEitherFamilyCanBeLeftOut(t *testing.T) {
	ops := []store.Op{step(t, "a", "5/s", 3, time.Second)}
	for families, want := range map[httpreply.Families]int{{}: 6, {NoRateLimit: true}: 4, {NoXRateLimit: true}: 3, {NoRateLimit: true, NoXRateLimit: true}: 0} {
		q, h := httpreply.NewQuota(ops, now, families), http.Header{}
		q.AddTo(h, &http.Request{Header: http.Header{"Origin": {"https://app.example"}}})
		if len(h) != want || (h.Get("RateLimit") == "") != families.NoRateLimit || (h.Get("X-RateLimit-Limit") == "") != families.NoXRateLimit {
			t.Errorf("%+v: got %q", families, h)
		}
	}
}

func TestAnUpstreamsHeadersAreNeverLoosened(t *testing.T) {
	for theirs, want := range map[string][]string{"2": {"60", "2"}, "9": {"5", "3"}, "junk": {"5", "3"}} {
		q := httpreply.NewQuota([]store.Op{step(t, "a", "5/s", 3, time.Second)}, now, httpreply.Families{})
		h := http.Header{"Ratelimit": {`"up";r=2`}, "X-Ratelimit-Limit": {"60"}, "X-Ratelimit-Remaining": {theirs}}
		q.AddTo(h, &http.Request{})
		got := [][]string{append(h["X-Ratelimit-Limit"], h["X-Ratelimit-Remaining"]...), h["Ratelimit"], h["Ratelimit-Policy"]}
		if !reflect.DeepEqual(got, [][]string{want, {`"a";r=3;t=1`, `"up";r=2`}, {`"a";q=5;w=1`}}) {
			t.Errorf("upstream has %s left: got %q", theirs, h)
		}
	}
}

func TestLongNumbersDoNotOverwriteEachOther(t *testing.T) {
	for _, count := range []int64{9, 1e6, 1e10, 1e11, 1e12} {
		ops := []store.Op{step(t, "a", fmt.Sprint(count, "/day"), count-1, 20*time.Hour)}
		q, problem, h := httpreply.NewQuota(ops, now*1000, httpreply.Families{}), httpreply.Refusal(ops), http.Header{}
		problem.Quota, problem.RetryAfter = &q, 20*time.Hour
		problem.SetHeaders(h, &http.Request{})
		got := fmt.Sprint(h["X-Ratelimit-Limit"], h["X-Ratelimit-Remaining"], h["X-Ratelimit-Reset"], h["Retry-After"])
		if want := fmt.Sprintf("[%d] [%d] [1000072300] [72000]", count, count-1); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
