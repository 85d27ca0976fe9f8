// Package browsertest drives headless Chromium in tests. A test fails if its page
// throws, logs an error, breaks its Content-Security-Policy or asks another machine
// for anything. Selectors are CSS, and every step waits for its element.
package browsertest

import (
	"context"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testutil/testenv"
)

const patience = time.Minute

// Browser is one tab in a browser of its own, with no cookies at first. Names
// that end in .test lead to 127.0.0.1, and make pages that are not secure contexts.
type Browser struct {
	t   testing.TB
	ctx context.Context

	mu       sync.Mutex
	faults   []string
	statuses map[cdp.LoaderID]int // of the documents that have come
}

// Open starts a browser that lasts until the test ends.
func Open(t testing.TB) *Browser {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testenv.Program(t, "chromium", "apt-get install chromium")),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root, Chromium starts in no other way
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.WSURLReadTimeout(patience),
	)
	b := &Browser{t: t, statuses: map[cdp.LoaderID]int{}}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(b.watch))
	b.ctx = ctx
	t.Cleanup(func() {
		closeTab()
		stop()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, fault := range b.faults {
			t.Errorf("in the browser: %s", fault)
		}
	})
	// The browser lives as long as the context of its first action, which so has no deadline.
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(desktopWidth, height)); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	return b
}

func (b *Browser) watch(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e, ok := event.(*network.EventResponseReceived); ok && e.Type == network.ResourceTypeDocument {
		b.statuses[e.LoaderID] = int(e.Response.Status)
	}
	if fault := faultIn(event); fault != "" {
		b.faults = append(b.faults, fault)
	}
}

func (b *Browser) hasFault() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.faults) > 0
}

func faultIn(event any) string {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		return (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error()
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" {
			text := "console.error:"
			for _, arg := range e.Args {
				text += " " + string(arg.Value) + arg.Description
			}
			return text
		}
	case *log.EventEntryAdded:
		// Statuses such as 401 and 429 are logged as errors, and are what Weir is for.
		if e.Entry.Level == log.EntryLevelError && e.Entry.Source != log.EntrySourceNetwork {
			return e.Entry.Text
		}
	case *network.EventRequestWillBeSent:
		if !local(e.Request.URL) {
			return "an outside request to " + e.Request.URL
		}
	}
	return ""
}

func local(address string) bool {
	if !strings.HasPrefix(address, "http") {
		return true
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	host := parsed.Hostname()
	return host == "localhost" || strings.HasSuffix(host, ".test") || net.ParseIP(host).IsLoopback()
}
