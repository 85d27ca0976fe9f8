package gate_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/login"
)

func TestParallelValidBasicRequestsAllPass(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		job := s.stranger()
		if got := atOnce(50, func(int) int { return job.clone().basic("/private", "alice", right).Code }); got[http.StatusOK] != 50 {
			s.Errorf("statuses %v, want 50 times 200", got)
		}
		s.wantFailures("alice", 0)
	})
}

func TestBasicShortcutClosesWhileTheSourceIsRefused(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		owner := s.stranger()
		neighbour := owner.clone()
		owner.clone().basic("/private", "alice", right).want(http.StatusOK)
		for i := range 3 {
			neighbour.basic("/private", "alice", fmt.Sprint(i)).want(http.StatusUnauthorized)
		}
		neighbour.basic("/private", "alice", right).wantVerdict(login.Wait)
	})
}

func TestBasicEarnsTrustOnlyWhereItIsDemanded(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		signedIn := s.stranger()
		signedIn.login("Alice", right)
		for path, c := range map[string]*client{"/public": s.stranger(), "/private": signedIn} {
			if c.basic(path, "alice", "guess at "+path).want(http.StatusOK).deviceCookie() != "" || s.explain("alice", c.address).Source != login.Stranger {
				s.Errorf("any password earned trust at %s", path)
			}
		}
		s.wantFailures("alice", 2)

		browser := s.stranger()
		browser.cookies["theme"] = "dark"
		if browser.basic("/private/list?page=2", "alice", right).want(http.StatusOK).deviceCookie() == "" {
			s.Error("the right password earned no trust")
		}
	})
}

func TestNotFoundLocksNoValidClientOut(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		job := s.stranger()
		for range 50 {
			job.basic("/private/missing", "alice", right).want(http.StatusNotFound)
			s.clock.Advance(10 * time.Second)
		}
		job.basic("/private", "alice", right).want(http.StatusOK)
	})
}

func TestAmbiguousBasicIsRefused(t *testing.T) {
	s := newSite(t, appLogin, nil)
	for _, lines := range [][]string{
		{"Basic YTpi", "Basic Yzpk"}, {"Bearer x", "Basic YTpi"}, {"Basic  YTpi"}, {"basic\tYTpi"}, {"Basic YTpiYw"}, {"Basic YWI="},
		{"\u00a0Basic YTpi"}, {"\u2003basic\u2003YTpi"}, {"Basic\u0085YTpi"}, {"\xa0Basic YTpi"}, {"Ba\u017fic YTpi"},
		{"Bearer x, Basic YTpi"}, {"XBasic YTpi"}, {`"Basic" YTpi`}, {",Basic YTpi"},
	} {
		c := s.stranger()
		c.header["Authorization"] = lines
		if r := c.send("GET", "/private", "", ""); r.Code != http.StatusBadRequest {
			t.Errorf("%q got %d", lines, r.Code)
		}
	}
	s.wantChecked(0)
}

func TestRefusedFormDoesNotCostTheBasicLoginAroundIt(t *testing.T) {
	s := newSite(t, appLogin+"  - {name: staging, preset: basic}", nil)
	c := s.stranger()
	c.header.Set("Authorization", "Basic YTpi")
	c.send("POST", "/session", formType, "username=a&username=b").want(http.StatusBadRequest)
	if e, err := s.sets[0].Get("staging").Guard.Explain(t.Context(), login.Request{Account: "a"}); err != nil || e.Failures != 0 {
		t.Errorf("%d failures, %v", e.Failures, err)
	}
}

// record has the app note each request, and whether it had a password or a cookie.
func (s *site) record() *[]string {
	var seen []string
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		line := r.Method + " " + r.URL.RequestURI()
		for _, name := range []string{"Authorization", "Cookie", "X-Http-Method-Override"} {
			if r.Header[name] != nil {
				line += " " + name
			}
		}
		seen = append(seen, line)
		s.ServeHTTP(w, r)
	})
	return &seen
}

func TestProbesDoNotRepeatTheRequest(t *testing.T) {
	const made, named = "GET /private/weir-probe", "GET /private/me"
	for name, test := range map[string]struct {
		more, method, target, cookie string
		probes                       []string
		trusted                      bool
	}{
		"a plain GET":       {"", "GET", "/private/a", "", []string{"GET /private/a"}, true},
		"a query":           {"", "GET", "/private/mail/send?to=bob", "", []string{made, made + " Authorization"}, true},
		"a cookie":          {"", "GET", "/private/logout", "theme", []string{made, made + " Authorization"}, true},
		"a DELETE":          {"", "DELETE", "/private/oldest", "", []string{made, made + " Authorization"}, true},
		"a public action":   {"", "DELETE", "/public/oldest", "", []string{"GET /public/weir-probe"}, false},
		"no folder to try":  {"", "DELETE", "/private", "", nil, false},
		"the policy's page": {", test_page: /private/me", "GET", "/public/count", "", []string{named, named + " Authorization"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, strings.Replace(appLogin, "/public]}", "/public]}"+test.more, 1), nil)
			seen, c := s.record(), s.stranger()
			c.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("alice:"+right)))
			if test.cookie != "" {
				c.cookies[test.cookie] = "x"
			}
			if test.method != "GET" {
				c.header.Set("X-HTTP-Method-Override", test.method)
			}
			trusted := c.send(test.method, test.target, "", "").want(http.StatusOK).deviceCookie() != ""
			if trusted != test.trusted || !slices.Equal((*seen)[1:], test.probes) {
				t.Errorf("trusted %t after %q, want %t after %q", trusted, (*seen)[1:], test.trusted, test.probes)
			}
		})
	}
}

