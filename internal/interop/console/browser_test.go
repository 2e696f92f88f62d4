//go:build interop

package console

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/millrace/millrace/internal/agenttest"
	"github.com/millrace/millrace/internal/testrig"
)

// browser is one tab. The test fails if a page logs an error, opens a dialog or asks for anything outside root.
type browser struct {
	t    *testing.T
	ctx  context.Context
	root string

	mu         sync.Mutex
	complaints []string
	// outage excuses requests that fail.
	outage bool
	// passwords are typed into the browser's login prompts, one after another.
	passwords []string
	refreshes int
}

func newBrowser(t *testing.T, root string, passwords ...string) *browser {
	t.Helper()
	if err := testrig.Require("chromium", "chromium"); err != nil {
		t.Fatal(err)
	}
	path, _ := exec.LookPath("chromium")
	b := &browser{t: t, root: root, passwords: passwords}
	allocator, quit := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	var closeTab context.CancelFunc
	b.ctx, closeTab = chromedp.NewContext(allocator, chromedp.WithListener(b.observe))
	t.Cleanup(func() {
		closeTab()
		quit()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, complaint := range b.complaints {
			t.Error(complaint)
		}
	})
	b.check(chromedp.Do(b.ctx)) // the browser lives as long as the context of its first use
	_, err := chromedp.Call(b.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	b.check(err)
	b.resize(1280, "light")
	return b
}

func (b *browser) observe(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	complain := func(what ...any) { b.complaints = append(b.complaints, fmt.Sprint(what...)) }
	switch e := event.(type) {
	case *fetch.EventRequestPaused:
		go func() {
			_, _ = chromedp.Call(b.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID})
		}()
	case *fetch.EventAuthRequired:
		answer := &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseCancelAuth}
		if len(b.passwords) > 0 {
			answer = &fetch.AuthChallengeResponse{Response: fetch.AuthChallengeResponseResponseProvideCredentials, Username: user, Password: b.passwords[0]}
			b.passwords = b.passwords[1:]
		}
		go func() {
			_, _ = chromedp.Call(b.ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: e.RequestID, AuthChallengeResponse: answer})
		}()
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, b.root) && !b.outage {
			complain("a request left the console: ", e.Request.URL)
		}
		if e.Type == network.ResourceTypeXHR {
			b.refreshes++
		}
	case *log.EventEntryAdded:
		if !b.outage || e.Entry.Source != "network" {
			complain("the browser logged: ", e.Entry.Text, " ", e.Entry.URL)
		}
	case *runtime.EventExceptionThrown:
		complain("a script failed: ", e.ExceptionDetails)
	case *runtime.EventConsoleAPICalled:
		complain("a script logged: ", e.Type)
	case *page.EventJavascriptDialogOpening:
		complain("a dialog opened: ", e.Message)
	}
}

func (b *browser) locked(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, agenttest.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	b.check(err)
	return result
}

func (b *browser) open(address string) { b.t.Helper(); run(b, chromedp.Navigate(b.root+address)) }

// navigate takes a step that leads to another page, and waits for that.
func (b *browser) navigate(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.WaitEvent(page.LoadEventFired, func(page.EventLoadEventFired) bool { return true }, step))
}

// follow clicks the first link whose text begins so.
func (b *browser) follow(text string) {
	b.t.Helper()
	find := fmt.Sprintf(`[...document.links].find(a => a.textContent.trim().startsWith(%q))`, text)
	b.await(find + " !== undefined")
	b.navigate(chromedp.Evaluate[chromedp.Void](find + ".click()"))
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string](fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join("\n")`, selector)))
}

func (b *browser) holds(expression string) bool {
	b.t.Helper()
	return run(b, chromedp.Evaluate[bool](expression))
}

func (b *browser) expect(expression string) {
	b.t.Helper()
	if !b.holds(expression) {
		b.t.Errorf("%s does not hold at %s", expression, run(b, chromedp.Location()))
	}
}

func (b *browser) await(expression string) {
	b.t.Helper()
	agenttest.WaitFor(b.t, expression, func() bool { return b.holds(expression) })
}

// awaitText never reloads, so what is not there yet must come by the page's own refresh.
func (b *browser) awaitText(selector, want string) {
	b.t.Helper()
	agenttest.WaitUntilNil(b.t, fmt.Sprintf("%q in %s", want, selector), func() error {
		if got := b.text(selector); !strings.Contains(got, want) {
			return fmt.Errorf("it has %.500q, on a page that says %.1500q", got, b.text("body"))
		}
		return nil
	})
}

// awaitRefresh returns once an answer that was asked for after the call has been dealt with.
func (b *browser) awaitRefresh() {
	b.t.Helper()
	b.locked(func() { b.refreshes = 0 })
	agenttest.WaitFor(b.t, "two refreshes", func() (done bool) {
		b.locked(func() { done = b.refreshes >= 2 })
		return done
	})
}

func (b *browser) resize(width int64, scheme string) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(width, 720))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	b.check(err)
}

// inspect holds a page to what all must be, on a phone in the dark and on a desk in the light.
func (b *browser) inspect(name string) {
	b.t.Helper()
	b.expect(`document.querySelectorAll("main :is(img, script, iframe, [onerror])").length === 0 && window.injected === undefined`)
	for _, view := range []struct {
		width          int64
		scheme, suffix string
	}{{390, "dark", "-narrow-dark"}, {1280, "light", ""}} {
		b.resize(view.width, view.scheme)
		b.expect(`document.documentElement.scrollWidth <= innerWidth`)
		b.expect(fmt.Sprintf(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 === %t`, view.scheme == "dark"))
		if dir := os.Getenv("CONSOLE_SHOTS"); dir != "" {
			b.check(os.WriteFile(filepath.Join(dir, name+view.suffix+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}
