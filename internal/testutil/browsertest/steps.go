package browsertest

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// The steps ask the page itself whether it is ready. chromedp's own follow the
// browser's events, which on a busy machine can be those of the page before.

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

// await evaluates an expression, across page loads, until it gives a value that is wanted.
func await[T any](b *Browser, what, expression string, wanted func(T) bool) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for last := "nothing"; ; time.Sleep(20 * time.Millisecond) {
		value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
		switch {
		case err == nil && wanted(value):
			return value
		case b.hasFault():
			b.t.Fatalf("waiting for %s: the page has a fault", what)
		case err == nil:
			last = fmt.Sprintf("%#v", value)
		case ctx.Err() != nil:
			b.t.Fatalf("waiting for %s: found %s", what, last)
		}
	}
}

// Visit loads a page and returns its status.
func (b *Browser) Visit(address string) int {
	b.t.Helper()
	if strings.Contains(address, "#") {
		b.load("about:blank") // or a new fragment would load nothing
	}
	loader := b.load(address)
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.statuses[loader]
}

func (b *Browser) load(address string) cdp.LoaderID {
	b.t.Helper()
	await(b, "a page to leave", "document.left = true", isTrue)
	result := Run(b, "visiting "+address, func(ctx context.Context, target *chromedp.Target) (page.NavigateResult, error) {
		return cdp.Call(ctx, target, page.Navigate, page.NavigateParams{URL: address})
	})
	if result.ErrorText != "" {
		b.t.Fatalf("visiting %s: %s", address, result.ErrorText)
	}
	await(b, address+" to load", "!document.left && document.readyState == 'complete'", isTrue)
	return result.LoaderID
}

// middleOf scrolls to an element and gives its middle, or nothing while something else is there.
const middleOf = `(e => {
	e.scrollIntoView({block: "nearest"});
	const box = e.getClientRects()[0], at = [box.x + box.width / 2, box.y + box.height / 2];
	return document.readyState == "complete" && e.contains(document.elementFromPoint(...at)) ? at : [];
})(%s)`

// Click clicks an element with the mouse.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	at := await(b, selector+" to click", fmt.Sprintf(middleOf, query(selector)), func(at []float64) bool { return len(at) == 2 })
	Run(b, "clicking "+selector, chromedp.MouseClickXY(at[0], at[1]))
}

// Type replaces what a field holds, key by key. A newline is the Enter key.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	const focus = `(e => (e.focus(), e.select?.(), document.readyState == "complete" && e == document.activeElement))(%s)`
	await(b, selector+" to type in", fmt.Sprintf(focus, query(selector)), isTrue)
	Run(b, "typing in "+selector, chromedp.KeyEvent(text))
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
	read := fmt.Sprintf("(e => e.innerText ?? e.textContent)(%s)", query(selector))
	return await(b, fmt.Sprintf("%q in %s", want, selector), read, func(text string) bool { return strings.Contains(text, want) })
}

func isTrue(value bool) bool { return value }

func query(selector string) string { return "document.querySelector(" + strconv.Quote(selector) + ")" }
