package lab

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/internal/policy/config"
)

func TestThePolicyLinesAreAValidPolicy(t *testing.T) {
	c, err := compare(t.Context(), url.Values{"rate": {"10 per 30 seconds"}, "burst": {"25"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, lane := range c.Lanes {
		settings, err := config.Parse("weir.yaml", []byte(lane.Policy))
		if err != nil {
			t.Fatalf("%v in\n%s", err, lane.Policy)
		}
		if got := settings.Limits[0].Rule; got != lane.rule || got.Rate() != (algo.Rate{Count: 10, Window: 30 * time.Second}) {
			t.Errorf("got %+v from\n%s", got, lane.Policy)
		}
	}
}

func TestSettingsAtAndPastTheBounds(t *testing.T) {
	for _, c := range []struct {
		path   string
		status int
		want   string
	}{
		{"/compare?rate=5/s", http.StatusOK, `"length":1,`},
		{"/compare?rate=5/s&at=9&length=2", http.StatusOK, `"length":10,"length_text":"10 s","too_short":true`},
		{"/compare?rate=5/s&at=9&length=9", http.StatusOK, `"length":9,"length_text":"9 s","too_short":false`},
		{"/compare?rate=5/s&at=72000", http.StatusOK, `"length_text":"21 h"`},
		{"/compare?rate=5/s&burst=1,000", http.StatusOK, `burst: 1000`},
		{"/compare?rate=5/s&burst=1,5", http.StatusBadRequest, "such as 10"},
		{"/compare?rate=5/s&burst=5/min", http.StatusBadRequest, "such as 10"},
		{"/guess?addresses=1+000", http.StatusOK, `"addresses":1000,`},
		{"/guess?addresses=1,5", http.StatusBadRequest, "such as 100"},
		{"/guess?addresses=1,000,001", http.StatusBadRequest, "such as 100"},
		{"/compare?rate=1/min&length=2+min", http.StatusOK, `"edges":[0,60,120]`},
		{"/compare?rate=1/ms&at=3e9", http.StatusOK, `"admitted":1`},
		{"/compare?rate=1000000000000/3650d&at=0,3e9", http.StatusOK, `"admitted":2`},
		{"/compare?rate=5/s&at=" + strings.Repeat("1,", maxRequests), http.StatusOK, `"refused":495`},
		{"/compare?rate=5/s&at=" + strings.Repeat("1,", maxRequests+1), http.StatusBadRequest, "at most 500"},
		{"/compare?rate=5/s&at=" + strings.Repeat("1", maxQuery), http.StatusRequestURITooLong, "too long"},
		{"/compare?rate=5/s&burst=0", http.StatusBadRequest, "such as 10"},
		{"/compare?rate=5/s&burst=1.5", http.StatusBadRequest, "such as 10"},
		{"/compare?rate=5/s&length=long", http.StatusBadRequest, "such as 1.5"},
		{"/compare", http.StatusBadRequest, "such as 5/s"},
	} {
		answer := httptest.NewRecorder()
		Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, c.path, nil))
		if answer.Code != c.status || !strings.Contains(answer.Body.String(), c.want) {
			t.Errorf("%.60s: got %d %.200s, want %d with %s", c.path, answer.Code, answer.Body, c.status, c.want)
		}
	}
}
