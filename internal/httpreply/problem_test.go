package httpreply_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/store"
)

func answer(p httpreply.Problem, headers http.Header) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	p.Write(w, &http.Request{Header: headers})
	return w
}

func TestRefusal(t *testing.T) {
	w := answer(httpreply.Refusal([]store.Op{
		step(t, "brief", "5/s", -1, time.Second), step(t, "roomy", "5/s", 2, time.Hour), step(t, "long", "5/s", -1, 1400*time.Millisecond),
	}), nil)
	want := `{"type":"https://iana.org/assignments/http-problem-types#quota-exceeded","title":"Too Many Requests","status":429,` +
		`"limit":"long","violated-policies":["long","brief"],"retry_after":2}` + "\n"
	if got := fmt.Sprint(w.Code, w.Header()); got != "429 map[Cache-Control:[no-store] Content-Type:[application/problem+json] Retry-After:[2]]" {
		t.Errorf("got %s", got)
	}
	if w.Body.String() != want {
		t.Errorf("got %s", w.Body)
	}
}

func TestABrowserGetsAPage(t *testing.T) {
	refusal := httpreply.Refusal([]store.Op{step(t, "<b>", "5/s", -1, 121*time.Second)})
	w := answer(refusal, http.Header{"Accept": {"text/html,application/xhtml+xml,*/*;q=0.8"}})
	if body := w.Body.String(); w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") != "121" ||
		!strings.Contains(body, "“&lt;b&gt;”") || !strings.Contains(body, "again in 3 minutes") {
		t.Errorf("got %d %q\n%s", w.Code, w.Header(), body)
	}
	for _, accept := range []string{"*/*", "application/json, text/html", "text/html;q=0.1, application/json"} {
		if got := answer(refusal, http.Header{"Accept": {accept}}).Header().Get("Content-Type"); got != httpreply.ProblemJSON {
			t.Errorf("Accept %s: got %s", accept, got)
		}
	}
}

func TestAPageLeadsBackOnlyToAFormOfTheSameSite(t *testing.T) {
	for referer, want := range map[string]string{
		`https://example.com/form?a="b"`: "/form?a=&#34;b&#34;", `https://example.com/\other.example`: "/%5Cother.example",
		"https://example.com//other.example": "", "https://other.example/form": "", "javascript:alert(1)": "", "": "",
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
		r.Header = http.Header{"Accept": {"text/html"}, "Referer": {referer}}
		httpreply.Error(w, r, http.StatusBadGateway, "")
		_, link, _ := strings.Cut(w.Body.String(), `id="back" href="`)
		if got, _, _ := strings.Cut(link, `"`); got != want {
			t.Errorf("from %s, the link is %q", referer, got)
		}
	}
}

func TestScriptsOfOtherOriginsCanReadARefusal(t *testing.T) {
	r, refusal := &http.Request{Header: http.Header{"Origin": {"https://app.example"}}}, httpreply.Refusal(nil)
	for own, want := range map[string]string{"": "*", "https://app.example": "https://app.example"} {
		h := http.Header{"Access-Control-Allow-Origin": {own}}
		refusal.SetHeaders(h, r)
		if h.Get("Access-Control-Allow-Origin") != want || h.Get("Access-Control-Allow-Credentials") != "" ||
			!strings.Contains(h.Get("Access-Control-Expose-Headers"), "Retry-After") {
			t.Errorf("got %q", h)
		}
	}
	if h := answer(httpreply.Problem{Status: http.StatusUnauthorized}, r.Header).Header(); h.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("another problem got %q", h)
	}
}

func TestFailureTellsTheWaitAndNothingOfTheStore(t *testing.T) {
	waits := map[error]time.Duration{store.ErrFull: 89500 * time.Millisecond}
	for cause, want := range map[error]string{store.ErrFull: "503 90", store.ErrUnavailable: "503 1", store.ErrCost: "400 "} {
		w := answer(httpreply.Failure(&store.LimitError{Name: "api", Err: fmt.Errorf("redis://secret: %w", cause), Wait: waits[cause]}), nil)
		if got := fmt.Sprint(w.Code, " ", w.Header().Get("Retry-After")); got != want || strings.Contains(w.Body.String(), "secret") ||
			!strings.Contains(w.Body.String(), `"limit":"api"`) {
			t.Errorf("%v: got %s %s", cause, got, w.Body)
		}
	}
}

func FuzzProblemJSON(f *testing.F) {
	for _, text := range []string{"plain", `"\`, "\x00\n", "é\xff", "</script>"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got struct{ Detail, Limit string }
		body := httpreply.Problem{Status: http.StatusBadGateway, Detail: text, Limits: []string{text, text}}.JSON()
		if err := json.Unmarshal(body, &got); err != nil || got.Detail != string([]rune(text)) || got.Limit != got.Detail {
			t.Errorf("%s: %v", body, err)
		}
	})
}
