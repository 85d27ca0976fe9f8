// Package browsertest drives headless Chromium in tests. A test fails if its page
// throws, logs an error, breaks its Content-Security-Policy or asks another machine
// for anything. Selectors are CSS, and every step waits for its element.
package browsertest

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testenv"
)

const patience = time.Minute

// Browser is one tab in a browser of its own, with no cookies at first. Names
// that end in .test lead to 127.0.0.1, and make pages that are not secure contexts.
type Browser struct {
	t   testing.TB
	ctx context.Context

	mu     sync.Mutex
	faults []string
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
	b := &Browser{t: t}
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
	if fault := faultIn(event); fault != "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.faults = append(b.faults, fault)
	}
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

// Run performs any chromedp action and returns its value.
func Run[T any](b *Browser, what string, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("%s: %v", what, err)
	}
	return value
}

// Eval returns the value of a JavaScript expression, awaiting it if it is a promise.
func Eval[T any](b *Browser, expression string) T {
	b.t.Helper()
	return Run(b, expression, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Visit loads a page and returns its status.
func (b *Browser) Visit(address string) int {
	b.t.Helper()
	Run(b, "leaving the page", chromedp.Navigate("about:blank")) // or a new #fragment would load nothing
	return int(Run(b, "visiting "+address, chromedp.NavigateResponse(address)).Status)
}

// Click clicks an element with the mouse.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	Run(b, "clicking "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// Type replaces what a field holds, key by key. A newline is the Enter key.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	Run(b, "finding "+selector, chromedp.WaitVisible(chromedp.CSS(selector)))
	Eval[chromedp.Void](b, query(selector)+".select()")
	Run(b, "typing in "+selector, chromedp.SendKeys(chromedp.CSS(selector), text))
}

// Text returns the text of an element, as it is shown.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return b.WaitText(selector, "")
}

// Count returns how many elements match just now.
func (b *Browser) Count(selector string) int {
	b.t.Helper()
	return Eval[int](b, fmt.Sprintf("document.querySelectorAll(%s).length", strconv.Quote(selector)))
}

// WaitText waits, across page loads, until an element's text holds want, and returns all of it.
func (b *Browser) WaitText(selector, want string) string {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	read := chromedp.Evaluate[string](fmt.Sprintf("(e => e.innerText ?? e.textContent)(%s)", query(selector)))
	for last := "not there"; ; time.Sleep(20 * time.Millisecond) {
		text, err := chromedp.Run(ctx, read)
		switch {
		case err == nil && strings.Contains(text, want):
			return text
		case err == nil:
			last = strconv.Quote(text)
		case ctx.Err() != nil:
			b.t.Fatalf("waiting for %q in %s, which is %s", want, selector, last)
		}
	}
}

func query(selector string) string { return "document.querySelector(" + strconv.Quote(selector) + ")" }
