package httplimit_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/httplimit"
	"github.com/weir/weir/weirtest"
)

const alice, bob = "192.0.2.1:1000", "192.0.2.2:1000"

var (
	hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	quiet = httplimit.WithLogger(slog.New(slog.DiscardHandler))
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func perHour(t *testing.T, name string, limit int, options ...weir.Option) *weir.Limiter {
	t.Helper()
	limiter, err := weir.New(name, weir.SlidingWindow(limit, time.Hour), options...)
	if err != nil {
		t.Fatal(err)
	}
	return limiter
}

// get sends a request from a peer, with headers written as "Name: value".
func get(h http.Handler, peer string, headers ...string) *http.Response {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr = peer
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	h.ServeHTTP(w, r)
	return w.Result()
}

type answer struct {
	status int
	header http.Header
	body   string
}

func expect(t *testing.T, status int, h http.Handler, peer string, headers ...string) answer {
	t.Helper()
	response := get(h, peer, headers...)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != status {
		t.Fatalf("%s %q: got %d %s, want %d", peer, headers, response.StatusCode, body, status)
	}
	return answer{response.StatusCode, response.Header, string(body)}
}

func (a answer) has(t *testing.T, headers ...string) {
	t.Helper()
	for _, header := range headers {
		name, want, _ := strings.Cut(header, ": ")
		if got := strings.Join(a.header.Values(name), ", "); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestRetryAfterIsTrue(t *testing.T) {
	clock := weirtest.NewClock(time.Unix(1_000_000, 0))
	h := httplimit.Middleware(perHour(t, "api", 2, weir.WithClock(clock)), httplimit.ByIP())(hello)
	expect(t, 200, h, alice).has(t, `RateLimit: "api";r=1;t=3600`, `RateLimit-Policy: "api";q=2;w=3600`,
		"X-RateLimit-Limit: 2", "X-RateLimit-Remaining: 1", "X-RateLimit-Reset: 1003600", "Retry-After: ", "Cache-Control: ")
	clock.Advance(time.Hour - 1400*time.Millisecond)
	expect(t, 200, h, "192.0.2.1:2000")
	expect(t, 429, h, alice).has(t, "Retry-After: 2", `RateLimit: "api";r=0;t=2`, "X-RateLimit-Reset: 1003600", "Cache-Control: no-store")
	expect(t, 200, h, bob)
	clock.Advance(time.Second)
	expect(t, 429, h, alice).has(t, "Retry-After: 1")
	clock.Advance(time.Second)
	expect(t, 200, h, alice)
}

func TestARefusalSpendsNothingFromTheOtherLimits(t *testing.T) {
	clock := weir.WithClock(weirtest.NewClock(time.Unix(1_000_000, 0)))
	h := httplimit.Middleware(perHour(t, "address", 10, clock), httplimit.ByIP(),
		httplimit.And(perHour(t, "account", 3, clock), httplimit.ByHeader("x-account")))(hello)
	for _, status := range []int{200, 200, 200, 429} {
		expect(t, status, h, alice, "X-Account: a")
	}
	expect(t, 429, h, alice, "X-Account: a").has(t, `RateLimit: "account";r=0;t=3600, "address";r=7;t=3600`)
	expect(t, 429, h, bob, "X-Account: a")
	expect(t, 200, h, alice, "X-Account: b").has(t, "X-RateLimit-Limit: 3", "X-RateLimit-Remaining: 2")
}

func TestParallelRequestsPassExactlyTheLimit(t *testing.T) {
	var passed atomic.Int64
	h := httplimit.Middleware(perHour(t, "api", 40), httplimit.ByIP())(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { passed.Add(1) }))
	var all sync.WaitGroup
	for range 200 {
		all.Go(func() { h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)) })
	}
	if all.Wait(); passed.Load() != 40 {
		t.Errorf("%d passed", passed.Load())
	}
}

func TestOnlyTrustedProxiesNameTheClient(t *testing.T) {
	h := httplimit.Middleware(perHour(t, "api", 1), httplimit.ByIP(), httplimit.TrustProxies("10.0.0.0/8"))(hello)
	expect(t, 200, h, alice, "X-Forwarded-For: 203.0.113.1")
	expect(t, 429, h, alice, "X-Forwarded-For: 203.0.113.2")
	expect(t, 429, h, "[::ffff:192.0.2.1]:1")
	expect(t, 429, h, "192.0.2.1")
	expect(t, 429, h, "10.0.0.1:1", "X-Forwarded-For: 203.0.113.3, 192.0.2.1")
	expect(t, 200, h, "10.0.0.1:1", "X-Forwarded-For: 192.0.2.1, 203.0.113.1")
}

