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

	"github.com/weir/weir/internal/logins/evidence"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/rewrite"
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
func (c *Caller) SendBasic(ctx context.Context, path, account, password string) (*evidence.Answer, error) {
	target, err := c.site.Parse(path)
	if err != nil {
		return nil, err
	}
	r := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{}}
	if account != "" {
		r.SetBasicAuth(account, password)
	}
	return c.send(ctx, r, "")
}

// load gets a page, following redirects within the site.
func (c *Caller) load(ctx context.Context, target *url.URL) (at *url.URL, page string, err error) {
	for range maxRedirects {
		answer, err := c.send(ctx, &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{"Accept": {"text/html"}}}, "")
		if err != nil {
			return nil, "", err
		}
		if answer.Header.Get("Location") == "" {
			return target, string(answer.Body), nil
		}
		if target, err = target.Parse(answer.Header.Get("Location")); err != nil {
			return nil, "", err
		}
	}
	return target, "", nil
}

// send ignores the host in r's URL, so no page can lead a password away from the policy's upstreams.
func (c *Caller) send(ctx context.Context, r *http.Request, body string) (*evidence.Answer, error) {
	ticket := c.routes.Begin()
	defer ticket.Close()
	ticket.Request = rules.Request{Method: r.Method, Host: c.site.Host, Path: r.URL.EscapedPath(), Header: r.Header}
	routing, err := ticket.Route()
	if err != nil || routing.Route.Upstreams == nil {
		return nil, fmt.Errorf(`no route leads %s %q to an upstream: add one such as {path: /, upstream: "http://127.0.0.1:3000"}`, r.Method, r.URL.Path)
	}
	for name, value := range c.cookies {
		r.AddCookie(&http.Cookie{Name: name, Value: value})
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	route := routing.Route
	transport, origin := connect(route.Upstreams[0])
	out, err := http.NewRequestWithContext(ctx, r.Method, origin+route.BasePath+routing.Path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if out.Header, out.URL.RawQuery = r.Header.Clone(), r.URL.RawQuery; route.PreserveHost {
		out.Host = c.site.Host
	}
	var prefix string
	if route.StripPrefix {
		prefix = rewrite.Prefix(route, r.URL.EscapedPath(), routing.Path)
		out.Header.Set("X-Forwarded-Prefix", prefix)
	}
	for name, value := range route.SetHeaders {
		if out.Header.Del(name); name == "Host" {
			out.Host = value
		} else if value != "" {
			out.Header.Set(name, value)
		}
	}
	response, err := transport.RoundTrip(out)
	if err != nil {
		return nil, fmt.Errorf("no answer from the app at %s: %w", route.Upstreams[0].Host, err)
	}
	defer response.Body.Close()
	(&rewrite.Answers{Route: route, Host: c.site.Host, Prefix: prefix, FullPrefix: prefix}).Rewrite(response.Header)
	for _, cookie := range response.Cookies() {
		if c.cookies[cookie.Name] = cookie.Value; cookie.MaxAge < 0 || cookie.Value == "" {
			delete(c.cookies, cookie.Name)
		}
	}
	page, err := io.ReadAll(io.LimitReader(response.Body, maxPage))
	return &evidence.Answer{Request: r, RequestBody: body, Status: response.StatusCode, Header: response.Header, Body: page}, err
}

// connect returns the way to an upstream, and the start of the URLs that it takes.
func connect(upstream config.Upstream) (transport *http.Transport, origin string) {
	transport = &http.Transport{DisableKeepAlives: true}
	switch upstream.Scheme {
	case "unix":
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", upstream.Host)
		}
		return transport, "http://localhost"
	case "h2c":
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
		return transport, "http://" + upstream.Host
	}
	return transport, upstream.Scheme + "://" + upstream.Host
}
