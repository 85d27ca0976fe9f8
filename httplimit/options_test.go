package httplimit_test

import (
	"net/http"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/httplimit"
)

func TestEachFamilyOfHeadersCanBeLeftOut(t *testing.T) {
	for _, c := range []struct {
		option     httplimit.Option
		gone, kept string
	}{
		{httplimit.WithoutRateLimitHeaders(), "RateLimit", "X-RateLimit-Limit"},
		{httplimit.WithoutXRateLimitHeaders(), "X-RateLimit-Limit", "RateLimit"},
	} {
		h := httplimit.Middleware(perHour(t, "api", 1), httplimit.ByIP(), c.option)(hello)
		for _, status := range []int{http.StatusOK, http.StatusTooManyRequests} {
			if got := expect(t, status, h, alice).header; got.Get(c.gone) != "" || got.Get(c.kept) == "" {
				t.Errorf("a %d without %s has %v", status, c.gone, got)
			}
		}
	}
}

func TestARequestHoldsItsPlaceUntilItsHandlerReturns(t *testing.T) {
	var h http.Handler
	h = httplimit.Middleware(must(weir.New("busy", weir.InFlight(1))), httplimit.ByIP(), httplimit.And(perHour(t, "api", 10), httplimit.ByIP()),
		httplimit.WithCost(func(*http.Request) int { return 2 }))(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		expect(t, 429, h, alice).has(t, "Retry-After: 1", `RateLimit-Policy: "api";q=10;w=3600`)
	}))
	expect(t, 200, h, alice).has(t, "X-RateLimit-Remaining: 8")
	expect(t, 200, h, alice).has(t, "X-RateLimit-Remaining: 6")
}
