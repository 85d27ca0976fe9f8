package demo

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/logins/operator"
	"github.com/weir/weir/internal/server/admin"
	"github.com/weir/weir/internal/testutil/browsertest"
	"github.com/weir/weir/internal/testutil/testenv"
)

// journeyPolicy has waits that outlast any slowness, and challenges that come sooner.
// The browser sends no X-Forwarded-For, so it never has a known network to lean on.
const journeyPolicy = `
    challenge: {work: 200000}
    policy:
      backoff: {first: 10m}
      strangers: {burst: 8}
      reserve: 5
      stranger_pace: 100/min
trusted_proxies: [127.0.0.1]
`

// visitor uses the keyboard alone, on plain HTTP.
type visitor struct {
	*browsertest.Browser
	site string
}

func (v visitor) signIn(name, password string) {
	v.Visit(v.site + "/login")
	v.Type("#username", name)
	v.Type("#password", password+"\n")
}

func TestJourneyInABrowser(t *testing.T) {
	d := start(t, journeyPolicy)
	v := visitor{browsertest.Open(t), strings.Replace(d.URL, "127.0.0.1", "demo.test", 1)}
	operate := func(action string, answer any) {
		client := admin.Client{Address: d.gateway.Addr.Admin, Token: adminToken}
		if err := client.Do(t.Context(), http.MethodPost, operator.Prefix+action, operator.Query{Account: "bob"}, answer); err != nil {
			t.Fatal(err)
		}
	}
	strangerTries := func(i int) reply {
		return ask(t, d.URL+"/login", fmt.Sprint("192.0.2.", i), as("bob", fmt.Sprint("guess", i)))
	}
	v.Visit(v.site)
	v.CheckLooks("home")
	if browsertest.Eval[bool](v.Browser, "crypto.subtle !== undefined") {
		t.Fatal("the page is a secure context, which the solver must do without")
	}

	// Three failures, and the wait counts down.
	for i := range 3 {
		v.signIn("bob", fmt.Sprint("typo", i))
		v.WaitText("[role=alert]", "Wrong username or password")
	}
	v.CheckLooks("login")
	v.signIn("bob", bobPassword)
	first := v.WaitText("[role=timer]", " min ")
	testenv.Eventually(t, "the timer to move", func() bool { return v.Text("[role=timer]") != first })
	v.CheckLooks("wait")
	browsertest.Eval[int](v.Browser, "(now => { Date.now = () => now() + 3_600_000; return 0 })(Date.now)")
	v.WaitText("[role=status]", "You can try again now")
	v.CheckLooks("wait-over")
	if focused := browsertest.Eval[string](v.Browser, "document.activeElement.href"); focused != v.site+"/login" {
		t.Errorf("after the wait, the focus is on %q", focused)
	}
	operate("reset", nil) // as if the wait were over

	// Strangers spend what needs no challenge. The owner passes one, and enters a code.
	for i := range 3 {
		strangerTries(i)
	}
	v.signIn("bob", bobPassword)
	v.WaitText("body:has(#username:invalid) h1", "Sign in") // the form again, empty
	if from := browsertest.Eval[int](v.Browser, `performance.getEntriesByType("navigation")[0].redirectCount`); from != 1 {
		t.Fatal("the form was not reached by way of the challenge")
	}
	v.Type("#username", "bob")
	v.Type("#password", bobPassword+"\n")
	v.WaitText("h1", "Enter your code")
	v.CheckLooks("code")
	v.Visit(v.site + "/authenticator")
	v.CheckLooks("authenticator")
	if left, _ := strconv.Atoi(v.Text("#left")); left > 30 || !strings.Contains(v.Text("main"), "The next code comes in") {
		t.Errorf("the authenticator says %q", v.Text("main"))
	}
	code := v.Text("#current")
	v.Visit(v.site + "/code")
	v.Type("#code", code+"\n")
	v.WaitText("#user", "bob")
	v.CheckLooks("signed-in")

	// The known device goes straight through while strangers are refused.
	if got := strangerTries(9); got.status != http.StatusTooManyRequests {
		t.Errorf("a stranger got %d", got.status)
	}
	v.signIn("bob", bobPassword)
	v.WaitText("h1", "Enter your code")

	// Revoked, it is a stranger again, until it is given a pass.
	var pass operator.Pass
	operate("revoke", nil)
	operate("pass", &pass)
	v.Visit(v.site + pass.Link)
	v.CheckLooks("pass")
	v.Click("button")
	v.WaitText("h1", "You can sign in now")
	v.CheckLooks("pass-used")
	v.signIn("bob", bobPassword)
	v.WaitText("h1", "Enter your code")
}

func TestPlainLoginCountsItsWaitDown(t *testing.T) {
	d := start(t, "")
	v := visitor{browsertest.Open(t), d.URL + "/plain"}
	v.Visit(v.site + "/login")
	v.Type("#username", "alice")
	for range 5 {
		ask(t, v.site+"/login", "", as("alice", "guess"))
	}
	v.Type("#password", alicePassword+"\n")
	first := v.WaitText("[role=timer]", " second")
	testenv.Eventually(t, "the timer to move", func() bool { return v.Text("[role=timer]") != first })
	v.CheckLooks("plain-wait")
}

func TestChallengePageSaysWhatIsHappening(t *testing.T) {
	d := start(t, "    challenge: {work: 200000}\n    policy: {challenge_after: 1}")
	v := visitor{browsertest.Open(t), d.URL}
	// This keeps the page from leading away while it is looked at.
	browsertest.Run(v.Browser, "disabling forms' submit method", chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: "HTMLFormElement.prototype.submit = () => {}"})
		return err
	}))
	ask(t, d.URL+"/login", "", as("alice", "typo"))
	v.signIn("alice", alicePassword)
	v.WaitText("[role=status]", "enter your password again")
	v.CheckLooks("challenge")
}
