package apptest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/redistest"
)

const sessionLogin = `match: {method: POST, path: /session}, account: "field:username", password: "field:password", ` +
	`success: {status: [302, 303], sets_cookie: session}, basic: {match: {path: /private}}, `

// startSmallApp returns an app that, like many, sets a cookie and redirects whatever the password.
func startSmallApp(t *testing.T, afterFailure string) (address string, guesses *atomic.Int64) {
	guesses = new(atomic.Int64)
	var sessions atomic.Int64
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/private" {
			if _, password, _ := r.BasicAuth(); password != alicePassword {
				w.WriteHeader(http.StatusUnauthorized)
			}
			_, _ = io.WriteString(w, strings.Repeat("a long page ", 10_000))
		} else if r.Method == http.MethodPost {
			next := "/home"
			if r.FormValue("password") != alicePassword {
				guesses.Add(1)
				next = afterFailure
			}
			http.SetCookie(w, &http.Cookie{Name: "session", Value: fmt.Sprint(sessions.Add(1))})
			http.Redirect(w, r, next, http.StatusFound)
		}
	}))
	t.Cleanup(app.Close)
	return app.URL, guesses
}

func (b *browser) signIn(password string) page {
	b.t.Helper()
	return b.post("/session", "username", "alice", "password", password)
}

func TestTwoGatewaysOnRedisShareOneBudget(t *testing.T) {
	t.Parallel()
	app, guesses := startSmallApp(t, "/login")
	shared := policy(app, sessionLogin+strict) + fmt.Sprintf("store: {url: %q, timeout: 1m}\nsecret: shared-by-both-gateways\n", redistest.Start(t).URL())
	pair := [2]*gateway{{t: t, Server: binarytest.Serve(t, shared)}, {t: t, Server: binarytest.Serve(t, shared), clients: 1000}}
	owner := pair[0].browser()
	owner.signIn(alicePassword).want(http.StatusFound).wantTrust(true)

	var group sync.WaitGroup
	for i := range 50 {
		job := pair[i%2].browser()
		job.address = "192.0.2.1"
		group.Go(func() {
			if got := job.get("/private", "Authorization", basic("ci", alicePassword)); got.status != http.StatusOK {
				t.Errorf("a valid Basic request got %d", got.status)
			}
		})
	}
	group.Wait()
	for i := range 200 {
		guesser := pair[i%2].browser()
		group.Go(func() { guesser.signIn(fmt.Sprint("guess", i)) })
	}
	group.Wait()
	if guesses.Load() != 3 {
		t.Errorf("%d of 200 guesses reached the app, want the budget of 3", guesses.Load())
	}
	owner.gateway = pair[1] // cookies know no ports
	owner.move().signIn(alicePassword).want(http.StatusFound)
}

func TestOperatorsDay(t *testing.T) {
	t.Parallel()
	app, _ := startSmallApp(t, "/login")
	const limits = "limits: [{name: all, rate: 1000/min, key: ip}]\n"
	settings := policy(app, sessionLogin+strings.Replace(strict, "reserve", "attack_after: 3, reserve", 1)) + limits
	g := &gateway{t: t, Server: binarytest.Serve(t, settings)}
	wantOutput := func(want string, args ...string) string {
		t.Helper()
		output, _ := g.command("", args...)
		if !strings.Contains(output, want) {
			t.Fatalf("weir login %s printed %q, want %q", args, output, want)
		}
		return output
	}
	for range 3 {
		if header := g.browser().signIn("guess").want(http.StatusFound).wantTrust(false).header; header.Get("RateLimit")+header.Get("X-RateLimit-Limit") != "" {
			t.Errorf("a login's answer says what is left: %v", header)
		}
	}
	owner := g.browser()
	owner.signIn(alicePassword).want(http.StatusTooManyRequests)
	t.Log(wantOutput("The account is under attack", "explain", "alice"))
	wantOutput("(1 count against 198.18.0.1)", "explain", "app", "alice", "--address", "198.18.0.1")
	wantOutput(`no login is named "ap": the policy has app`, "explain", "ap", "alice")
	metrics := (&gateway{t: t, Server: &binarytest.Server{URL: "http://" + g.Admin}}).browser().get("/metrics").body
	for _, want := range []string{
		`weir_login_attacks_total{login="app"} 1`, `weir_login_outcomes_total{login="app",outcome="failure"} 3`,
		`weir_login_attempts_total{lane="stranger",login="app",shadow="false",verdict="wait"} 1`,
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}

	link, _, _ := strings.Cut(wantOutput("/.weir/pass?", "pass", "alice"), "\n")
	owner.post(link).want(http.StatusOK).wantTrust(true)
	g.Reload(t, settings+"log: {access: true}")
	g.Stop(t)
	g.Start(t)
	g.browser().signIn(alicePassword).want(http.StatusTooManyRequests)
	g.browser().post(link).want(http.StatusGone)
	owner.move().signIn(alicePassword).want(http.StatusFound)
	if _, pass, _ := strings.Cut(link, "pass="); strings.Contains(g.Output(), pass) || strings.Contains(g.Output(), alicePassword) {
		t.Error("the log holds a pass or a password")
	}

	wantOutput("Revoked", "revoke", "alice")
	owner.signIn(alicePassword).want(http.StatusTooManyRequests)
	wantOutput("Forgot", "reset", "alice")
	owner.signIn(alicePassword).want(http.StatusFound)
}

func TestVerifyFindsAnEntryThatTakesFailuresForSuccesses(t *testing.T) {
	t.Parallel()
	app, _ := startSmallApp(t, "/try-again")
	if output, status := guard(t, app, sessionLogin+strict).command(alicePassword, "verify", "alice"); status != 1 || !strings.Contains(output, "wrong password: guessing would be free") {
		t.Errorf("status %d:\n%s", status, output)
	}
	mended := guard(t, app, sessionLogin+"form_page: /try-again")
	mended.wantVerified("--basic-path", "/private")
	if output, status := mended.command("mistyped", "verify", "alice"); status != 1 || !strings.Contains(output, "check the password") {
		t.Errorf("status %d:\n%s", status, output)
	}
}

func TestAppThatIsDownCostsNothing(t *testing.T) {
	t.Parallel()
	// A connection's own end refuses others, and no parallel test can take its port.
	app, _ := startSmallApp(t, "/login")
	held, err := net.Dial("tcp", strings.TrimPrefix(app, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	owner := guard(t, "http://"+held.LocalAddr().String(), sessionLogin+strict).browser()
	for range 6 {
		owner.signIn(alicePassword).want(http.StatusBadGateway).wantTrust(false)
	}
}