func TestIPv6ClientsAreGrouped(t *testing.T) {
	for status, options := range map[int][]httplimit.Option{429: nil, 200: {httplimit.WithIPv6Prefix(64)}} {
		h := httplimit.Middleware(perHour(t, "api", 1), httplimit.ByIP(), options...)(hello)
		expect(t, 200, h, "[2001:db8:0:1::1]:1")
		expect(t, 429, h, "[2001:db8:0:1::2]:1")
		expect(t, status, h, "[2001:db8:0:2::1]:1")
	}
}

func TestAHeaderNeverPosesAsAnAddress(t *testing.T) {
	h := httplimit.Middleware(perHour(t, "api", 1), httplimit.ByHeader("X-Key"))(hello)
	expect(t, 200, h, bob, "X-Key: 192.0.2.1")
	expect(t, 200, h, bob, "X-Key: ip:192.0.2.1")
	expect(t, 200, h, alice)
	expect(t, 429, h, alice, "X-Key: ")
	expect(t, 200, h, bob)
	expect(t, 400, h, bob, "X-Key: a", "X-Key: b")
	expect(t, 200, h, bob, "X-Key: a", "X-Key: a")
}

func TestKeysAreSpelledAsDocumented(t *testing.T) {
	user := httplimit.ByFunc(func(*http.Request) string { return "a|b" })
	for spelling, key := range map[string]httplimit.Key{
		"192.0.2.1": httplimit.ByIP(), "header/X-Api-Key:k": httplimit.ByHeader("X-API-Key"), "header/Host:example.com": httplimit.ByHeader("host"),
		"global:all": httplimit.Global(), `ip:192.0.2.1|key:a\|b`: httplimit.Join(httplimit.ByIP(), user),
	} {
		limiter := perHour(t, "api", 1)
		expect(t, 200, httplimit.Middleware(limiter, key)(hello), alice, "X-API-Key: k")
		if d, err := limiter.Peek(t.Context(), spelling); d.Allowed || err != nil {
			t.Errorf("%s was not counted: %v", spelling, err)
		}
	}
}

func TestExemptRequestsAreNotCounted(t *testing.T) {
	h := httplimit.Middleware(perHour(t, "api", 1), httplimit.Global(), httplimit.TrustProxies("10.0.0.1"), httplimit.ExemptNetworks("192.0.2.2"),
		httplimit.Exempt(func(r *http.Request) bool { return r.Header.Get("X-Probe") != "" }))(hello)
	expect(t, 200, h, bob).has(t, "RateLimit: ", "X-RateLimit-Limit: ")
	expect(t, 200, h, alice, "X-Probe: 1")
	expect(t, 200, h, alice)
	expect(t, 429, h, alice, "X-Forwarded-For: 192.0.2.2")
	expect(t, 200, h, "10.0.0.1:1", "X-Forwarded-For: 192.0.2.2")
}

func TestCosts(t *testing.T) {
	cost := httplimit.WithCost(func(r *http.Request) int {
		n, _ := strconv.Atoi(r.Header.Get("X-Cost"))
		return n
	})
	h := httplimit.Middleware(perHour(t, "api", 10), httplimit.ByIP(), cost, quiet)(hello)
	expect(t, 400, h, alice, "X-Cost: 11").has(t, "Retry-After: ")
	expect(t, 400, h, alice, "X-Cost: -1")
	expect(t, 200, h, alice, "X-Cost: 7").has(t, "X-RateLimit-Remaining: 3")
	expect(t, 429, h, alice, "X-Cost: 4").has(t, "X-RateLimit-Remaining: 3")
}

func TestShadowOnlyReports(t *testing.T) {
	var reported []string
	h := httplimit.Middleware(perHour(t, "trial", 1), httplimit.ByHeader("X-Key"), httplimit.Shadow(func(r *http.Request, refusal httplimit.Refusal) {
		reported = append(reported, refusal.Limiter.Name()+" "+r.RemoteAddr)
	}))(hello)
	for _, peer := range []string{alice, bob, alice} {
		expect(t, 200, h, peer).has(t, "RateLimit: ", "X-RateLimit-Limit: ", "Retry-After: ")
	}
	expect(t, 200, h, alice, "X-Key: a", "X-Key: b")
	if fmt.Sprint(reported) != "[trial "+alice+"]" {
		t.Errorf("reported %q", reported)
	}
}

func TestTheShadowLogIsThinnedAndHoldsNoKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		h := httplimit.Middleware(perHour(t, "trial", 1), httplimit.ByHeader("X-Key"), httplimit.Shadow(nil),
			httplimit.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))(hello)
		for range 11 {
			expect(t, 200, h, alice, "X-Key: secret")
			time.Sleep(100 * time.Millisecond)
		}
		if got := log.String(); strings.Count(got, "\n") != 2 || !strings.Contains(got, "limit=trial requests=9") || strings.Contains(got, "secret") {
			t.Errorf("the log is:\n%s", got)
		}
	})
}

