package gate_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/logins/gate"
)

func TestAmbiguousLoginsAreNotForwarded(t *testing.T) {
	const json, file = "application/json", "--b\r\nContent-Disposition: form-data; name=\"username\"; filename=\"x\"\r\n\r\nbob\r\n--b--\r\n"
	s := newSite(t, appLogin, nil)
	for name, request := range map[string][3]string{
		"two names":              {"", formType, "username=a&username=alice&password=x"},
		"two passwords":          {"", formType, "username=alice&password=x&password=y"},
		"another case":           {"", formType, "username=a&UserName=alice&password=x"},
		"another case alone":     {"", json, `{"USERNAME":"alice","password":"x"}`},
		"after a semicolon":      {"", formType, "username=a&x=;username=alice&password=x"},
		"cut at a semicolon":     {"", formType, "username=alice;1&password=x"},
		"query and body":         {"?username=alice", formType, "username=a&password=x"},
		"password in the query":  {"?password=y", formType, "username=alice&password=x"},
		"name only in the query": {"?username=alice", formType, "password=x"},
		"repeated in JSON":       {"", json, `{"username":"a","username":"alice","password":"x"}`},
		"JSON within a form":     {"", formType, `{"username":"alice","x":"&username=a&password=x&"}`},
		"a list":                 {"", json, `{"username":["alice"],"password":"x"}`},
		"a form's list":          {"", formType, "username=alice&password[]=x"},
		"an operator":            {"", json, `{"username":"alice","password":{"$ne":""}}`},
		"a number":               {"", json, `{"username":"alice","password":0}`},
		"a file":                 {"", "multipart/form-data; boundary=b", file},
		"unknown fields":         {"", json, `{"user":{"name":"alice","pass":"x"}}`},
		"no body":                {"", "", ""},
		"XML":                    {"", "text/xml", "<username>alice</username>"},
		"another charset":        {"", formType + "; charset=cp037", credentials("alice", "x")},
		"a long name":            {"", formType, credentials(strings.Repeat("a", 2000), "x")},
		"a large body":           {"", formType, credentials("alice", strings.Repeat("x", 1<<20))},
	} {
		if r := s.stranger().send("POST", "/session"+request[0], request[1], request[2]); r.Code != http.StatusBadRequest {
			t.Errorf("%s: status %d", name, r.Code)
		}
	}
	compressed := s.stranger()
	compressed.header.Set("Content-Encoding", "gzip")
	compressed.login("alice", "x").want(http.StatusBadRequest)
	s.wantChecked(0)
}

func TestOtherRequestsPassUncounted(t *testing.T) {
	s := newSite(t, strings.Replace(appLogin, "method: POST, path: /session", "path: /session", 1), nil)
	c := s.stranger()
	c.send("GET", "/session?username=alice", "", "").want(http.StatusOK)
	c.send("DELETE", "/session", "", "").want(http.StatusOK)
	c.send("POST", "/session/renew", formType, "for=30").want(http.StatusOK)
	c.send("GET", "/session?username=alice&password=x", "", "").want(http.StatusBadRequest)
	s.wantFailures("alice", 0)
}

func TestGuessByAnotherMethodIsCounted(t *testing.T) {
	s := newSite(t, appLogin, nil)
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Method = http.MethodPost
		s.ServeHTTP(w, r)
	})
	s.stranger().send("GET", "/session?"+credentials("alice", "x"), "", "").want(http.StatusBadRequest)
	s.stranger().send("PUT", "/session", formType, "username=a&"+credentials("alice", "x")).want(http.StatusBadRequest)
	s.wantChecked(0)
	if s.stranger().send("PUT", "/session", formType, credentials("alice", right)).want(http.StatusSeeOther).deviceCookie() != "" {
		t.Error("another method earned trust")
	}
	s.stranger().send("GET", "/session?username=alice", "", "").want(http.StatusOK)
	s.stranger().send("PATCH", "/session", formType, "password=new").want(http.StatusOK)
	s.stranger().send("PATCH", "/session", "application/json", `{"username":"alice"}`).want(http.StatusOK)
	s.wantFailures("alice", 1)
}

func TestSignOutFormPasses(t *testing.T) {
	s := newSite(t, appLogin, nil)
	c := s.stranger()
	c.send("POST", "/session", formType, "_method=delete&authenticity_token=x").want(http.StatusOK)
	c.send("POST", "/session", formType, "_method=delete&user=alice&pass=x").want(http.StatusBadRequest)
	c.send("POST", "/session?user=alice", formType, "_method=delete&pass=x").want(http.StatusBadRequest)
	c.send("POST", "/session", formType, "_method=delete&"+credentials("alice", "x")).want(http.StatusOK)
	s.wantFailures("alice", 1)
}

