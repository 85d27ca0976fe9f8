package apptest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/browsertest"
)

func TestInChromium(t *testing.T) {
	t.Parallel()
	b := browsertest.Open(t)
	doubleClick(t, b)
	singlePageApp(t, b)
}

// clickTwice clicks again once the first click has reached the app, which makes the browser drop it.
const clickTwice = `void (async () => {
	const button = document.querySelector("button");
	button.click();
	await fetch("/await-first");
	button.click();
	fetch("/release-first", {keepalive: true});
})()`

func doubleClick(t *testing.T, b *browsertest.Browser) {
	arrived, released := make(chan struct{}), make(chan struct{})
	var signIns atomic.Int64
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/await-first":
			<-arrived
		case r.URL.Path == "/release-first":
			close(released)
		case r.URL.Path == "/home":
			fmt.Fprint(w, "<h1>Welcome</h1>")
		case r.FormValue("password") != alicePassword:
			fmt.Fprintf(w, `<h1>Sign in %s</h1><form method="post" action="/session"><input name="username" value="alice"><input name="password"><button>Go</button></form>`, r.FormValue("password"))
		default:
			n := signIns.Add(1)
			if n == 1 {
				close(arrived)
				<-released
			}
			time.Sleep(300 * time.Millisecond) // as hashing a password does
			http.SetCookie(w, &http.Cookie{Name: "session", Value: fmt.Sprint(n)})
			http.Redirect(w, r, "/home", http.StatusSeeOther)
		}
	}))
	t.Cleanup(app.Close)
	g := guard(t, app.URL, sessionLogin+"policy: {backoff: {first: 1h}}")

	b.Visit(g.URL + "/login")
	for _, typo := range []string{"typo", "tpyo"} {
		b.Type("[name=password]", typo+"\n")
		b.WaitText("h1", typo)
	}
	b.Type("[name=password]", alicePassword)
	browsertest.Eval[any](b, clickTwice)
	if heading := b.WaitText("body:not(:has(form)) h1", ""); heading != "Welcome" || signIns.Load() != 2 {
		t.Errorf("after %d sign-ins at the app, the page says %q", signIns.Load(), heading)
	}
	g.wantFailures("alice", 2)
}

// singlePageApp signs in from another origin, with credentials, to an app whose answer is always 200.
func singlePageApp(t *testing.T, b *browsertest.Browser) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var sent struct{ Password string }
		_ = json.NewDecoder(r.Body).Decode(&sent)
		fmt.Fprintf(w, `{"ok":%t}`, sent.Password == alicePassword)
	}))
	t.Cleanup(api.Close)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><script>const plainFetch = fetch.bind(window)</script><script src="%s/.weir/login.js"></script>`, r.FormValue("api"))
	}))
	t.Cleanup(site.Close)
	origin := strings.Replace(site.URL, "127.0.0.1", "www.shop.test", 1)
	settings := policy(api.URL, `match: {method: POST, path: /session}, account: "field:username", password: "field:password", `+
		`success: {json: {ok: true}}, challenge: {work: 1000}, policy: {challenge_after: 1}`)
	settings = strings.Replace(settings, "path: /, ", fmt.Sprintf("path: /, cors: {origins: [%q], credentials: true}, ", origin), 1)
	g := &gateway{t: t, Server: binarytest.Serve(t, settings)}
	gatewayURL := strings.Replace(g.URL, "127.0.0.1", "api.shop.test", 1)

	b.Visit(origin + "/?api=" + gatewayURL)
	for _, try := range []struct{ call, password, want string }{
		{"fetch(url, init)", "typo", `200 {"ok":false}`},
		{"plainFetch(url, init)", alicePassword, `429 {"type"`},
		{"fetch(new Request(url, init))", "tpyo", `200 {"ok":false}`},
		{"fetch(url, init)", alicePassword, `200 {"ok":true}`},
		{"plainFetch(url, init)", alicePassword, `200 {"ok":true}`}, // now as a known device
	} {
		got := browsertest.Eval[string](b, fmt.Sprintf(`(async () => {
			const url = %q, body = JSON.stringify({username: "alice", password: %q});
			const init = {method: "POST", credentials: "include", headers: {"Content-Type": "application/json"}, body};
			const response = await %s;
			if (response.status == 429 && !(response.headers.get("Retry-After") > 0)) return "no Retry-After";
			return response.status + " " + await response.text();
		})()`, gatewayURL+"/session", try.password, try.call))
		if !strings.HasPrefix(got, try.want) {
			t.Errorf("%s with %q gave %s, want %s", try.call, try.password, got, try.want)
		}
	}
	g.wantFailures("alice", 2)
}
