package apptest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/logins/operator"
	"github.com/weir/weir/internal/testutil/binarytest"
)

// strict lets strangers fail three times at an account, whatever the speed of the machine.
const strict = "policy: {strangers: {burst: 3, every: 1h}, reserve: 0, backoff: {after: 100}}"

const adminToken = "a-token-for-the-tests-alone"

// gateway is the binary in front of an app. Clients name their own addresses.
type gateway struct {
	*binarytest.Server
	t       *testing.T
	clients int
}

func guard(t *testing.T, upstream, entry string) *gateway {
	t.Helper()
	return &gateway{t: t, Server: binarytest.Serve(t, policy(upstream, entry))}
}

func policy(upstream, entry string) string {
	return fmt.Sprintf(`
listen: $LISTEN
admin: {listen: $ADMIN, token: %q}
trusted_proxies: [127.0.0.1]
routes: [{path: /, upstream: %q}]
logins: [{name: app, %s}]
`, adminToken, upstream, entry)
}

// command runs `weir login args...` against the gateway, with a line on standard input.
func (g *gateway) command(input string, args ...string) (output string, status int) {
	g.t.Helper()
	if args[0] != "verify" {
		args = append(args, "--state-dir", g.StateDir)
	}
	cmd := binarytest.Command(g.t, append([]string{"login", "--config", g.Config}, args...)...)
	cmd.Stdin = strings.NewReader(input + "\r\n")
	text, _ := cmd.CombinedOutput() // the status tells
	return string(text), cmd.ProcessState.ExitCode()
}

// operate calls the admin listener about an account, as seen from an address.
func (g *gateway) operate(action, account, address string) (standing operator.Standing) {
	g.t.Helper()
	query, _ := json.Marshal(operator.Query{Account: account, Address: address})
	admin := browser{gateway: &gateway{t: g.t, Server: &binarytest.Server{URL: "http://" + g.Admin}}}
	answer := admin.do(http.MethodPost, operator.Prefix+action, string(query), "Authorization", "Bearer "+adminToken, "Content-Type", "application/json")
	if err := json.Unmarshal([]byte(answer.want(http.StatusOK).body), &standing); err != nil {
		g.t.Fatal(err)
	}
	return standing
}

func (g *gateway) wantFailures(account string, want int) {
	g.t.Helper()
	if got := g.operate("explain", account, "").Failures; got != want {
		g.t.Errorf("%s has %d failures, want %d", account, got, want)
	}
}

func (g *gateway) wantVerified(args ...string) {
	g.t.Helper()
	if output, status := g.command(alicePassword, append([]string{"verify", "alice"}, args...)...); status != 0 || strings.Contains(output, alicePassword) {
		g.t.Errorf("weir login verify: status %d\n%s", status, output)
	} else {
		g.t.Log(output)
	}
}

// browser keeps cookies, follows no redirect, and has an address of its own.
type browser struct {
	*gateway
	client  http.Client
	address string
}

func (g *gateway) browser() *browser {
	jar, _ := cookiejar.New(nil) // it fails only for bad options
	b := &browser{gateway: g, client: http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	return b.move()
}

func (b *browser) move() *browser {
	b.clients++
	b.address = fmt.Sprintf("198.18.%d.%d", b.clients/256, b.clients%256)
	return b
}

type page struct {
	status int
	header http.Header
	body   string
	t      *testing.T
}

// do sends a request, with headers given as a name and then a value.
func (b *browser) do(method, path, body string, headers ...string) page {
	b.t.Helper()
	r, err := http.NewRequest(method, b.URL+path, strings.NewReader(body))
	if err != nil {
		b.t.Fatal(err)
	}
	r.Header = http.Header{"X-Forwarded-For": {b.address}, "Content-Type": {"application/x-www-form-urlencoded"}}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := b.client.Do(r)
	if err != nil {
		b.t.Error(err)
		return page{t: b.t}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a short body fails whatever looks at it
	return page{response.StatusCode, response.Header, string(text), b.t}
}

func (b *browser) get(path string, headers ...string) page {
	b.t.Helper()
	return b.do(http.MethodGet, path, "", headers...)
}

// post sends a form, with fields given as a name and then a value.
func (b *browser) post(path string, fields ...string) page {
	b.t.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return b.do(http.MethodPost, path, form.Encode())
}

func (b *browser) cookie(name string) string {
	site, _ := url.Parse(b.URL)
	for _, cookie := range b.client.Jar.Cookies(site) {
		if cookie.Name == name {
			return cookie.Value
		}
	}
	return ""
}

func (b *browser) forget(names ...string) {
	site, _ := url.Parse(b.URL)
	for _, name := range names {
		b.client.Jar.SetCookies(site, []*http.Cookie{{Name: name, Path: "/", MaxAge: -1}})
	}
}

func basic(name, password string) string {
	r := http.Request{Header: http.Header{}}
	r.SetBasicAuth(name, password)
	return r.Header.Get("Authorization")
}

func (p page) want(status int) page {
	p.t.Helper()
	if p.status != status {
		p.t.Fatalf("status %d, want %d: %v %.500s", p.status, status, p.header, p.body)
	}
	return p
}

// wantTrust checks whether the answer made the browser a known device.
func (p page) wantTrust(want bool) page {
	p.t.Helper()
	if got := strings.Contains(strings.Join(p.header["Set-Cookie"], "\n"), "weir_device_"); got != want {
		p.t.Fatalf("a device cookie was set: %t, want %t: %d %v", got, want, p.status, p.header)
	}
	return p
}

func (p page) find(pattern string) string {
	p.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(p.body)
	if match == nil {
		p.t.Fatalf("no %s in %s", pattern, p.body)
	}
	return match[1]
}
