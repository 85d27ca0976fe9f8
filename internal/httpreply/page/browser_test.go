package page_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/httpreply/page"
	"github.com/weir/weir/internal/testutil/browsertest"
)

func TestPagesInABrowser(t *testing.T) {
	b := browsertest.Open(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		page.Notice(w, http.StatusTooManyRequests, "Too many requests", "Try again in 30 seconds.", strings.Repeat("long", 40))
	}))
	defer site.Close()
	b.Visit(site.URL)
	b.WaitText("h1", "Too many requests")
	b.CheckLooks("notice")

	// Saved to a file, from sources with Windows line ends, a page still passes its own policy.
	layout := page.New(page.Options{Tool: "Test", Style: "p {\r\n}", Scripts: []string{
		page.DOM,
		"import { html } from \"./dom.js\";\r\ndocument.body.append(html(\"output\", {}, \"<b>ran</b>\"));\r\n",
	}})
	file := filepath.Join(t.TempDir(), "saved.html")
	if err := os.WriteFile(file, []byte(layout.Render("Saved", "")), 0o600); err != nil {
		t.Fatal(err)
	}
	b.Visit("file://" + filepath.ToSlash(file))
	b.WaitText("output", "<b>ran</b>")
}
