package render_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/testutil/browsertest"
	"github.com/weir/weir/internal/tools/replay"
	"github.com/weir/weir/internal/tools/replay/render"
)

const policy = `
limits:
  - {name: per-address, rate: 30/min}
  - {name: members, key: user, match: {path: /account}, rate: 2/s, burst: 5, algorithm: token-bucket, shadow: true}
  - {name: admin, match: {path: /admin}, rate: 5/min}
  - {name: sign-up, key: "field:email", rate: 3/hour}`

// report replays two hours of visitors, a scraper, and a client that logs markup and terminal codes.
func report(t *testing.T) *replay.Report {
	t.Helper()
	var log strings.Builder
	write := func(second, client int, user, path string) {
		at := time.Date(2026, 3, 1, 12, 0, second, 0, time.UTC).Format("02/Jan/2006:15:04:05 -0700")
		fmt.Fprintf(&log, "198.51.100.%d - %s [%s] \"GET %s HTTP/1.1\" 200 5\n", client, user, at, path)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 700 {
		second, client := random.IntN(7100), random.IntN(200)
		for i := range 1 + int(random.ExpFloat64()*4) {
			write(second+i, client, "-", fmt.Sprint("/products/", random.IntN(8)))
		}
	}
	for i := range 900 {
		write(4000+i/2, 250, "-", "/search")
	}
	for range 40 {
		write(600, 251, `<img src=x>\x1b[31m`, `/account/<script>alert(1)</script>\x1b]0;x\x07\xe2\x80\xae`+strings.Repeat("w", 300))
	}
	log.WriteString("</code><b id=injected>\x1b[2J\n")

	settings, err := config.Parse("weir.yaml", []byte(policy))
	if err != nil {
		t.Fatal(err)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(log.String())), nil }
	r, err := replay.Run(t.Context(), settings, []replay.Log{{Name: "access.log", Open: open}}, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTextHoldsNothingThatATerminalActsOn(t *testing.T) {
	var text strings.Builder
	if err := render.Text(&text, report(t)); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(text.String()), " ")
	for _, want := range []string{
		"members (shadow) 2/s token-bucket, burst 5, by user 40", `"<img src=x>\x1b[31m"`, "Smallest rate to spare all callers 120/min",
		"admin No request matched.", "sign-up Not judged: its key is in the request's body", "1 unreadable line skipped: access.log:",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, &text)
		}
	}
	if strings.ContainsAny(got, "\x1b\x07\u202e") {
		t.Errorf("control characters in %q", got)
	}
}

func sample(t *testing.T, policy string) (text, page string) {
	t.Helper()
	settings, err := config.Parse("weir.yaml", []byte(policy))
	if err != nil {
		t.Fatal(err)
	}
	open := func() (io.ReadCloser, error) { return os.Open("../testdata/access.log") }
	r, err := replay.Run(t.Context(), settings, []replay.Log{{Name: "<b>.log", Open: open}}, replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var asText, asPage strings.Builder
	if err := errors.Join(render.Text(&asText, r), render.HTML(&asPage, r)); err != nil {
		t.Fatal(err)
	}
	return asText.String(), asPage.String()
}

func TestTheHeadingAgreesWithTheLimits(t *testing.T) {
	const trial = "{name: trial, rate: 10/min, shadow: true}"
	for policy, want := range map[string][2]string{
		"limits: [" + trial + "]":                                               {"UTC.\n17 (27.9%) would have been over a shadow limit", "<h1>17 of 61 requests would have been over a shadow limit"},
		"limits: [{name: a, rate: 20/min}, " + trial + "]":                      {"4 (6.6%) would have been refused.\n13 more (21.3%)", "<h1>4 of 61 requests would have been refused"},
		"{deny: [198.51.100.7], limits: [{name: a, rate: 1/day, ban_for: 1h}]}": {"24 requests would have got 403", "ban_for would have started"},
		"limits: [{name: a, rate: 10/min}]":                                     {"Read <b>.log: 61 requests (combined)", "Read &lt;b&gt;.log: 61 requests"},
	} {
		if text, page := sample(t, policy); !strings.Contains(text, want[0]) || !strings.Contains(page, want[1]) {
			t.Errorf("%s: want %q in:\n%s\n%s", policy, want, text, page)
		}
	}
}

func TestThePageInABrowser(t *testing.T) {
	b := browsertest.Open(t)
	var page strings.Builder
	path := filepath.Join(t.TempDir(), "report.html")
	if err := render.HTML(&page, report(t)); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(page.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	b.Visit("file://" + filepath.ToSlash(path))
	b.WaitText(".callers", "198.51.100.250")
	b.WaitText(".paths", "/account/<script>alert(1)</script>")
	b.WaitText("#skipped", "<b id=injected>")
	b.WaitText(".badge.warn", "not judged")
	if elements := b.Count("script, img, #injected"); elements != 0 {
		t.Errorf("the log's text became %d elements", elements)
	}
	const drawn = `[...document.querySelectorAll(".plot")].filter(plot => plot.querySelector(".bar").getBoundingClientRect().height > 1).length`
	if plots := browsertest.Eval[int](b, drawn); plots != 5 {
		t.Errorf("%d plots have bars", plots)
	}
	b.CheckLooks("replay")
}
