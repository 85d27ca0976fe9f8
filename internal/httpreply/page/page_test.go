package page_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir/internal/httpreply/page"
)

func TestNoticeKeepsTextAsText(t *testing.T) {
	answer := httptest.NewRecorder()
	page.Notice(answer, http.StatusTooManyRequests, "</title><b>", "<script>x</script>")
	body := answer.Body.String()
	if answer.Code != http.StatusTooManyRequests || strings.Contains(body, "<b>") || strings.Contains(body, "<script>") ||
		!strings.Contains(body, "<p>&lt;script&gt;x&lt;/script&gt;</p>") {
		t.Errorf("got %d:\n%s", answer.Code, body)
	}
	if got := answer.Header().Get("Cache-Control"); got != "no-store" {
		t.Errorf("Cache-Control is %q", got)
	}
}

func TestAllowReplacesTheDefaultOfTheSameName(t *testing.T) {
	answer := httptest.NewRecorder()
	page.New(page.Options{Allow: []string{"form-action *", "connect-src 'self'"}}).Serve(answer, http.StatusOK, "", "")
	policy := answer.Header().Get("Content-Security-Policy")
	for _, want := range []string{"default-src 'none'", "form-action *", "connect-src 'self'", "frame-ancestors 'none'"} {
		if !strings.Contains(policy, want) {
			t.Errorf("%q lacks %q", policy, want)
		}
	}
	if strings.Count(policy, "form-action") != 1 {
		t.Errorf("%q names form-action twice", policy)
	}
}
