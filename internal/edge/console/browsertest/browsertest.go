// Package browsertest drives headless Chromium for the tests of the console.
package browsertest

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hailring/hailring/internal/test/testkit"
)

const (
	patience  = time.Minute
	pollEvery = 25 * time.Millisecond
)

// Desktop gives the window the size that it opens with.
var Desktop = chromedp.EmulateViewport(1300, 800)

// Page is a browser's one tab. Each method fails the test if it cannot do its work.
type Page struct {
	t   *testing.T
	ctx context.Context
}

// Open starts Chromium, which can reach only 127.0.0.1, and loads a page. The test
// fails if the page throws or breaks its security policy. Without Chromium the test
// is skipped, except in CI.
func Open(t *testing.T, url string) *Page {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true), chromedp.Flag("lang", "en-US"),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("force-prefers-reduced-motion", true), // animation is costly with no GPU
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // lets the browser finish with its profile
		closeTab()
		stopBrowser()
		listening.Wait()
	})
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy") {
				t.Errorf("the page reported: %s", message.Text)
			}
		}
	})
	page := &Page{t: t, ctx: ctx}
	page.Do(Desktop, chromedp.Navigate(url))
	return page
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	testkit.Needs(t, "Chromium", exec.ErrNotFound)
	return ""
}

// Do runs steps in order.
func (p *Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// Await waits until a JavaScript expression is true, through any reload.
func (p *Page) Await(expression string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(pollEvery) {
		if holds, _ := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); holds {
			return
		}
	}
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	p.t.Fatalf("never true: %s\nThe page (%v) says:\n%s", expression, err, text)
}

// AwaitText waits until an element is visible and has the text in it.
func (p *Page) AwaitText(selector, text string) {
	p.t.Helper()
	p.Await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))", selector, text))
}

// Type moves the focus to an element, once there is one, and presses keys in place of what it holds.
func (p *Page) Type(selector, keys string) {
	p.t.Helper()
	p.Await(fmt.Sprintf("(e => (e.focus(), e.select?.(), document.activeElement === e))(document.querySelector(%q))", selector))
	p.Do(chromedp.KeyEvent(keys))
}

// Press works a link or button by the keyboard.
func (p *Page) Press(selector string) {
	p.t.Helper()
	p.Type(selector, "\r")
}

// In is the same tab, for a subtest.
func (p *Page) In(t *testing.T) *Page { return &Page{t: t, ctx: p.ctx} }

// Fill sets a field's value at once, as a paste would.
func (p *Page) Fill(selector, value string) {
	p.t.Helper()
	p.Await(fmt.Sprintf(`(e => (e.focus(), e.value = %q, e.dispatchEvent(new Event("input", {bubbles: true})), e.dispatchEvent(new Event("change"))))(document.querySelector(%q))`, value, selector))
}

// Eval gives the value of a JavaScript expression.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// Screenshot is what the window shows.
func (p *Page) Screenshot() image.Image {
	p.t.Helper()
	data := testkit.Must(chromedp.Run(p.ctx, chromedp.CaptureScreenshot()))(p.t)
	return testkit.Must(png.Decode(bytes.NewReader(data)))(p.t)
}