func TestKeyInAnotherHeaderProvesNoPassword(t *testing.T) {
	s := newSite(t, appLogin, nil)
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "a page")
	})
	insider := s.stranger()
	insider.header.Set("X-Key", "mine")
	insider.basic("/private", "alice", "guess").want(http.StatusOK)
	s.wantFailures("alice", 1)
}

// Whether a device cookie comes back tells the client what the probe found.
func TestGuessThatOnlyAProbeCheckedIsChargedAndSentOnce(t *testing.T) {
	s := newSite(t, strings.Replace(appLogin, "/public]}", "/public]}, neutral: {status: 2xx}", 1), nil)
	s.gates[1] = s.gates[0]
	insider := s.stranger()
	insider.login("Alice", right)
	for range 10 {
		insider.basic("/private/inbox", "alice", "guess").want(http.StatusOK)
	}
	s.wantFailures("alice", 1)
	s.wantChecked(2)
}

func TestOtherSchemesPass(t *testing.T) {
	s := newSite(t, appLogin, nil)
	for _, line := range []string{"Bearer a-basic-token", "token basic", "sk_live/key=", `Digest username="zoë", realm="basic"`} {
		c := s.stranger()
		c.header.Set("Authorization", line)
		c.send("GET", "/public", "", "").want(http.StatusOK)
	}
}

// The app answers 404 to whoever any credential lets in, and its page says who that is.
func TestAnswerIsNotNeutralBesideAnotherCredential(t *testing.T) {
	const neutral = "/public]}, test_page: /private/me, neutral: {status: 404}"
	for name, test := range map[string]struct {
		more, target, header, value string
		failures                    int
	}{
		"no other":                 {"", "", "Accept", "text/plain", 0},
		"the gate's own cookie":    {"", "", "Cookie", "weir_device_0=x", 0},
		"a session":                {"", "", "Cookie", "session=mine", 1},
		"a session within another": {"", "", "Cookie", "weir_device_0=x,session=mine", 1},
		"a key in a header":        {"", "", "X-Key", "mine", 1},
		"a key in the query":       {"", "?key=mine", "Accept", "text/plain", 1},
		"a listed header":          {", other_credentials: X-Key", "", "X_key", "mine", 1},
		"a header that is not":     {", other_credentials: X-Key", "?page=2", "X-Trace", "1", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, strings.Replace(appLogin, "/public]}", neutral+test.more, 1), nil)
			s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/private/me" {
					s.ServeHTTP(w, r)
				} else {
					w.WriteHeader(http.StatusNotFound)
				}
			})
			for _, password := range []string{"guess", right} {
				c := s.stranger()
				c.header.Set(test.header, test.value)
				c.basic("/private/missing"+test.target, "alice", password).want(http.StatusNotFound)
				s.wantFailures("alice", test.failures) // the right password adds none
			}
		})
	}
}

func TestUnauthorizedForAnotherReasonDoesNotCondemnThePassword(t *testing.T) {
	for testPage, failures := range map[string]int{"": 1, ", test_page: /private/me": 0} {
		s := newSite(t, strings.Replace(appLogin, "/public]}", "/public]}"+testPage, 1), nil)
		s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("WWW-Authenticate", `Basic realm="app"`); r.URL.Path != "/private/registry" {
				s.ServeHTTP(w, r)
				return
			}
			w.Header().Set("WWW-Authenticate", `Bearer realm="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
		})
		owner := s.stranger()
		for range 5 {
			owner.basic("/private/registry", "alice", right).want(http.StatusUnauthorized)
		}
		owner.basic("/private", "alice", right).want(http.StatusOK)
		s.wantFailures("alice", failures)

		before := s.checked.Load()
		s.stranger().basic("/private/registry", "alice", "guess").want(http.StatusUnauthorized)
		s.stranger().basic("/private", "alice", "another").want(http.StatusUnauthorized)
		s.wantFailures("alice", failures+2)
		s.wantChecked(before + 2 - int64(failures))
	}
}
