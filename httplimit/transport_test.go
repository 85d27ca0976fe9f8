package httplimit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/httplimit"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/redisstore"
)

// inProcess is a transport that calls a handler.
type inProcess http.HandlerFunc

func (h inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

func call(ctx context.Context, through http.RoundTripper, url string) (int, error) {
	response, err := (&http.Client{Transport: through}).Do(must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// refusals has three workers, each with a limiter of its own, make 60 calls to a vendor with the same limit.
func refusals(t *testing.T, store func() weir.Store, policy weir.Policy, jitter, work time.Duration) int64 {
	t.Helper()
	var mu sync.Mutex
	random, vendor := rand.New(rand.NewPCG(1, 2)), httplimit.Middleware(must(weir.New("vendor", policy)), httplimit.Global())(hello)
	network := inProcess(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		travel := time.Duration(random.Int64N(int64(jitter)))
		mu.Unlock()
		time.Sleep(travel)
		vendor.ServeHTTP(w, r)
		time.Sleep(work)
	})
	var refused atomic.Int64
	var calls sync.WaitGroup
	for range 3 {
		worker := httplimit.Transport(must(weir.New("vendor", policy, weir.WithStore(store()))), httplimit.Global(), network)
		for range 20 {
			calls.Go(func() {
				if status, err := call(t.Context(), worker, "http://vendor.test/"); err != nil || status != http.StatusOK {
					refused.Add(1)
				}
			})
		}
	}
	calls.Wait()
	return refused.Load()
}

func TestAVendorWithTheSameLimitRefusesNothing(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ window, jitter, work, within time.Duration }{
		{time.Second, 50 * ms, 0, 5400 * ms}, {time.Second, 400 * ms, 0, 7500 * ms}, {100 * ms, 300 * ms, 0, 2400 * ms}, {time.Second, 50 * ms, time.Minute, 68 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			shared, start := weir.NewMemoryStore(nil), time.Now()
			if n := refusals(t, func() weir.Store { return shared }, weir.SlidingWindow(10, c.window), c.jitter, c.work); n != 0 || time.Since(start) > c.within {
				t.Errorf("%+v: %d refusals in %s", c, n, time.Since(start))
			}
		})
	}
}

func redisClients(t *testing.T) func() weir.Store {
	node := redistest.Start(t)
	return func() weir.Store {
		shared := must(redisstore.Open(t.Context(), node.URL(), redisstore.WithTimeout(30*time.Second)))
		t.Cleanup(func() { shared.Close() })
		return shared
	}
}

func TestWorkersOnRedisStayUnderAVendorsLimit(t *testing.T) {
	t.Parallel()
	if n := refusals(t, redisClients(t), weir.SlidingWindow(20, time.Second), 50*time.Millisecond, 0); n != 0 {
		t.Errorf("%d refusals", n)
	}
}

func refuseOnce(retryAfter ...string) inProcess {
	var refused atomic.Bool
	return func(w http.ResponseWriter, _ *http.Request) {
		if !refused.Swap(true) {
			w.Header()["Retry-After"], w.Header()["Date"] = retryAfter[:1], retryAfter[1:]
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}
}

func TestAVendorsRetryAfterPausesItsKey(t *testing.T) {
	for want, vendor := range map[time.Duration]inProcess{
		30 * time.Second: refuseOnce("30"), 0: refuseOnce("soon"), 24 * time.Hour: refuseOnce("99999999999999999999"),
		time.Minute: refuseOnce("Mon, 01 Mar 2027 12:01:00 GMT", "Mon, 01 Mar 2027 12:00:00 GMT"),
	} {
		synctest.Test(t, func(t *testing.T) {
			through, start := httplimit.Transport(perHour(t, "vendor", 9), httplimit.ByHeader("Host"), vendor), time.Now()
			first, other := must(call(t.Context(), through, "http://a.test/")), must(call(t.Context(), through, "http://b.test/"))
			if first != 429 || other != 200 || time.Since(start) != 0 || must(call(t.Context(), through, "http://a.test/")) != 200 || time.Since(start) != want {
				t.Errorf("%d, %d, and a pause of %s, want %s", first, other, time.Since(start), want)
			}
		})
	}
}

func TestAPauseReachesOtherProcesses(t *testing.T) {
	t.Parallel()
	store, vendor := redisClients(t), refuseOnce("600")
	worker := func() http.RoundTripper {
		return httplimit.Transport(perHour(t, "vendor", 9, weir.WithStore(store())), httplimit.Global(), vendor)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(call(ctx, worker(), "http://a.test/"))
	if _, err := call(ctx, worker(), "http://a.test/"); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
		t.Errorf("got %v", err)
	}
}

func TestACallHoldsItsPlaceUntilItsBodyIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		through, start := httplimit.Transport(must(weir.New("a", weir.InFlight(1))), httplimit.Global(), inProcess(hello)), time.Now()
		first := must((&http.Client{Transport: through}).Get("http://a.test/")) //nolint:bodyclose // the timer does
		time.AfterFunc(time.Minute, func() { first.Body.Close() })
		if must(call(t.Context(), through, "http://a.test/")); time.Since(start) != time.Minute {
			t.Errorf("the second call went after %s", time.Since(start))
		}
	})
}

type noBody struct{}

func (noBody) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

func TestACallWithNothingToCloseGivesItsPlaceBack(t *testing.T) {
	for name, base := range map[string]http.RoundTripper{
		"no body": noBody{}, "a panic": inProcess(func(http.ResponseWriter, *http.Request) { panic("broken") }),
	} {
		limiter := must(weir.New("a", weir.InFlight(1)))
		func() {
			defer func() { _ = recover() }()
			_, _ = httplimit.Transport(limiter, httplimit.Global(), base).RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil)) //nolint:bodyclose // there is none
		}()
		if !must(limiter.Peek(t.Context(), must(httplimit.Global().For()))).Allowed {
			t.Errorf("%s kept its place", name)
		}
	}
}

func TestACallThatIsNotSentHasItsBodyClosed(t *testing.T) {
	body, writer := io.Pipe()
	_, err := httplimit.Transport(nil, httplimit.Global(), nil).RoundTrip(httptest.NewRequest(http.MethodPost, "/", body)) //nolint:bodyclose // there is no response
	if _, closed := writer.Write([]byte("x")); err == nil || !strings.Contains(err.Error(), "limiter is nil") || closed == nil {
		t.Errorf("%v; writing: %v", err, closed)
	}
}

func ExampleTransport() {
	vendor := httptest.NewServer(app)
	defer vendor.Close()
	client := &http.Client{Transport: httplimit.Transport(mustLimit("vendor", 1), httplimit.Global(), nil), Timeout: 30 * time.Second}

	for range 2 { // the second call's turn is a minute away, so it fails at once
		response, err := client.Get(vendor.URL)
		if err == nil {
			response.Body.Close()
		}
		fmt.Println(errors.Is(err, context.DeadlineExceeded))
	}
	// Output:
	// false
	// true
}
