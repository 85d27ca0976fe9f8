package gate_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/challenge"
	"github.com/weir/weir/internal/logins/gate"
	"github.com/weir/weir/login"
)

// challengedBrowser returns a browser that has failed five times at alice, its
// challenge page, and the hidden fields of that page.
func challengedBrowser(s *site) (browser *client, page string, fields url.Values) {
	browser = s.stranger()
	browser.header = http.Header{"Accept": {"text/html"}, "Referer": {"http://example.com/login?next=/cart"}}
	for i := range 5 {
		browser.login("alice", fmt.Sprint(i)).want(http.StatusOK)
		s.clock.Advance(time.Minute)
	}
	page, fields = browser.login("alice", right).want(http.StatusTooManyRequests).Body.String(), url.Values{}
	for _, field := range regexp.MustCompile(`name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		fields.Set(field[1], html.UnescapeString(field[2]))
	}
	if strings.Contains(page, right) || strings.Contains(page, "alice") {
		s.Error("the challenge page holds the name or the password")
	}
	return browser, page, fields
}

func TestChallengePageLeadsBackToTheFormWithOneTry(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		browser, page, fields := challengedBrowser(s)
		answer := func() reply { return browser.send("POST", "/.weir/challenge", formType, fields.Encode()) }
		answer().want(http.StatusBadRequest)

		var issued challenge.Challenge
		s.must(json.Unmarshal([]byte(html.UnescapeString(regexp.MustCompile(`data-puzzle="([^"]*)"`).FindStringSubmatch(page)[1])), &issued.Altcha))
		solution, err := challenge.Solve(issued)
		s.must(err)
		fields.Set("answer", solution)
		for back, want := range map[string]string{fields.Get("back"): "/login?next=/cart", "//evil.test": "/", `/\evil.test`: "/", "/\t/evil.test": "/", "https://evil.test": "/"} {
			fields.Set("back", back)
			if got := answer().want(http.StatusSeeOther).Header().Get("Location"); got != want {
				s.Errorf("%q leads to %q, want %q", back, got, want)
			}
		}
		browser.login("Alice", "sixth").want(http.StatusOK)
		s.clock.Advance(time.Minute)
		answer()
		browser.login("alice", right).want(http.StatusTooManyRequests)
	})
}

func TestHostedChallengeAgainstAStandIn(t *testing.T) {
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer := r.FormValue("response"); answer != "down" {
			fmt.Fprintf(w, `{"success":%t}`, answer == "human")
		}
	}))
	defer standIn.Close()
	for provider, field := range map[string]string{"turnstile": "cf-turnstile-response", "hcaptcha": "h-captcha-response", "recaptcha": "g-recaptcha-response"} {
		s := newSite(t, strings.Replace(appLogin, "work: 1000", fmt.Sprintf("provider: %s, site_key: public, secret: hush, verify_url: %q", provider, standIn.URL), 1), nil)
		browser, page, fields := challengedBrowser(s)
		if !strings.Contains(page, `data-sitekey="public"`) || strings.Contains(page, "hush") {
			t.Errorf("%s: want the site key and not the secret in %s", provider, page)
		}
		answer := func(token string, want int) {
			fields.Set(field, token)
			browser.send("POST", "/.weir/challenge", formType, fields.Encode()).want(want)
		}
		answer("robot", http.StatusBadRequest)
		answer("down", http.StatusServiceUnavailable)
		program := browser.clone()
		program.header = http.Header{"X-Weir-Challenge": {"down"}}
		program.login("alice", right).want(http.StatusServiceUnavailable)
		if !strings.Contains(s.log.String(), "cannot check the answer to a challenge") {
			t.Errorf("%s: no warning in %s", provider, s.log.String())
		}
		answer("human", http.StatusSeeOther)
		late := browser.clone()
		s.clock.Advance(challenge.TTL)
		late.login("alice", right).want(http.StatusTooManyRequests)
		answer("human", http.StatusSeeOther)
		browser.login("alice", right).want(http.StatusSeeOther)
	}
}

func TestPassLetsOneBrowserOrNetworkIn(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		s.exhaust("alice")
		for _, suffix := range []string{"", "&for=network"} {
			pass, err := s.entry().Guard.IssuePass(s.Context(), "alice")
			s.must(err)
			link, owner := s.entry().PassLink(pass.Token)+suffix, s.stranger()
			owner.send("GET", link, "", "").want(http.StatusOK)
			forged := owner.clone()
			forged.header.Set("Sec-Fetch-Site", "cross-site")
			forged.send("POST", link, "", "").want(http.StatusForbidden)
			owner.login("alice", right).wantVerdict(login.Wait)
			owner.send("POST", strings.Replace(link, "pass=", "pass=x", 1), "", "").want(http.StatusBadRequest)
			if hasCookie := owner.send("POST", link, "", "").want(http.StatusOK).deviceCookie() != ""; hasCookie != (suffix == "") {
				s.Errorf("%q: got a cookie: %t", suffix, hasCookie)
			}
			owner.login("alice", right).want(http.StatusSeeOther)
			s.stranger().send("POST", link, "", "").want(http.StatusGone)
		}
	})
}

func TestEveryPageLeadsBackToTheForm(t *testing.T) {
	s := newSite(t, appLogin+"    form_page: /login\n", nil)
	// After a wrong password the browser is at /session, which a link cannot show again.
	for referer, back := range map[string]string{"/login?next=/cart": "/login?next=/cart", "/session": "/login"} {
		browser := s.stranger()
		browser.header = http.Header{"Accept": {"text/html"}, "Referer": {"http://example.com" + referer}}
		pages := []reply{browser.send("POST", "/session", formType, "username=a&username=b").want(http.StatusBadRequest)}
		s.failure = &gate.Failure{Problem: httpreply.Problem{Status: http.StatusBadGateway}}
		pages = append(pages, browser.login(referer, right).want(http.StatusBadGateway))
		s.failure = nil
		for i := range 3 {
			browser.login(referer, fmt.Sprint(i))
		}
		for _, page := range append(pages, browser.login(referer, right).want(http.StatusTooManyRequests)) {
			if !regexp.MustCompile(`href="` + regexp.QuoteMeta(back) + `"[^>]*>Back to sign-in`).MatchString(page.Body.String()) {
				t.Errorf("the %d page does not lead to %s: %s", page.Code, back, page.Body)
			}
		}
	}
}

func TestWaitPageLeadsToAHostedWidget(t *testing.T) {
	s := newSite(t, strings.Replace(appLogin, "work: 1000", "provider: turnstile, site_key: public, secret: hush", 1), nil)
	browser := s.stranger()
	browser.header.Set("Accept", "text/html")
	for i := range 5 {
		s.clock.Advance(time.Minute)
		browser.login("alice", fmt.Sprint(i))
	}
	page := browser.login("alice", right).want(http.StatusTooManyRequests).Body.String()
	link := regexp.MustCompile(`id="back" href="(/.weir/challenge[^"]*)"`).FindStringSubmatch(page)
	if link == nil {
		t.Fatalf("no link to the check in %s", page)
	}
	if page = browser.send("GET", html.UnescapeString(link[1]), "", "").want(http.StatusOK).Body.String(); !strings.Contains(page, `data-sitekey="public" data-action="login"`) {
		t.Errorf("no widget in %s", page)
	}
}
