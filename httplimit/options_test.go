package httplimit_test

import (
	"net/http"
	"testing"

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