func TestSuccessNeedsProof(t *testing.T) {
	for name, test := range map[string]struct {
		path, location string
		cookies        []string
		proves         bool
	}{
		"a new cookie":             {"/session", "/home", []string{"session=new"}, true},
		"with an old form of date": {"/session", "/", []string{"session=new; expires=Friday, 01-Jan-66 00:00:00 GMT"}, true},
		"no cookie":                {"/session", "/home", nil, false},
		"another cookie":           {"/session", "/home", []string{"session2=new"}, false},
		"the client's own cookie":  {"/session", "/home", []string{"session=old"}, false},
		"an empty cookie":          {"/session", "/home", []string{`session=""`}, false},
		"a blank cookie":           {"/session", "/home", []string{"session=%20"}, false},
		"an expired cookie":        {"/session", "/home", []string{"session=deleted; expires=Thu, 01-Jan-1970 00:00:01 GMT"}, false},
		"a cookie set and removed": {"/session", "/home", []string{"session=new", "session=x; Max-Age=0"}, false},
		"back to the login":        {"/session", "https://example.com/Session/?failed", []string{"session=new"}, false},
		"back by a query":          {"/session", "?failed", []string{"session=new"}, false},
		"back to Flask's form":     {"/session", "/login?next=/", []string{"session=new"}, false},
		"back to Rails's form":     {"/session", "/session/new", []string{"session=new"}, false},
		"back to a form at home":   {"/session", "/?error=1", []string{"session=new"}, false},
		"a query about errors":     {"/session", "/logs?errors=1&show=error", []string{"session=new"}, true},
		"another spelling":         {"/Session", "/home", []string{"session=new"}, false},
		"a path below":             {"/session/x", "/home", []string{"session=new"}, false},
		"dot segments":             {"/session/../switch", "/home", []string{"session=new"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, appLogin, nil)
			s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); string(body) != credentials("alice", "x") {
					t.Errorf("the app was sent %q", body)
				}
				w.WriteHeader(http.StatusEarlyHints) // which a recorder takes for the status
				w.Header()["Location"], w.Header()["Set-Cookie"] = []string{test.location}, test.cookies
				w.WriteHeader(http.StatusFound)
			})
			c := s.stranger()
			c.cookies["session"] = "old"
			trusted := c.send("POST", test.path, formType, credentials("alice", "x")).deviceCookie() != ""
			if charged := s.explain("alice", "").Failures == 1; trusted != test.proves || charged == test.proves {
				t.Errorf("trusted %t and charged %t", trusted, charged)
			}
		})
	}
}

func TestOnlyAnUnreachedUpstreamIsNeutral(t *testing.T) {
	onBothStores(t, appLogin, func(s *site) {
		s.failure = &gate.Failure{Problem: httpreply.Problem{Status: http.StatusBadGateway}}
		c := s.stranger()
		for range 10 {
			c.login("alice", right).want(http.StatusBadGateway)
		}
		s.wantFailures("alice", 0)
		s.failure.Reached = true
		for range 3 { // and a password that may be right is not held to one try a minute
			c.login("alice", right).want(http.StatusBadGateway)
		}
		s.wantFailures("alice", 3)
	})
}

func TestWordPressNames(t *testing.T) {
	s := newSite(t, "logins: [{name: blog, preset: wordpress, base_path: /blog}]", nil)
	try := func(name string) reply {
		s.clock.Advance(time.Minute)
		return s.stranger().send("POST", "/blog/wp-login.php", formType, "pwd=x&log="+url.QueryEscape(name))
	}
	spellings := []string{"<b>admin</b>", "ádmín", "ad%41min", "ad&amp;min", "admin<script>x</script>", "&x；y;admin"}
	for _, name := range spellings {
		try(name).want(http.StatusOK)
	}
	s.wantFailures("admin", len(spellings))
	for _, name := range []string{"ad%%4141min", "ad%4émin", "admin<a '>'>", "admin<", "ađmin", "ad£min", "ad%4\x001min", "admin\xff"} {
		if r := try(name); r.Code != http.StatusBadRequest {
			t.Errorf("%q got %d", name, r.Code)
		}
	}
	try("ирина").want(http.StatusOK)
	s.stranger().send("POST", "/blog/xmlrpc.php", "text/xml", "<methodCall/>").want(http.StatusForbidden)
}

// Whatever is forwarded has been charged to the name that net/http reads in it.
func FuzzLoginBody(f *testing.F) {
	f.Add("", formType, credentials("alice", "x"))
	f.Add("username=bob", formType, "password=x")
	f.Add("", "multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=username\r\n\r\nbob\r\n--b--")
	f.Fuzz(func(t *testing.T, query, kind, body string) {
		if _, err := url.ParseRequestURI("/?" + query); err != nil || strings.ContainsAny(query, " #") {
			return
		}
		s := newSite(t, appLogin, nil)
		s.handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if name := r.FormValue("username"); name != "" && !strings.Contains(strings.ToLower(kind), "8859") {
				s.wantFailures(name, 1)
			}
		})
		s.stranger().send("POST", fmt.Sprint("/session?", query), kind, body)
	})
}

func TestFormOnAnotherSiteLeavesTheDeviceCookieAlone(t *testing.T) {
	victim := newSite(t, appLogin, nil).stranger()
	victim.header.Set("Sec-Fetch-Site", "cross-site")
	if line := victim.login("alice", right).want(http.StatusSeeOther).deviceCookie(); line != "" {
		t.Errorf("the answer set %s", line)
	}
}
