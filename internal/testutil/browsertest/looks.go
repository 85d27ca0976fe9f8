package browsertest

import (
	"context"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

const (
	desktopWidth = 1200
	phoneWidth   = 375
	height       = 800
)

// CheckLooks fails the test if the page scrolls sideways on a phone or a desktop.
// Where WEIR_SCREENSHOTS names a folder, it saves NAME-phone.png, NAME-dark.png
// and NAME-light.png there.
func (b *Browser) CheckLooks(name string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", phoneWidth}, {"dark", "dark", desktopWidth}, {"light", "light", desktopWidth}} {
		Run(b, "changing to "+look.name, chromedp.Steps(colorScheme(look.scheme), chromedp.EmulateViewport(look.width, height)))
		await(b, "the new width", "innerWidth", func(width int64) bool { return width == look.width })
		Eval[chromedp.Void](b, "new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
		if excess := Eval[int](b, "document.documentElement.scrollWidth - innerWidth"); excess > 0 {
			b.t.Errorf("%s is %d pixels too wide for a screen of %d", name, excess, look.width)
		}
		if folder := os.Getenv("WEIR_SCREENSHOTS"); folder != "" {
			b.save(filepath.Join(folder, name+"-"+look.name+".png"))
		}
	}
}

func colorScheme(scheme string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		return err
	})
}

func (b *Browser) save(path string) {
	b.t.Helper()
	const lossless = 100
	picture := Run(b, "taking "+path, chromedp.FullScreenshot(lossless))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		b.t.Fatal(err)
	}
	if err := os.WriteFile(path, picture, 0o644); err != nil {
		b.t.Fatal(err)
	}
}