func TestACustomRefusalIs429UnlessItSaysOtherwise(t *testing.T) {
	for status, write := range map[int]func(http.ResponseWriter){
		429: func(http.ResponseWriter) {},
		403: func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) },
	} {
		limiter := perHour(t, "api", 1, weir.WithClock(weirtest.NewClock(time.Unix(1, 0))))
		h := httplimit.Middleware(limiter, httplimit.ByIP(), httplimit.OnRefusal(func(w http.ResponseWriter, _ *http.Request, refusal httplimit.Refusal) {
			write(w)
			fmt.Fprint(w, refusal.Limiter.Name(), " ", refusal.RetryAfter)
		}))(hello)
		expect(t, 200, h, alice)
		got := expect(t, status, h, alice)
		if got.has(t, "Retry-After: 3600", "X-RateLimit-Remaining: 0"); got.body != "api 1h0m0s" {
			t.Errorf("got %q", got.body)
		}
	}
}

func TestAFullLimiterAnswers503(t *testing.T) {
	limiter := perHour(t, "api", 1, weir.WithMemoryCap(64<<10), weir.WithClock(weirtest.NewClock(time.Unix(1, 0))))
	h := httplimit.Middleware(limiter, httplimit.ByHeader("X-Key"), quiet)(hello)
	lenient := httplimit.Middleware(limiter, httplimit.ByHeader("X-Key"), httplimit.OnError(func(w http.ResponseWriter, r *http.Request, err error) {
		if errors.Is(err, weir.ErrFull) {
			hello(w, r)
		}
	}))(http.NotFoundHandler())
	for i := range 50_000 {
		_, _ = limiter.Allow(t.Context(), strconv.Itoa(i)) // most of them find no room
	}
	expect(t, 503, h, alice, "X-Key: new").has(t, "Retry-After: 3600")
	if got := expect(t, 200, lenient, alice, "X-Key: new"); got.body != "hello" {
		t.Errorf("got %q", got.body)
	}
}

func TestNestedMiddlewareShowsTheStricterLimit(t *testing.T) {
	clock := weir.WithClock(weirtest.NewClock(time.Unix(1, 0)))
	inner := httplimit.Middleware(perHour(t, "inner", 2, clock), httplimit.ByIP())(hello)
	h := httplimit.Middleware(perHour(t, "outer", 9, clock), httplimit.ByIP())(inner)
	expect(t, 200, h, alice).has(t, "X-RateLimit-Limit: 2", `RateLimit: "outer";r=8;t=3600, "inner";r=1;t=3600`)
}

func TestBadSettingsAreNamedAndFailClosed(t *testing.T) {
	limiter := perHour(t, "api", 1)
	for want, option := range map[string]httplimit.Option{
		"limiter is nil":       httplimit.And(nil, httplimit.ByIP()),
		"has no key":           httplimit.And(limiter, httplimit.Join()),
		"ByFunc was given nil": httplimit.And(limiter, httplimit.Join(httplimit.ByIP(), httplimit.ByFunc(nil))),
		`"X-Key:" is not`:      httplimit.And(limiter, httplimit.ByHeader("X-Key:")),
		`"10.0.0/8" is not`:    httplimit.TrustProxies("10.0.0/8"),
		`"office" is not`:      httplimit.ExemptNetworks("office"),
		"WithIPv6Prefix(129)":  httplimit.WithIPv6Prefix(129),
		"name the proxies":     httplimit.WithClientIPHeader("X-Real-IP"),
	} {
		if _, err := httplimit.New(limiter, httplimit.ByIP(), option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		expect(t, 500, httplimit.Middleware(limiter, httplimit.ByIP(), option, quiet)(hello), alice)
	}
}

func TestOnlyTheSiteSaysWhichOriginsMayReadARefusal(t *testing.T) {
	const exposed = "Access-Control-Expose-Headers: RateLimit, RateLimit-Policy, Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset"
	ownBody := httplimit.OnRefusal(func(w http.ResponseWriter, r *http.Request, _ httplimit.Refusal) { hello(w, r) })
	for _, option := range []httplimit.Option{quiet, ownBody} {
		limited := httplimit.Middleware(perHour(t, "api", 1), httplimit.ByIP(), option)(hello)
		cors := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Origin") == "https://app.example" {
				w.Header().Set("Access-Control-Allow-Origin", "https://app.example")
			}
			limited.ServeHTTP(w, r)
		})
		expect(t, 200, cors, alice, "Origin: https://app.example").has(t, exposed)
		expect(t, 429, cors, alice, "Origin: https://app.example").has(t, exposed, "Access-Control-Allow-Origin: https://app.example")
		expect(t, 429, cors, alice, "Origin: https://other.example").has(t, "Access-Control-Allow-Origin: ")
	}
}
