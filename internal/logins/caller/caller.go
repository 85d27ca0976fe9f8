// Package caller logs in to an app as a browser would, for `weir login verify`. It goes
// round the gateway, to the upstream that the policy's routes name.
package caller

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rules"
	"github.com/weir/weir/internal/store/memory"
)

const (
	timeout      = 30 * time.Second
	maxPage      = 4 << 20
	maxRedirects = 5
)

// Caller is one browser.
type Caller struct {
	routes *rules.Engine
	site   *url.URL
	// cookies ignores paths and Secure, since the upstream is seldom at the site's own address.
	cookies map[string]string
	// action and hidden are those of the last login form that was seen.
	action *url.URL
	hidden url.Values
}

// Head is a request and the head of its answer.
type Head struct {
	Request *http.Request
	Status  int
	Header  http.Header
}

// New returns a browser without cookies. It names the first of hosts, or else the gateway's address.
func New(settings *config.Settings, hosts []string) (*Caller, error) {
	routes, err := rules.New(settings, memory.New(memory.Options{}), rules.Options{})
	site := &url.URL{Scheme: "http", Host: cmp.Or(settings.Gateway.Listen, config.DefaultListen), Path: "/"}
	if host, port, _ := net.SplitHostPort(site.Host); host == "" || net.ParseIP(host).IsUnspecified() {
		site.Host = "127.0.0.1:" + port
	}
	if hosts != nil {
		site.Host = strings.Replace(hosts[0], "*", "www", 1)
	}
	return &Caller{routes: routes, site: site, cookies: map[string]string{}}, err
}

// SendBasic gets a page, with credentials unless the account is empty.
func (c *Caller) SendBasic(ctx context.Context, path, account, password string) (Head, error) {
	target, err := c.site.Parse(path)
	if err != nil {
		return Head{}, err
	}
	r := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{}}
	if account != "" {
		r.SetBasicAuth(account, password)
	}
	head, _, err := c.send(ctx, r, "")
	return head, err
}

// load gets a page, following redirects within the site.
func (c *Caller) load(ctx context.Context, target *url.URL) (at *url.URL, page string, err error) {
	for range maxRedirects {
		head, page, err := c.send(ctx, &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{"Accept": {"text/html"}}}, "")
		if err != nil || head.Header.Get("Location") == "" {
			return target, page, err
		}
		if target, err = target.Parse(head.Header.Get("Location")); err != nil {
			return nil, "", err
		}
	}
	return target, "", nil
}

// send ignores the host in r's URL, so no page can lead a password away from the policy's upstreams.
func (c *Caller) send(ctx context.Context, r *http.Request, body string) (Head, string, error) {
	ticket := c.routes.Begin()
	defer ticket.Close()
	ticket.Request = rules.Request{Method: r.Method, Host: c.site.Host, Path: r.URL.EscapedPath(), Header: r.Header}
	routing, err := ticket.Route()
	if err != nil || routing.Route.Upstream == nil {
		return Head{}, "", fmt.Errorf(`no route leads %s %q to an upstream: add one such as {path: /, upstream: "http://127.0.0.1:3000"}`, r.Method, r.URL.Path)
	}
	for name, value := range c.cookies {
		r.AddCookie(&http.Cookie{Name: name, Value: value})
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	upstream := strings.TrimSuffix(routing.Route.Upstream.String(), "/")
	out, err := http.NewRequestWithContext(ctx, r.Method, upstream+routing.Path, strings.NewReader(body))
	if err != nil {
		return Head{}, "", err
	}
	if out.Header, out.URL.RawQuery = r.Header, r.URL.RawQuery; routing.Route.PreserveHost {
		out.Host = c.site.Host
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(out)
	if err != nil {
		return Head{}, "", fmt.Errorf("no answer from the app at %s: %w", upstream, err)
	}
	defer response.Body.Close()
	for _, cookie := range response.Cookies() {
		if c.cookies[cookie.Name] = cookie.Value; cookie.MaxAge < 0 || cookie.Value == "" {
			delete(c.cookies, cookie.Name)
		}
	}
	page, err := io.ReadAll(io.LimitReader(response.Body, maxPage))
	return Head{r, response.StatusCode, response.Header}, string(page), err
}
